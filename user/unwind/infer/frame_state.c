/* Follows the stack pointer, the frame pointer and the caller's registers through single instructions. */
#include "unwind/infer/frame_state.h"

#define NO_REGISTER UINT8_MAX
#define ALL_KEPT ((1U << KEPT_COUNT) - 1)
#define MAX_FRAME_SIZE (1 << 30)

#define CLONE3 435
#define X86_64_CLONE 56
#define ARM64_CLONE 220
#define ARM64_CALL_NUMBER_REGISTER 8
#define ARM64_LAST_SCRATCH_REGISTER 17

/* The registers that a call, and a system call, may overwrite. */
#define X86_64_CALL_CLOBBERS 0x0f37U
#define X86_64_SYSTEM_CALL_CLOBBERS 0x0805U
#define ARM64_CALL_CLOBBERS 0x4007ffffU
#define ARM64_SYSTEM_CALL_CLOBBERS 0x0101U

static struct frame_state unknown_state(void)
{
	return (struct frame_state){
		.sp = OFFSET_UNKNOWN,
		.fp = OFFSET_UNKNOWN,
		.alias = OFFSET_UNKNOWN,
		.alias_register = NO_REGISTER,
		.constant_register = NO_REGISTER,
		.return_register = NO_REGISTER,
	};
}

struct frame_state frame_state_at_entry(const struct machine *machine)
{
	struct frame_state state = unknown_state();

	state.sp = state.slots[KEPT_RETURN] = frame_state_entry_sp(machine);
	state.intact = machine->is_arm64 ? ALL_KEPT : ALL_KEPT & ~(1U << KEPT_RETURN);
	return state;
}

struct frame_state frame_state_of_root(void)
{
	struct frame_state state = unknown_state();

	state.is_root = true;
	return state;
}

struct frame_state frame_state_before_clone(const struct machine *machine)
{
	struct frame_state state = frame_state_at_entry(machine);

	state.constant_register = machine->is_arm64 ? ARM64_CALL_NUMBER_REGISTER : 0;
	state.constant = CLONE3;
	return state;
}

bool is_clone_number(const struct machine *machine, uint8_t reg, int32_t number)
{
	if (machine->is_arm64)
		return reg == ARM64_CALL_NUMBER_REGISTER && (number == ARM64_CLONE || number == CLONE3);
	return reg == 0 && (number == X86_64_CLONE || number == CLONE3);
}

static int kept_index(const struct machine *machine, uint8_t reg)
{
	if (reg == machine->fp)
		return KEPT_FP;
	return reg == machine->return_register ? KEPT_RETURN : machine_saved_index(machine, reg);
}

static bool is_intact(const struct frame_state *state, int kept)
{
	return state->intact >> kept & 1;
}

/* Where in the frame `reg` plus `number` points. */
static int32_t offset_of(const struct machine *machine, const struct frame_state *state, uint8_t reg,
			 int64_t number)
{
	int32_t base = reg == machine->sp             ? state->sp
		       : reg == machine->fp           ? state->fp
		       : reg == state->alias_register ? state->alias
						      : OFFSET_UNKNOWN;

	if (base == OFFSET_UNKNOWN || llabs(base + number) > MAX_FRAME_SIZE)
		return OFFSET_UNKNOWN;
	return (int32_t)(base + number);
}

static void forget_alias(struct frame_state *state)
{
	state->alias_register = NO_REGISTER;
	state->alias = OFFSET_UNKNOWN;
}

static void forget_constant(struct frame_state *state)
{
	state->constant_register = NO_REGISTER;
	state->constant = 0;
}

static void set_sp(const struct machine *machine, struct frame_state *state, int32_t offset)
{
	/* A slot that the stack pointer rises over is free for other values. Go on arm64 uses the one below
	 * it. */
	if (offset != OFFSET_UNKNOWN && offset > state->sp)
		for (size_t i = 0; i < KEPT_COUNT; i++)
			if (state->slots[i] < offset - (machine->is_arm64 ? 8 : 0))
				state->slots[i] = 0;
	state->sp = offset;
}

