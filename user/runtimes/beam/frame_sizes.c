#include "runtimes/beam/frame_sizes.h"

#include <string.h>

#include "runtimes/beam/instructions.h"

#define X86_64_FP 6
#define X86_64_PROLOGUE_SIZE 8 /* a jump over the call that tracing uses */
#define ARM64_LINK 30
#define MAX_FRAME_WORDS 2048

/*
 * How an instruction is reached, from the least certain way to the most. A jump or a jump table is trusted
 * more than falling through, because a call that raises an exception looks like one that returns.
 */
enum source {
	NOT_REACHED,
	BY_TABLE, /* one jump table cannot be told from the next */
	BY_JUMP,
};

struct flow_state {
	int16_t words;
	uint8_t source : 2;
	bool is_exact : 1;
	bool is_on_c_stack : 1;
};

struct sweep {
	const struct beam_image *image;
	uint32_t entry;
	uint32_t end;
	struct flow_state *targets; /* by distance from the entry */
	size_t table_budget;        /* in words */
};

/* Only an exception or a scheduler leads to such a place, and by then every variable is set. */
static const struct flow_state not_reached = { .words = BEAM_IS_ARM64 };

uint64_t beam_image_number(const struct beam_image *image, uint64_t runtime_addr, size_t size)
{
	uint64_t offset = runtime_addr - image->start;
	uint64_t number = 0;

	if (offset < image->size && size <= image->size - offset)
		memcpy(&number, image->bytes + offset, MIN(size, sizeof(number)));
	return number;
}

/* False if the offset is not in the function. */
static bool note_target(struct sweep *sweep, uint64_t offset, struct flow_state state, enum source source)
{
	if (offset < sweep->entry || offset >= sweep->end)
		return false;

	struct flow_state *target = &sweep->targets[offset - sweep->entry];

	state.source = source;
	if (!target->source || state.is_exact > target->is_exact ||
	    (state.is_exact == target->is_exact && source >= target->source))
		*target = state;
	return true;
}

static void note_table(struct sweep *sweep, uint64_t runtime_addr, struct flow_state state)
{
	const struct beam_image *image = sweep->image;

	for (; sweep->table_budget; sweep->table_budget--, runtime_addr += 8)
		if (!note_target(sweep, beam_image_number(image, runtime_addr, 8) - image->start, state,
				 BY_TABLE))
			break;
}

/* The address that the instruction puts in a register, if it may be a jump table's; or 0. */
static uint64_t loaded_address(const struct beam_image *image, uint64_t runtime_addr)
{
	uint32_t code = beam_image_number(image, runtime_addr, sizeof(code));

	if (!BEAM_IS_ARM64) /* lea offset(%rip),%reg */
		return (code & 0xc7fffb) == 0x058d48
			       ? runtime_addr + 7 + (int32_t)beam_image_number(image, runtime_addr + 3, 4)
			       : 0;

	int64_t arm64_offset = (int64_t)((int32_t)(code << 8) >> 13) * 4;

	if ((code & 0xff000000) == 0x10000000) /* adr */
		return runtime_addr + arm64_offset;
	/* ldr, of a constant */
	return (code & 0xff000000) == 0x58000000 ? beam_image_number(image, runtime_addr + arm64_offset, 8)
						 : 0;
}

static void note_targets(struct sweep *sweep, uint32_t at, const struct instruction *instruction,
			 struct flow_state state)
{
	if (instruction->has_target && instruction->flow != FLOW_CALL)
		note_target(sweep, at + instruction->target, state, BY_JUMP);
	note_table(sweep, loaded_address(sweep->image, sweep->image->start + at), state);
}

static void set_empty(struct flow_state *state)
{
	state->words = 0;
	state->is_exact = true;
}

