#include "unwind/finish.h"

#include "base/deadline.h"

enum {
	FETCH_BYTES = 16 * 1024
};

static bool holds_word(const struct stack_attachment *attachment, uint64_t address)
{
	return attachment->size >= sizeof(uint64_t) &&
	       address - attachment->address <= attachment->size - sizeof(uint64_t);
}

static bool find_attachment(struct stack_memory *memory, uint64_t address)
{
	VEC_EACH(attachment, &memory->attachments) {
		if (holds_word(attachment, address)) {
			memory->current = *attachment;
			return true;
		}
	}
	if (memory->memory_fd < 0)
		return false;

	buffer_truncate(&memory->fetched, 0);
	uint8_t *bytes = buffer_extend(&memory->fetched, FETCH_BYTES);
	ssize_t size = deadline_pread(memory->memory_fd, bytes, FETCH_BYTES, address);

	memory->current = (struct stack_attachment){ address, MAX(size, 0), bytes };
	return holds_word(&memory->current, address);
}

static bool stack_read(struct stack_memory *memory, __u64 address, __u64 *word)
{
	if (!holds_word(&memory->current, address) && !find_attachment(memory, address))
		return false;
	memcpy(word, memory->current.bytes + (address - memory->current.address), sizeof(*word));
	return true;
}

#include "include/unwind_step.h"

void stack_memory_reset(struct stack_memory *memory, int memory_fd)
{
	memory->attachments.len = 0;
	memory->memory_fd = memory_fd;
	memory->current = (struct stack_attachment){ 0 };
}

void stack_memory_free(struct stack_memory *memory)
{
	VEC_FREE(&memory->attachments);
	buffer_free(&memory->fetched);
}

uint64_t finish_frame_addr(const struct unwind_state *state, const struct unwind_rule *rule)
{
	return unwind_frame_addr(state, rule);
}

uint64_t finish_stack_pointer(const struct unwind_state *state)
{
	return state->registers[REGISTER_SP];
}

enum walk_stop finish_step(struct unwind_state *state, struct unwind_rule rule, struct stack_memory *memory)
{
	/* BPF may hand over at the first frame, from its quick walk. Here there is no second try. */
	state->restores_all_registers = 1;
	return unwind_step(state, &rule, memory);
}