static void write_register(const struct machine *machine, struct frame_state *state, uint8_t reg,
			   int32_t offset)
{
	int kept = kept_index(machine, reg);

	if (kept >= 0)
		state->intact &= ~(1U << kept);
	if (reg == state->alias_register)
		forget_alias(state);
	if (reg == state->constant_register)
		forget_constant(state);
	if (reg == state->return_register)
		state->return_register = NO_REGISTER;

	if (reg == machine->sp) {
		set_sp(machine, state, offset);
	} else if (reg == machine->fp) {
		state->fp = offset;
	} else if (offset != OFFSET_UNKNOWN &&
		   (kept >= 0 || machine_saved_index(machine, state->alias_register) < 0)) {
		/* An alias that survives calls is worth more than a newer one that does not. */
		state->alias_register = reg;
		state->alias = offset;
	}
}

static void store(const struct machine *machine, struct frame_state *state, uint8_t reg, int32_t offset)
{
	int kept = kept_index(machine, reg);

	if (offset == OFFSET_UNKNOWN || offset >= 0)
		return;
	for (int i = 0; i < KEPT_COUNT; i++)
		if (state->slots[i] == offset)
			state->slots[i] = 0;
	if (reg == state->return_register && !state->slots[KEPT_RETURN]) {
		state->slots[KEPT_RETURN] = offset;
		state->return_register = NO_REGISTER;
	} else if (kept >= 0 && is_intact(state, kept) && !state->slots[kept]) {
		state->slots[kept] = offset;
	}
}

static void load(const struct machine *machine, struct frame_state *state, uint8_t reg, int32_t offset)
{
	int kept = kept_index(machine, reg);

	write_register(machine, state, reg, OFFSET_UNKNOWN);
	if (!offset)
		return;
	if (kept >= 0 && state->slots[kept] == offset)
		state->intact |= 1U << kept;
	else if (!machine->is_arm64 && state->slots[KEPT_RETURN] == offset && offset == state->sp)
		state->return_register = reg;
}

static void set_constant(const struct machine *machine, struct frame_state *state, uint8_t reg,
			 int32_t number)
{
	bool may_be_frame_size =
		machine->is_arm64 && reg > ARM64_CALL_NUMBER_REGISTER && reg <= ARM64_LAST_SCRATCH_REGISTER;

	write_register(machine, state, reg, OFFSET_UNKNOWN);
	if (may_be_frame_size || is_clone_number(machine, reg, number)) {
		state->constant_register = reg;
		state->constant = number;
	}
}

static void apply(const struct machine *machine, struct frame_state *state, const struct effect *effect)
{
	int32_t offset = offset_of(machine, state, effect->base, effect->number);
	int64_t sign = effect->kind == EFFECT_SUBTRACT_REGISTER ? -1 : 1;

	switch (effect->kind) {
	case EFFECT_ADD:
		write_register(machine, state, effect->reg, offset);
		break;
	case EFFECT_STORE:
		store(machine, state, effect->reg, offset);
		break;
	case EFFECT_LOAD:
		load(machine, state, effect->reg, offset);
		break;
	case EFFECT_CONSTANT:
		set_constant(machine, state, effect->reg, effect->number);
		break;
	default:
		offset = offset_of(machine, state, effect->reg, sign * state->constant);
		write_register(machine, state, effect->reg,
			       effect->base == state->constant_register ? offset : OFFSET_UNKNOWN);
	}
}

static uint32_t clobbered_by(const struct machine *machine, const struct instruction *instruction)
{
	if (instruction->flow == FLOW_CALL)
		return machine->is_arm64 ? ARM64_CALL_CLOBBERS : X86_64_CALL_CLOBBERS;
	if (instruction->flow == FLOW_SYSTEM_CALL)
		return machine->is_arm64 ? ARM64_SYSTEM_CALL_CLOBBERS : X86_64_SYSTEM_CALL_CLOBBERS;
	return instruction->clobbered;
}

