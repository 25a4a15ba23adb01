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

/* Whether the frame at scratch->state needs no more than a short step does. */
static __always_inline bool may_step_short(const struct unwind_state *state)
{
	return !(state->interrupted | state->restores_all_registers | state->sp_is_guess |
		 state->in_system_call) &&
	       (state->known >> REGISTER_FP & 1);
}

/* The registers of short steps. A stack address is an offset in the window here. */
struct short_walk {
	__u64 pc;
	__u64 sp;
};

static __always_inline struct short_walk begin_short_walk(const struct scratch *scratch)
{
	return (struct short_walk){ scratch->state.pc,
				    scratch->state.registers[REGISTER_SP] - scratch->window.start };
}

static __always_inline __u64 short_cfa(const struct scratch *scratch, __u64 rule, __u64 sp)
{
	if (__builtin_expect(rule & SHORT_FROM_FP, 0))
		sp = scratch->state.registers[REGISTER_FP] - scratch->window.start;
	return sp + (rule & SHORT_CFA_MASK);
}

static __always_inline __u64 short_return_slot(__u64 rule, __u64 cfa)
{
	return cfa - (CALL_PUSHES_BYTES ?: (rule >> SHORT_RETURN_SHIFT << 3 & SHORT_CFA_MASK));
}

/* False, having changed nothing, if the saved frame pointer lies below the window. */
static __always_inline bool restore_short_fp(struct scratch *scratch, __u64 rule, __u64 return_slot)
{
	__u64 distance = (rule & SHORT_FP_MASK) * 8;

	if (distance && distance <= return_slot)
		scratch->state.registers[REGISTER_FP] = window_word(&scratch->window, return_slot - distance);
	return distance <= return_slot;
}

/* Moves the window to the words that the rule needs. Offsets in the window are void afterwards. */
static __always_inline bool show_short_frame(struct scratch *scratch, __u64 rule, __u64 return_slot)
{
	__u64 distance = (rule & SHORT_FP_MASK) * 8;

	return move_window(scratch, scratch->window.start + return_slot - distance) &&
	       distance < scratch->window.word_limit;
}

static __always_inline void end_short_walk(struct scratch *scratch, struct short_walk walk)
{
	scratch->state.pc = walk.pc;
	scratch->state.registers[REGISTER_SP] = walk.sp + scratch->window.start;
	scratch->state.known = 1U << REGISTER_SP | 1U << REGISTER_FP;
}