static void apply(const struct instruction *instruction, struct flow_state *state)
{
	int least = state->is_exact ? 0 : not_reached.words;
	bool pops_link = false;

	/* leave */
	if (!BEAM_IS_ARM64 && instruction->effect_count > 1 && instruction->effects[0].base == X86_64_FP) {
		set_empty(state);
		return;
	}
	for (const struct effect *effect = instruction->effects;
	     effect < instruction->effects + instruction->effect_count; effect++) {
		pops_link |= effect->kind == EFFECT_LOAD && effect->reg == ARM64_LINK &&
			     effect->base == BEAM_STACK_REGISTER;
		if (effect->reg != BEAM_STACK_REGISTER || effect->kind == EFFECT_STORE)
			continue;
		if (effect->kind != EFFECT_ADD || effect->base != BEAM_STACK_REGISTER)
			state->is_on_c_stack = !BEAM_IS_ARM64 && effect->base == BEAM_SCHEDULER_REGISTER;
		else if (!state->is_on_c_stack)
			state->words = MIN(MAX(state->words - effect->number / 8, least), MAX_FRAME_WORDS);
	}
	if (pops_link)
		set_empty(state);
}

/* Data lies among the code, and what it decodes to must not hide an instruction that is jumped to. */
static size_t distance_to_target(const struct sweep *sweep, uint32_t at, size_t limit)
{
	size_t distance = 1;

	while (distance < limit && !sweep->targets[at + distance - sweep->entry].source)
		distance++;
	return distance;
}

static void add_size(beam_frame_size_list *sizes, uint32_t offset, struct flow_state state)
{
	if (!sizes->len || VEC_LAST(sizes).words != state.words || VEC_LAST(sizes).is_exact != state.is_exact)
		VEC_PUSH(sizes, (struct beam_frame_size){ offset, state.words, state.is_exact });
}

/*
 * A closure is entered through a few instructions after its function's code, which jump to the entry. They
 * often follow a call that raises an exception, and then seem to have its frame.
 */
static void note_closure_entry(beam_frame_size_list *sizes, uint32_t start)
{
	while (sizes->len && VEC_LAST(sizes).offset >= start)
		sizes->len--;
	add_size(sizes, start, (struct flow_state){ .is_exact = true });
}

/* The compiler lays blocks out so that only loops jump backwards. So one pass in order is enough. */
bool beam_frame_sizes_find(const struct beam_image *image, uint32_t entry, uint32_t end,
			   beam_frame_size_list *sizes)
{
	AUTO_FREE struct flow_state *targets = xcalloc(end - entry + 1, sizeof(*targets));
	struct sweep sweep = { image, entry, end, targets, image->size };
	struct flow_state state = { .source = BY_JUMP, .is_exact = true };
	uint32_t plain_since = entry; /* from there on, nothing has called, jumped or moved the stack */

	add_size(sizes, entry, state);
	for (uint32_t at = entry + (BEAM_IS_ARM64 ? 0 : X86_64_PROLOGUE_SIZE); at < end;) {
		struct instruction instruction;

		if (targets[at - entry].source && (targets[at - entry].is_exact || !state.is_exact))
			state = targets[at - entry];
		add_size(sizes, at, state);

		if (!beam_decode(image->bytes + at, end - at, &instruction)) {
			if (state.source && !BEAM_IS_ARM64)
				return false;
			instruction =
				(struct instruction){ .size = BEAM_IS_ARM64 ? 4 : 1, .flow = FLOW_TRAP };
		}

		int16_t words = state.words;

		apply(&instruction, &state);
		note_targets(&sweep, at, &instruction, state);
		if (instruction.flow == FLOW_JUMP && at + instruction.target == entry)
			note_closure_entry(sizes, plain_since);
		at += BEAM_IS_ARM64 ? instruction.size : distance_to_target(&sweep, at, instruction.size);
		if (words != state.words ||
		    (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_PADDING))
			plain_since = at;
		if (flow_ends_block(instruction.flow))
			state = not_reached;
	}
	return true;
}
