/*
 * One step from a frame to its caller, written once for BPF and for userspace. The includer first defines
 *
 *     struct stack_memory;
 *     bool stack_read(struct stack_memory *memory, __u64 address, __u64 *word);
 */
#pragma once

#include "include/records.h"

#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#include "include/unwind_arm64.h"
#else
#include "include/unwind_x86_64.h"
#endif

#define STEP_INLINE static inline __attribute__((always_inline))
#define REGISTER_BIT(number) (1U << (number))
#define ALL_REGISTERS ((__u32)((1ULL << GENERAL_REGISTERS) - 1))

/* A frame pointer further than this above the stack pointer is taken for some other value. */
#define MAX_FRAME_POINTER_DISTANCE (1 << 20)

/* The kernel maps nothing else this near below the top of the main thread's stack. */
#define MAIN_STACK_GAP (128 << 20)

/* Offsets in Go's records of a goroutine, g, and of a thread, m. */
#define GO_G_STACK_LOW 0
#define GO_G_STACK_HIGH 8
#define GO_G_M 48
#define GO_G_SCHED_SP 56
#define GO_M_G0 0
/* These hold from Go 1.17 to 1.20. */
#define GO_G_SCHED_BP 104
#define GO_M_CURG 192

STEP_INLINE bool read_register(const struct unwind_state *state, __u32 number, __u64 *value)
{
	number &= UNWIND_REGISTERS - 1;
	*value = state->registers[number];
	return state->known >> number & 1;
}

/*
 * Follows g.m.curg to the stack pointer that was saved on leaving it. The saved frame pointer must be this
 * frame's, which proves both the layout and that no later switch has overwritten the record.
 */
STEP_INLINE enum walk_stop find_goroutine_cfa(const struct unwind_state *state, struct stack_memory *memory,
					      __u64 *cfa)
{
	__u64 g = *cfa;
	__u64 saved_fp;
	__u64 fp;

	if (!read_register(state, REGISTER_FP, &fp))
		return STOP_REGISTER_LOST;
	if (!stack_read(memory, g + GO_G_M, &g) || !stack_read(memory, g + GO_M_CURG, &g) ||
	    !stack_read(memory, g + GO_G_SCHED_SP, cfa) || !stack_read(memory, g + GO_G_SCHED_BP, &saved_fp))
		return STOP_UNREADABLE;
	*cfa += 8;
	return saved_fp == fp && fp - *cfa < MAX_FRAME_POINTER_DISTANCE ? STOP_NOT_YET : STOP_BAD_FRAME;
}

/*
 * A callback from C overwrites the goroutine's saved stack pointer, and may move its stack. The depth holds.
 */
STEP_INLINE enum walk_stop find_cfa_by_depth(const struct unwind_rule *rule, struct stack_memory *memory,
					     __u64 *cfa)
{
	__u64 depth;
	__u64 g;

	if (!stack_read(memory, *cfa, &depth) || !stack_read(memory, *cfa + GO_SAVED_G_FROM_DEPTH, &g) ||
	    !stack_read(memory, g + GO_G_STACK_HIGH, cfa))
		return STOP_UNREADABLE;
	*cfa += rule->cfa_addend - depth;
	return STOP_NOT_YET;
}

STEP_INLINE enum walk_stop find_cfa(const struct unwind_state *state, const struct unwind_rule *rule,
				    struct stack_memory *memory, __u64 *cfa)
{
	__u64 index;

	if (!FRAME_RECORD_ENDS_FRAME && state->sp_is_guess && rule->cfa_register == REGISTER_SP) {
		/* The frame pointer points at this frame's record, and the rule says where in the frame that
		 * is. */
		if (rule->fp_place != PLACE_AT_CFA || !read_register(state, REGISTER_FP, cfa))
			return STOP_BAD_FRAME;
		*cfa -= rule->fp_offset;
		return STOP_NOT_YET;
	}
	if (!read_register(state, rule->cfa_register, cfa))
		return STOP_REGISTER_LOST;
	*cfa += rule->cfa_offset;
	if (!rule->flags)
		return STOP_NOT_YET;

