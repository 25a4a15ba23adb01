/*
 * Builtins break what the analysis of ordinary code relies on: callees drop their arguments, return addresses
 * move, and some builtins make or end the frame of another function. But all of V8's code finds its frame by
 * the frame pointer. So it is enough to know whether a builtin has a frame, and if not, where its return
 * address is.
 */
#include "runtimes/v8/builtin_rules.h"

#include "base/text.h"
#include "runtimes/table.h"
#include "runtimes/v8/layout.h"
#include "unwind/infer/instruction.h"

#define UNKNOWN INT32_MIN
#define NO_REGISTER UINT8_MAX
#define MAX_OFFSET (1 << 20)
#define MAX_FRAMES 2
#define MAX_GUESS_STEPS 128
#define STEPS_PER_BYTE 8

/* Before an instruction. It has no padding, so states compare as bytes. */
struct state {
	/* From the stack pointer. */
	int32_t cfa;
	int32_t return_at;
	int32_t saved_fp_at;

	int32_t cfa_from_fp; /* while there is a frame */
	uint8_t return_register;
	uint8_t frames;
	bool has_lost_fp;
	bool is_reached;
};

struct analysis {
	const struct machine *machine;
	const uint8_t *bytes;
	uint32_t size;
	struct state *states; /* for each offset that starts an instruction */
	bool *is_covered;     /* by an instruction that was reached */
	VEC(uint32_t) pending;
	uint64_t steps_left;
	bool is_guessing;

	bool ends_callers_frame;
	bool makes_callers_frame;
};

static struct state entry_state(const struct machine *machine)
{
	return (struct state){
		.cfa = machine->is_arm64 ? 0 : 8,
		.return_at = machine->is_arm64 ? UNKNOWN : 0,
		.return_register = machine->is_arm64 ? machine->return_register : NO_REGISTER,
		.saved_fp_at = UNKNOWN,
		.is_reached = true,
	};
}

static struct state framed_state(void)
{
	return (struct state){ UNKNOWN, UNKNOWN, UNKNOWN, 16, NO_REGISTER, 1, false, true };
}

static int32_t shifted(int32_t offset, int64_t by)
{
	return offset == UNKNOWN || offset + by > MAX_OFFSET || offset + by < -MAX_OFFSET
		       ? UNKNOWN
		       : (int32_t)(offset + by);
}

/* `by` may be UNKNOWN. */
static void move_sp(struct state *state, int32_t by)
{
	int32_t *offsets[] = { &state->cfa, &state->return_at, &state->saved_fp_at };

	for (size_t i = 0; i < ARRAY_LEN(offsets); i++)
		*offsets[i] = by == UNKNOWN ? UNKNOWN : shifted(*offsets[i], -(int64_t)by);
}

static void overwrite(const struct machine *machine, struct state *state, unsigned int reg)
{
	if (reg == machine->sp)
		move_sp(state, UNKNOWN);
	if (reg == machine->fp)
		state->has_lost_fp = true;
	if (reg == state->return_register)
		state->return_register = NO_REGISTER;
}

static void enter_frame(struct analysis *analysis, struct state *state, int32_t at)
{
	if (!state->frames) {
		analysis->makes_callers_frame |= state->return_at == UNKNOWN && state->cfa == at + 8;
		state->cfa_from_fp =
			analysis->machine->is_arm64 && state->cfa != UNKNOWN ? MAX(state->cfa - at, 16) : 16;
	}
	state->frames += state->frames < MAX_FRAMES;
	state->saved_fp_at = state->return_at = state->cfa = UNKNOWN;
	state->return_register = NO_REGISTER;
}

static void leave_frame(struct state *state, int32_t at)
{
	if (--state->frames)
		return;
	state->return_at = shifted(at, 8);
	state->cfa = shifted(at, state->cfa_from_fp);
	state->cfa_from_fp = 0;
}

static void apply_stack_access(struct analysis *analysis, struct state *state, const struct effect *effect)
{
	const struct machine *machine = analysis->machine;
	int32_t at = shifted(0, effect->number);

	if (effect->kind == EFFECT_STORE) {
		if (at == state->return_at)
			state->return_at = UNKNOWN;
		if (effect->reg == state->return_register)
			state->return_at = at;
		if (effect->reg == machine->fp)
			state->saved_fp_at = at;
	} else if (effect->reg == machine->fp && state->frames) {
		leave_frame(state, at);
	} else {
		overwrite(machine, state, effect->reg);
		if (at == state->return_at && at != UNKNOWN && !state->frames)
			state->return_register = effect->reg;
	}
}

