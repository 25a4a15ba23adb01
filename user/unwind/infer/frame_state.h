/* What is known of a function's frame before one of its instructions, and how instructions change that. */
#pragma once

#include "unwind/infer/instruction.h"
#include "unwind/rows.h"

#define OFFSET_UNKNOWN INT32_MIN

/* The values that belong to the caller: first those of unwind_rule.saved, then these. */
enum {
	KEPT_FP = UNWIND_SAVED_REGISTERS,
	KEPT_RETURN,
	KEPT_COUNT
};

/* Offsets are from the CFA. It has no padding, so states compare as bytes. */
struct frame_state {
	int32_t sp;
	int32_t fp;
	int32_t alias; /* of alias_register: one more register that points into the frame */
	int32_t constant;
	int32_t slots[KEPT_COUNT]; /* where each of the caller's values is saved, or 0 */
	uint16_t intact;           /* a bit for each that is still in its register */
	uint8_t alias_register;
	uint8_t constant_register;
	uint8_t return_register; /* on x86-64, where a popped return address went */
	bool is_root;
	bool has_cloned;
	uint8_t unused;
};

static inline int32_t frame_state_entry_sp(const struct machine *machine)
{
	return machine->is_arm64 ? 0 : -8;
}

/* At the first instruction of a function. */
struct frame_state frame_state_at_entry(const struct machine *machine);
struct frame_state frame_state_of_root(void);

/* At a system call where only the parent can return, as the C library's clone has it. */
struct frame_state frame_state_before_clone(const struct machine *machine);

/* Whether this value in this register makes the next system call a clone. */
bool is_clone_number(const struct machine *machine, uint8_t reg, int32_t number);

/* False if the instruction makes a second frame record, and so cannot be of the same function. */
bool frame_state_step(const struct machine *machine, struct frame_state *state,
		      const struct instruction *instruction);

/* What holds where two paths join. */
struct frame_state frame_state_meet(const struct frame_state *a, const struct frame_state *b);

static inline bool frame_state_has_cfa(const struct frame_state *state)
{
	return state->sp != OFFSET_UNKNOWN || state->fp != OFFSET_UNKNOWN || state->alias != OFFSET_UNKNOWN;
}

/* Whether the frame pointer points at the caller's. */
static inline bool frame_state_has_record(const struct frame_state *state)
{
	return state->slots[KEPT_FP] && state->fp == state->slots[KEPT_FP];
}

/* Whether the stack is as it was at the entry, so that a return or a tail call is in order. */
bool frame_state_is_balanced(const struct machine *machine, const struct frame_state *state);

/* Whether the stack is as the head of arm64's PLT leaves it for the lazy binder. */
bool frame_state_suits_binder(const struct machine *machine, const struct frame_state *state);

struct unwind_rule frame_state_rule(const struct machine *machine, const struct frame_state *state);

/* Whether the return address has been popped into a register. */
bool frame_state_holds_return(const struct frame_state *state);
