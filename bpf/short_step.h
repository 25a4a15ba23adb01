/*
 * The unwind step for the simplest rules: the CFA is a fixed distance above the stack pointer or the frame
 * pointer, and the return address and any saved frame pointer lie below it. Such a rule fits in 24 bits.
 */
#pragma once

#include "bpf/stack_window.h"

/* Its fields count words. The return address lies below the CFA, and the frame pointer below that. */
#define SHORT_RULE_BITS 24
#define SHORT_FP_MASK 7 /* 0 if it is still in its register */
#define SHORT_CFA_MASK (1023 << 3)
#define SHORT_RETURN_SHIFT 13
#define SHORT_FROM_FP (1 << 23)

/* 0 if the rule has no short form. */
static __always_inline __u64 shorten_rule(const struct unwind_rule *rule)
{
	__u32 cfa = rule->cfa_offset;
	__u32 link = -rule->return_offset;
	__u32 fp = rule->fp_place == PLACE_SAME ? 0 : rule->return_offset - rule->fp_offset;

	if (rule->kind != UNWIND_CFA || rule->flags || rule->runtime || rule->return_place != PLACE_AT_CFA ||
	    (rule->fp_place != PLACE_SAME && (rule->fp_place != PLACE_AT_CFA || !fp)) || !cfa ||
	    ((cfa | link) & ~SHORT_CFA_MASK) || (fp & ~(SHORT_FP_MASK * 8)) ||
	    (CALL_PUSHES_BYTES && link != CALL_PUSHES_BYTES) ||
	    (rule->cfa_register != REGISTER_SP && rule->cfa_register != REGISTER_FP))
		return 0;
	return fp / 8 | cfa | link / 8 << SHORT_RETURN_SHIFT |
	       (rule->cfa_register == REGISTER_FP ? SHORT_FROM_FP : 0);
}

static __always_inline void add_user_frame(struct scratch *scratch, __u64 addr)
{
	__u64 index = scratch->record.kernel_frames + scratch->record.user_frames;

	OPAQUE(index);
	if (index < MAX_KERNEL_FRAMES + MAX_USER_FRAMES) {
		scratch->frames[index] = addr;
		scratch->stack_pointers[scratch->record.user_frames % MAX_USER_FRAMES] =
			scratch->state.registers[REGISTER_SP];
		scratch->record.user_frames++;
	}
}

struct short_step {
	__u64 cfa;
	__u64 return_slot; /* an offset in the window, if it is there */
	__u64 fp_distance; /* below that; or 0 */
};

/* For the frame at scratch->state. */
static __always_inline struct short_step plan_short_step(const struct scratch *scratch, __u64 rule)
{
	const __u64 *registers = scratch->state.registers;
	__u64 cfa = (rule & SHORT_FROM_FP ? registers[REGISTER_FP] : registers[REGISTER_SP]) +
		    (rule & SHORT_CFA_MASK);
	__u64 return_distance = CALL_PUSHES_BYTES ?: (rule >> SHORT_RETURN_SHIFT << 3 & SHORT_CFA_MASK);

	return (struct short_step){ cfa, cfa - return_distance - scratch->window.start,
				    (rule & SHORT_FP_MASK) * 8 };
}

static __always_inline bool is_in_window(const struct scratch *scratch, struct short_step step)
{
	return step.return_slot < scratch->window.word_limit && step.fp_distance <= step.return_slot;
}

/* Moves the window to the words of the step, which must then be planned again. */
static __always_inline bool show_short_step(struct scratch *scratch, struct short_step step)
{
	return move_window(scratch, scratch->window.start + step.return_slot - step.fp_distance) &&
	       step.fp_distance < scratch->window.word_limit;
}

static __always_inline __u64 short_step_caller(const struct scratch *scratch, struct short_step step)
{
	return CODE_ADDRESS(&scratch->state, window_word(&scratch->window, step.return_slot));
}

/* Records the frame, and moves to its caller. False, having changed nothing, if it has none. */
static __always_inline bool take_short_step(struct scratch *scratch, struct short_step step)
{
	struct unwind_state *state = &scratch->state;
	__u64 caller = short_step_caller(scratch, step);

	if (!caller)
		return false;
	add_user_frame(scratch, state->pc - 1);
	if (step.fp_distance)
		state->registers[REGISTER_FP] =
			window_word(&scratch->window, step.return_slot - step.fp_distance);
	state->registers[REGISTER_SP] = step.cfa;
	state->pc = caller;
	return true;
}

#define SHORT_STEPS_AT_ONCE 32

/*
 * Whether the frame at scratch->state, and so each that follows a short step, needs no more than such a step.
 */
static __always_inline bool may_take_short_steps(const struct scratch *scratch)
{
	const struct unwind_state *state = &scratch->state;

	return !(state->interrupted | state->restores_all_registers | state->sp_is_guess |
		 state->in_system_call) &&
	       state->known == (1U << REGISTER_SP | 1U << REGISTER_FP) &&
	       scratch->record.user_frames < MAX_USER_FRAMES - SHORT_STEPS_AT_ONCE;
}

/* Defines `name`, which calls `step` for as long as that returns nonzero, and says whether it passed any
 * frame. */
#define SHORT_CUT(name, step)                                                         \
	static __always_inline bool name(struct scratch *scratch)                     \
	{                                                                             \
		__u64 before = scratch->record.user_frames;                           \
		__u32 slot = scratch->record.slot;                                    \
		_Pragma("nounroll")                                                   \
		for (int i = 0; i < SHORT_STEPS_AT_ONCE && step##_in_slot(slot); i++) \
			continue;                                                     \
		return scratch->record.user_frames != before;                         \
	}                                                                             \
	_Static_assert(SHORT_STEPS_AT_ONCE < MAX_USER_FRAMES, "a short cut leaves the limit to the full step")