static bool loads_from_fp(const struct machine *machine, const struct effect *effect, int32_t offset)
{
	return effect->kind == EFFECT_LOAD && effect->base == machine->fp && effect->number == offset;
}

static void apply(struct analysis *analysis, struct state *state, const struct effect *effect)
{
	const struct machine *machine = analysis->machine;
	bool is_from_sp = effect->base == machine->sp;

	if (is_from_sp && (effect->kind == EFFECT_STORE || effect->kind == EFFECT_LOAD)) {
		apply_stack_access(analysis, state, effect);
	} else if (effect->kind == EFFECT_ADD && is_from_sp && effect->reg == machine->sp) {
		move_sp(state, effect->number);
	} else if (effect->kind == EFFECT_ADD && is_from_sp && effect->reg == machine->fp &&
		   effect->number == state->saved_fp_at && effect->number != UNKNOWN) {
		enter_frame(analysis, state, effect->number);
	} else if (effect->kind != EFFECT_STORE) {
		analysis->ends_callers_frame |= effect->kind == EFFECT_ADD && effect->reg == machine->sp &&
						effect->base == machine->fp && !state->frames;
		overwrite(machine, state, effect->reg);
		if (state->frames == 1 && loads_from_fp(machine, effect, 8))
			state->return_register = effect->reg;
	}
}

/* Whether this is `push N(%rsp)` of the return address, as before a tail call that adds arguments. */
static bool pushes_return_address(const struct analysis *analysis, const struct state *state, uint32_t offset)
{
	const uint8_t from_top[] = { 0xff, 0x34, 0x24 };
	const uint8_t from_below[] = { 0xff, 0x74, 0x24, (uint8_t)state->return_at };
	size_t size = state->return_at ? sizeof(from_below) : sizeof(from_top);

	return !analysis->machine->is_arm64 && (uint32_t)state->return_at <= INT8_MAX &&
	       size <= analysis->size - offset &&
	       !memcmp(analysis->bytes + offset, state->return_at ? from_below : from_top, size);
}

static void step(struct analysis *analysis, struct state *state, const struct instruction *instruction)
{
	for (size_t i = 0; i < instruction->effect_count; i++)
		apply(analysis, state, &instruction->effects[i]);
	for (uint32_t left = instruction->clobbered; left; left &= left - 1)
		overwrite(analysis->machine, state, __builtin_ctz(left));
	if (instruction->flow == FLOW_CALL)
		state->return_register = NO_REGISTER;
	if (state->return_at < 0)
		state->return_at = UNKNOWN;
	if (state->saved_fp_at < 0)
		state->saved_fp_at = UNKNOWN;
}

static struct instruction instruction_at(const struct analysis *analysis, uint32_t offset)
{
	struct instruction instruction;

	if (!instruction_decode(analysis->machine, analysis->bytes + offset, analysis->size - offset,
				&instruction))
		return (struct instruction){ .size = analysis->machine->is_arm64 ? 4 : 1, .flow = FLOW_TRAP };
	return instruction;
}

/* Before a tail call, V8 loads the caller's frame pointer through its own, and drops the frame later. */
static bool unlinks_frame(const struct machine *machine, const struct instruction *instruction)
{
	return instruction->effect_count && instruction->effects->reg == machine->fp &&
	       loads_from_fp(machine, instruction->effects, 0);
}

/*
 * On x86-64, a tail call has its return address on top of the stack. So if nothing is stored on the way to
 * the jump, the address lies as far above the stack pointer as that will rise.
 */
static int32_t return_at_before_jump(struct analysis *analysis, uint32_t offset)
{
	unsigned int sp = analysis->machine->sp;
	int32_t rise = 0;

	for (; offset < analysis->size && analysis->steps_left; analysis->steps_left--) {
		struct instruction instruction = instruction_at(analysis, offset);
		const struct effect *effect = instruction.effects;

		if (instruction.flow == FLOW_CALL || instruction.flow == FLOW_TRAP ||
		    instruction.clobbered >> sp & 1)
			break;
		if (flow_ends_block(instruction.flow))
			return rise;
		for (; effect < instruction.effects + instruction.effect_count; effect++) {
			if (effect->kind == EFFECT_ADD && effect->reg == sp && effect->base == sp &&
			    effect->number > 0)
				rise = shifted(rise, effect->number);
			else if (effect->kind == EFFECT_STORE || effect->reg == sp)
				return UNKNOWN;
		}
		offset += instruction.size;
	}
	return UNKNOWN;
}

