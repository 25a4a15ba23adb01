#include "unwind/finish.h"

static bool holds_word(const struct copied_range *range, uint64_t address)
{
	return range->size >= sizeof(uint64_t) && address - range->address <= range->size - sizeof(uint64_t);
}

static bool find_range(struct stack_memory *memory, uint64_t address)
{
	VEC_EACH(range, &memory->ranges) {
		if (holds_word(range, address)) {
			memory->current = *range;
			return true;
		}
	}
	return false;
}

static bool stack_read(struct stack_memory *memory, __u64 address, __u64 *word)
{
	if (!holds_word(&memory->current, address) && !find_range(memory, address))
		return memory->live && target_memory_read(memory->live, address, word, sizeof(*word));
	memcpy(word, memory->current.bytes + (address - memory->current.address), sizeof(*word));
	return true;
}

#include "include/unwind_step.h"

void stack_memory_reset(struct stack_memory *memory, struct target_memory *live)
{
	memory->ranges.len = 0;
	memory->live = live;
	memory->current = (struct copied_range){ 0 };
}

bool stack_memory_read(struct stack_memory *memory, __u64 address, __u64 *word)
{
	return stack_read(memory, address, word);
}

void stack_memory_free(struct stack_memory *memory)
{
	VEC_FREE(&memory->ranges);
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
