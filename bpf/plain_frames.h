/*
 * A short cut through the frames that need the least of the unwind step: a cached rule with a fixed frame
 * size, and words that are in the window already. It keeps the walk in registers. At anything else it stops,
 * having changed nothing of that frame, and the full step decides.
 */
#pragma once

#include "bpf/rules.h"
#include "bpf/stack_window.h"

#define PLAIN_FRAMES_AT_ONCE 16

WALK_FUNCTION(walk_plain_frames, scratch)
{
	struct unwind_state *state = &scratch->state;
	__u64 pc = state->pc;
	__u64 sp = state->registers[REGISTER_SP];

	if (state->interrupted | state->restores_all_registers | state->sp_is_guess | state->in_system_call)
		return 0;
	for (int i = 0; i < PLAIN_FRAMES_AT_ONCE; i++) {
		const struct cached_rule *cached = cache_entry(scratch, pc - 1);
		__u64 frame = sp + cached->rule.cfa_offset - scratch->window.start;
		__u64 return_at = frame + cached->rule.return_offset;
		__u64 fp_at = frame + cached->rule.fp_offset;
		__u64 depth = scratch->record.user_frames;

		OPAQUE(depth);
		if (cached->addr != pc - 1 || cached->plain_version != scratch->record.list_version ||
		    return_at >= scratch->window.word_limit || depth >= MAX_USER_FRAMES - 1)
			break;

		__u64 caller = window_word(&scratch->window, return_at);

		if (!caller)
			break;
		if (cached->rule.fp_place == PLACE_AT_CFA) {
			if (fp_at >= scratch->window.word_limit)
				break;
			state->registers[REGISTER_FP] = window_word(&scratch->window, fp_at);
			state->known |= 1U << REGISTER_FP;
		}
		scratch->frames[(scratch->record.kernel_frames & MAX_KERNEL_FRAMES) + depth] = pc - 1;
		scratch->stack_pointers[depth] = sp;
		scratch->record.user_frames = depth + 1;
		sp += cached->rule.cfa_offset;
		pc = CODE_ADDRESS(state, caller);
	}
	state->pc = pc;
	state->registers[REGISTER_SP] = sp;
	return 0;
}