static void unlink_frame(struct analysis *analysis, struct state *state, uint32_t next)
{
	const struct machine *machine = analysis->machine;

	leave_frame(state, machine->is_arm64 ? UNKNOWN : shifted(return_at_before_jump(analysis, next), -8));
	/* There, the same instruction loads the return address. */
	if (machine->is_arm64 && !state->frames)
		state->return_register = machine->return_register;
}

static int32_t common(int32_t a, int32_t b)
{
	return a == b ? a : UNKNOWN;
}

/* A guess never changes what is known. Nor does a path with another frame: it ran past a call that never
 * returns. */
static void reach(struct analysis *analysis, int64_t offset, struct state state)
{
	if (offset < 0 || offset >= analysis->size)
		return;

	struct state *known = &analysis->states[offset];

	if (known->is_reached) {
		if (analysis->is_guessing || known->frames != state.frames)
			return;
		state.cfa = common(state.cfa, known->cfa);
		state.return_at = common(state.return_at, known->return_at);
		state.saved_fp_at = common(state.saved_fp_at, known->saved_fp_at);
		state.cfa_from_fp = known->cfa_from_fp;
		state.has_lost_fp |= known->has_lost_fp;
		if (state.return_register != known->return_register)
			state.return_register = NO_REGISTER;
		if (!memcmp(&state, known, sizeof(state)))
			return;
	} else if (analysis->is_covered[offset]) {
		return;
	}
	*known = state;
	VEC_PUSH(&analysis->pending, offset);
}

static void follow(struct analysis *analysis, uint32_t start, struct state first)
{
	reach(analysis, start, first);
	for (; analysis->pending.len && analysis->steps_left; analysis->steps_left--) {
		uint32_t offset = analysis->pending.items[--analysis->pending.len];
		struct instruction instruction = instruction_at(analysis, offset);
		struct state state = analysis->states[offset];

		memset(analysis->is_covered + offset, true, MIN(instruction.size, analysis->size - offset));
		if (state.frames && unlinks_frame(analysis->machine, &instruction))
			unlink_frame(analysis, &state, offset + instruction.size);
		else
			step(analysis, &state, &instruction);
		if (pushes_return_address(analysis, &analysis->states[offset], offset))
			state.return_at = 0;
		if (instruction.has_target && instruction.flow != FLOW_CALL)
			reach(analysis, offset + instruction.target, state);
		if (!flow_ends_block(instruction.flow))
			reach(analysis, offset + instruction.size, state);
	}
}

/* Only a jump table or an exception leads to this block. The first sign of a frame, or of none, decides. */
static struct state guess(struct analysis *analysis, uint64_t offset)
{
	const struct machine *machine = analysis->machine;

	for (int i = 0; i < MAX_GUESS_STEPS && analysis->steps_left; i++, analysis->steps_left--) {
		if (offset >= analysis->size)
			return entry_state(machine);
		if (analysis->states[offset].is_reached)
			return analysis->states[offset].frames ? framed_state() : entry_state(machine);

		struct instruction instruction = instruction_at(analysis, offset);

		for (size_t j = 0; j < instruction.effect_count; j++) {
			const struct effect *effect = &instruction.effects[j];

			if (effect->reg == machine->fp && effect->base == machine->sp)
				return effect->kind == EFFECT_STORE ? entry_state(machine) : framed_state();
		}
		if (instruction.flow == FLOW_CALL || unlinks_frame(machine, &instruction))
			return framed_state();
		if (instruction.flow == FLOW_TRAP)
			break;
		if (flow_ends_block(instruction.flow) && instruction.flow != FLOW_JUMP)
			return entry_state(machine);
		offset += instruction.flow == FLOW_JUMP ? instruction.target : instruction.size;
	}
	return (struct state){ 0 };
}

static void follow_from_entry(struct analysis *analysis, struct state entry)
{
	memset(analysis->states, 0, analysis->size * sizeof(*analysis->states));
	memset(analysis->is_covered, 0, analysis->size);
	analysis->pending.len = 0;
	analysis->steps_left = (uint64_t)analysis->size * STEPS_PER_BYTE;
	follow(analysis, 0, entry);
}