	if ((rule->flags & RULE_AFTER_CLONE) && (state->interrupted || state->in_system_call) &&
	    !state->registers[REGISTER_RESULT])
		return STOP_ROOT;
	if (FRAME_RECORD_ENDS_FRAME && (rule->flags & RULE_CFA_IN_GOROUTINE))
		return find_goroutine_cfa(state, memory, cfa);
	if (rule->flags & RULE_CFA_AT_GOROUTINE_DEPTH)
		return find_cfa_by_depth(rule, memory, cfa);
	if ((rule->flags & RULE_CFA_PLT) && (__s32)(state->pc & 15) >= rule->cfa_addend)
		*cfa += 8;
	if (rule->flags & RULE_CFA_INDEXED) {
		if (!read_register(state, rule->cfa_index_register, &index))
			return STOP_REGISTER_LOST;
		*cfa += index * 8;
	}
	if (rule->flags & RULE_CFA_IN_MEMORY) {
		if (!stack_read(memory, *cfa, cfa))
			return STOP_UNREADABLE;
		*cfa += rule->cfa_addend;
	}
	return STOP_NOT_YET;
}

/* The caller's value of register `number`, which the rule says is at `place` and `offset`. */
STEP_INLINE enum walk_stop recover(const struct unwind_state *state, struct stack_memory *memory, __u64 cfa,
				   __u32 number, __u8 place, __s32 offset, __u64 *value)
{
	__u64 base = cfa;

	if (place != PLACE_AT_CFA) {
		if (place == PLACE_SAME || place == PLACE_IN_REGISTER) {
			number = place == PLACE_SAME ? number : (__u32)offset;
			return read_register(state, number, value) ? STOP_NOT_YET : STOP_REGISTER_LOST;
		}
		if (place == PLACE_LOST ||
		    !read_register(state, place == PLACE_AT_FP ? REGISTER_FP : REGISTER_SP, &base))
			return STOP_REGISTER_LOST;
	}
	return stack_read(memory, base + offset, value) ? STOP_NOT_YET : STOP_UNREADABLE;
}

STEP_INLINE void restore_saved(struct unwind_state *state, const struct unwind_rule *rule,
			       struct stack_memory *memory, __u64 cfa)
{
	for (int i = 0; i < SAVED_REGISTERS; i++) {
		__s64 words = (__s64)rule->saved[i];

		if (words == SAVED_SAME)
			continue;
		state->known |= REGISTER_BIT(SAVED_REGISTER(i));
		if (words == SAVED_LOST ||
		    !stack_read(memory, cfa + words * 8, &state->registers[SAVED_REGISTER(i)]))
			state->known &= ~REGISTER_BIT(SAVED_REGISTER(i));
	}
}

/*
 * Some fiber libraries end a stack with a zero return address. But a false rule easily finds a zero too, so
 * it counts only where such a library could have put it.
 */
STEP_INLINE bool may_start_fiber(const struct unwind_state *state, const struct unwind_rule *rule, __u64 cfa)
{
	return rule->kind == UNWIND_CFA && rule->never_returns &&
	       state->main_stack_top - cfa > MAIN_STACK_GAP;
}

/* The interrupted function may have no frame. So Go's signal handler on arm64 pushes the link register. */
STEP_INLINE void restore_pushed_link(struct unwind_state *state, struct stack_memory *memory, __u64 cfa)
{
	if (stack_read(memory, cfa - GO_ARM64_INJECTED_CALL_SIZE, &state->registers[REGISTER_LINK]))
		state->known |= REGISTER_BIT(REGISTER_LINK);
}

STEP_INLINE enum walk_stop step_by_rule(struct unwind_state *state, const struct unwind_rule *rule,
					struct stack_memory *memory)
{
	__u64 cfa = 0;
	__u64 pc = 0;
	__u64 fp = 0;
	enum walk_stop stop = find_cfa(state, rule, memory, &cfa);

	if (stop)
		return stop;
	/* Only a leaf can have a frame of no size, so every walk makes progress. */
	if (cfa + state->interrupted + state->in_system_call <= state->registers[REGISTER_SP] &&
	    !(rule->flags & (RULE_SWITCHES_STACK | RULE_CFA_IN_MEMORY)) &&
	    (rule->cfa_register == REGISTER_SP || rule->kind == UNWIND_FRAME_POINTER))
		return STOP_BAD_FRAME;

	/* The frame pointer lies below the return address: in this order, the stack is read upwards. */
	bool fp_known = !recover(state, memory, cfa, REGISTER_FP, rule->fp_place, rule->fp_offset, &fp);

	stop = recover(state, memory, cfa, REGISTER_LINK, rule->return_place, rule->return_offset, &pc);
	if (stop)
		return stop;
	if (!pc)
		return may_start_fiber(state, rule, cfa) ? STOP_ROOT : STOP_BAD_FRAME;