bool frame_state_step(const struct machine *machine, struct frame_state *state,
		      const struct instruction *instruction)
{
	int32_t record = frame_state_has_record(state) ? state->fp : OFFSET_UNKNOWN;

	if (instruction->flow == FLOW_SYSTEM_CALL)
		state->has_cloned = is_clone_number(machine, state->constant_register, state->constant);
	else if (instruction->flow == FLOW_CALL)
		state->has_cloned = false;
	for (size_t i = 0; i < instruction->effect_count; i++)
		apply(machine, state, &instruction->effects[i]);
	for (uint32_t left = clobbered_by(machine, instruction); left; left &= left - 1)
		write_register(machine, state, __builtin_ctz(left), OFFSET_UNKNOWN);

	if (!frame_state_has_cfa(state) && !state->is_root)
		*state = unknown_state();
	return record == OFFSET_UNKNOWN || state->fp == OFFSET_UNKNOWN || state->fp >= record ||
	       instruction->effects[0].base != machine->sp;
}

struct frame_state frame_state_meet(const struct frame_state *a, const struct frame_state *b)
{
	struct frame_state met = *a;

	if (a->sp != b->sp)
		met.sp = OFFSET_UNKNOWN;
	if (a->fp != b->fp)
		met.fp = OFFSET_UNKNOWN;
	if (a->alias_register != b->alias_register || a->alias != b->alias)
		forget_alias(&met);
	if (a->constant_register != b->constant_register || a->constant != b->constant)
		forget_constant(&met);
	if (a->return_register != b->return_register)
		met.return_register = NO_REGISTER;
	for (size_t i = 0; i < KEPT_COUNT; i++)
		if (a->slots[i] != b->slots[i])
			met.slots[i] = 0;
	met.intact &= b->intact;
	met.has_cloned &= b->has_cloned;
	if (frame_state_has_cfa(&met))
		return met;
	return a->is_root && b->is_root ? frame_state_of_root() : unknown_state();
}

bool frame_state_is_balanced(const struct machine *machine, const struct frame_state *state)
{
	if (machine->is_arm64)
		return state->sp == 0 && is_intact(state, KEPT_RETURN);
	return state->sp == frame_state_entry_sp(machine) && state->slots[KEPT_RETURN] == state->sp;
}

bool frame_state_suits_binder(const struct machine *machine, const struct frame_state *state)
{
	return machine->is_arm64 && state->sp == -ARM64_PLT_PUSH && state->slots[KEPT_RETURN] == -8 &&
	       !state->slots[KEPT_FP];
}

bool frame_state_holds_return(const struct frame_state *state)
{
	return state->return_register != NO_REGISTER;
}

static enum unwind_place place_of(const struct frame_state *state, int kept, __s32 *offset)
{
	*offset = state->slots[kept];
	return *offset ? PLACE_AT_CFA : is_intact(state, kept) ? PLACE_SAME : PLACE_LOST;
}

struct unwind_rule frame_state_rule(const struct machine *machine, const struct frame_state *state)
{
	struct unwind_rule rule = { .kind = UNWIND_CFA };

	if (!frame_state_has_cfa(state))
		return (struct unwind_rule){ .kind = state->is_root ? UNWIND_ROOT : UNWIND_NONE };
	/* The frame pointer is the safer base: a callee may have popped its own arguments. */
	if (frame_state_has_record(state) || (state->sp == OFFSET_UNKNOWN && state->fp != OFFSET_UNKNOWN))
		rule.cfa_register = machine->fp;
	else
		rule.cfa_register = state->sp != OFFSET_UNKNOWN ? machine->sp : state->alias_register;
	rule.cfa_offset = -offset_of(machine, state, rule.cfa_register, 0);
	rule.fp_place = place_of(state, KEPT_FP, &rule.fp_offset);
	rule.return_place = place_of(state, KEPT_RETURN, &rule.return_offset);
	if (rule.return_place == PLACE_LOST) {
		if (state->return_register == NO_REGISTER)
			return (struct unwind_rule){ .kind = UNWIND_NONE };
		rule.return_place = PLACE_IN_REGISTER;
		rule.return_offset = state->return_register;
	}
	for (int i = 0; i < UNWIND_SAVED_REGISTERS; i++)
		rule.saved[i] = (int8_t)(is_intact(state, i) && !state->slots[i] ? SAVED_SAME
										 : saved_at(state->slots[i]));
	if (state->has_cloned || is_clone_number(machine, state->constant_register, state->constant))
		rule.flags = RULE_AFTER_CLONE;
	return rule;
}