static void analyse(struct analysis *analysis, struct state entry)
{
	follow_from_entry(analysis, entry);
	if (analysis->ends_callers_frame) {
		follow_from_entry(analysis, framed_state());
	} else if (analysis->makes_callers_frame && !analysis->machine->is_arm64) {
		/* Its caller has no frame yet, so the return address that matters is the caller's. */
		move_sp(&entry, -8);
		follow_from_entry(analysis, entry);
	}
	analysis->is_guessing = true;
	for (uint32_t offset = 0; offset < analysis->size;) {
		if (analysis->is_covered[offset]) {
			offset++;
			continue;
		}

		struct instruction instruction = instruction_at(analysis, offset);
		struct state state =
			instruction.flow == FLOW_PADDING ? (struct state){ 0 } : guess(analysis, offset);

		if (state.is_reached)
			follow(analysis, offset, state);
		offset += instruction.size;
	}
}

static void ask_walk(struct unwind_rule *rule, enum v8_frame_owner owner)
{
	rule->runtime = RUNTIME_v8 + 1;
	rule->cfa_addend = owner;
}

static struct unwind_rule rule_of(const struct machine *machine, const struct state *state, const char *name)
{
	struct unwind_rule rule = { .kind = UNWIND_CFA, .cfa_register = machine->sp };

	if (state->has_lost_fp)
		return (struct unwind_rule){ .kind = UNWIND_JUMP };
	memset(rule.saved, SAVED_LOST, sizeof(rule.saved));
	if (!state->frames && state->return_at != UNKNOWN) {
		rule.cfa_offset = MAX(state->cfa, machine->is_arm64 ? 0 : state->return_at + 8);
		rule.return_place = PLACE_AT_CFA;
		rule.return_offset = state->return_at - rule.cfa_offset;
		return rule;
	}
	if (!state->frames && state->return_register != NO_REGISTER) {
		rule.cfa_offset = MAX(state->cfa, 0);
		rule.return_place = PLACE_IN_REGISTER;
		rule.return_offset = state->return_register;
		return rule;
	}
	rule.cfa_register = machine->fp;
	rule.cfa_offset = state->frames ? state->cfa_from_fp : 16;
	rule.return_place = rule.fp_place = PLACE_AT_CFA;
	rule.fp_offset = -rule.cfa_offset;
	rule.return_offset = 8 - rule.cfa_offset;
	if (!state->frames)
		ask_walk(&rule, V8_OWNER_CALLER);
	else if (text_starts_with(name, "Builtins_InterpreterEntryTrampoline") ||
		 strstr(name, "InterpreterEnterAt"))
		ask_walk(&rule, V8_OWNER_INTERPRETER);
	else if (text_starts_with(name, "Builtins_BaselineOutOfLinePrologue") ||
		 !strcmp(name, "Builtins_BaselineLeaveFrame"))
		ask_walk(&rule, V8_OWNER_BASELINE);
	return rule;
}

bool v8_builtin_resumes_frame(const char *name)
{
	return strstr(name, "InterpreterEnterAt") || text_starts_with(name, "Builtins_ContinueTo");
}

static void add_row(struct unwind_rows *rows, uint64_t elf_addr, struct unwind_rule rule)
{
	if (!rows->len || memcmp(&VEC_LAST(rows).rule, &rule, sizeof(rule)) != 0)
		rows_add(rows, elf_addr, &rule);
}

void v8_builtin_rows(const struct machine *machine, const struct embedded_function *builtin,
		     const uint8_t *bytes, struct unwind_rows *rows)
{
	const char *name = builtin->name ?: "";
	bool resumes = v8_builtin_resumes_frame(name);
	struct state entry = resumes ? framed_state() : entry_state(machine);
	AUTO_FREE struct state *states = xcalloc(builtin->size, sizeof(*states));
	AUTO_FREE bool *is_covered = xcalloc(builtin->size, sizeof(*is_covered));
	struct analysis analysis = { machine, bytes + resumes, builtin->size - resumes, states,
				     .is_covered = is_covered };

	analyse(&analysis, entry);
	VEC_FREE(&analysis.pending);
	if (resumes)
		add_row(rows, builtin->elf_addr, rule_of(machine, &entry, name));
	for (uint32_t offset = 0; offset < analysis.size; offset++) {
		uint64_t elf_addr = builtin->elf_addr + resumes + offset;

		/* WebAssembly's builtins switch to another stack, and link its frames before they call. */
		if (states[offset].has_lost_fp && states[offset].frames)
			states[offset].has_lost_fp = instruction_at(&analysis, offset).flow != FLOW_CALL;
		if (!is_covered[offset])
			add_row(rows, elf_addr, (struct unwind_rule){ 0 });
		else if (states[offset].is_reached)
			add_row(rows, elf_addr, rule_of(machine, &states[offset], name));
	}
}