	if (state->restores_all_registers && rule->kind == UNWIND_CFA)
		restore_saved(state, rule, memory, cfa);
	else
		state->known = 0;
	state->known &= ~(REGISTER_BIT(REGISTER_FP) | REGISTER_BIT(REGISTER_LINK));
	state->known |= REGISTER_BIT(REGISTER_SP) | (__u32)fp_known << REGISTER_FP;
	if (!FRAME_RECORD_ENDS_FRAME && (rule->flags & RULE_CALLER_INTERRUPTED))
		restore_pushed_link(state, memory, cfa);
	state->registers[REGISTER_FP] = fp;
	state->registers[REGISTER_SP] = cfa;
	state->pc = CODE_ADDRESS(state, pc);
	state->interrupted = (rule->flags & RULE_CALLER_INTERRUPTED) / RULE_CALLER_INTERRUPTED;
	state->in_system_call = 0;
	state->has_code = 0;
	state->sp_is_guess = !FRAME_RECORD_ENDS_FRAME && rule->kind == UNWIND_FRAME_POINTER;
	return STOP_NOT_YET;
}

STEP_INLINE enum walk_stop step_over_signal(struct unwind_state *state, struct stack_memory *memory)
{
	__u64 frame = state->registers[REGISTER_SP];

	if (state->sp_is_guess)
		return STOP_BAD_FRAME;
	for (int number = 0; number < GENERAL_REGISTERS; number++)
		if (!stack_read(memory, frame + SIGNAL_REGISTER_OFFSET(number), &state->registers[number]))
			return STOP_UNREADABLE;
	if (!stack_read(memory, frame + SIGNAL_PC_OFFSET, &state->pc))
		return STOP_UNREADABLE;
	state->known = ALL_REGISTERS;
	state->interrupted = 1;
	state->in_system_call = 0;
	state->has_code = 0;
	return STOP_NOT_YET;
}

/* Fills the fields of an UNWIND_FRAME_POINTER rule for this frame. */
STEP_INLINE enum walk_stop make_frame_pointer_rule(const struct unwind_state *state, struct unwind_rule *rule)
{
	__u64 fp;

	rule->flags &= RULE_SWITCHES_STACK;
	rule->cfa_register = REGISTER_FP;
	rule->cfa_offset = 16;
	rule->return_place = PLACE_AT_CFA;
	rule->return_offset = -8;
	rule->fp_place = PLACE_AT_CFA;
	rule->fp_offset = -16;
	if (state->has_code)
		adjust_for_prologue(state, rule);
	if (rule->cfa_register != REGISTER_FP)
		return STOP_NOT_YET;
	if (!read_register(state, REGISTER_FP, &fp) || fp % 8)
		return STOP_BAD_FRAME;
	if (!rule->flags && fp - state->registers[REGISTER_SP] > MAX_FRAME_POINTER_DISTANCE)
		return STOP_BAD_FRAME;
	return STOP_NOT_YET;
}

/*
 * Moves `state` to the caller, or says why the walk ends here. May change the fields of a frame-pointer rule.
 */
STEP_INLINE enum walk_stop unwind_step(struct unwind_state *state, struct unwind_rule *rule,
				       struct stack_memory *memory)
{
	if (rule->kind != UNWIND_CFA) {
		if (rule->kind == UNWIND_SIGNAL)
			return step_over_signal(state, memory);
		if (rule->kind == UNWIND_ROOT)
			return STOP_ROOT;
		if (rule->kind == UNWIND_FIBER_EXIT)
			return state->interrupted ? STOP_NO_RULE : STOP_ROOT;
		if (rule->kind == UNWIND_JUMP)
			return STOP_IN_JUMP;
		if (rule->kind == UNWIND_DEFERRED)
			return STOP_NO_TABLE;
		if (rule->kind != UNWIND_FRAME_POINTER)
			return rule->kind == UNWIND_NONE ? STOP_NO_RULE : STOP_UNSUPPORTED_RULE;
		if (make_frame_pointer_rule(state, rule))
			return STOP_BAD_FRAME;
	}
	return step_by_rule(state, rule, memory);
}

/* The address that names the frame. A handler or a fiber returns to a trampoline, after no call. */
STEP_INLINE __u64 unwind_frame_addr(const struct unwind_state *state, const struct unwind_rule *rule)
{
	bool is_trampoline = rule->kind == UNWIND_SIGNAL || rule->kind == UNWIND_FIBER_EXIT;

	return is_trampoline && !state->in_system_call ? state->pc : unwind_lookup_addr(state);
}
