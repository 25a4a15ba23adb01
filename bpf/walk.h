/* The walk up the current task's user stack. */
#pragma once

#include "bpf/kept_frames.h"
#include "bpf/plain_frames.h"
#include "bpf/runtimes.h"
#include "bpf/thread_probes.h"

#include "include/unwind_step.h"

/* An allocation is seen at the allocator's return instruction, and its stack begins with the caller. */
static __always_inline void return_to_caller(struct scratch *scratch)
{
	struct unwind_state *state = &scratch->state;

	state->pc = CODE_ADDRESS(state, return_address(&scratch->entry.saved, false));
	state->registers[REGISTER_SP] += CALL_PUSHES_BYTES;
	state->interrupted = 0;
}

WALK_FUNCTION(start_walk, scratch, restores_all_registers)
{
	struct unwind_state *state = &scratch->state;

	load_registers(state, &scratch->entry.saved);
	state->pc = saved_pc(&scratch->entry.saved);
	state->main_stack_top = scratch->record.start_stack;
	state->known = ALL_REGISTERS;
	/* An execve returns to an entry point, which no system call instruction comes before. */
	state->in_system_call = in_system_call(&scratch->entry) &&
				state->registers[REGISTER_SP] != scratch->record.start_stack;
	state->interrupted = !state->in_system_call;
	state->restores_all_registers = restores_all_registers;
	state->sp_is_guess = 0;
	state->has_code = 0;
	state->signature_bits = 64 - config.address_bits;
	scratch->record.user_frames = 0;
	scratch->record.stop = STOP_TOO_DEEP;
	if (config.probe == PROBE_HEAP)
		return_to_caller(scratch);
	native_walk_begin(&scratch->runtime.native, state);
	return 0;
}

static __always_inline void read_code(struct scratch *scratch)
{
	struct unwind_state *state = &scratch->state;

	if (state->interrupted)
		state->has_code =
			read_user(scratch, state->code, sizeof(state->code), state->pc - CODE_BEFORE_PC);
}

/* Records the frame at scratch->state and moves to its caller. Returns why not, or STOP_NOT_YET. */
static __always_inline enum walk_stop step_to_caller(struct scratch *scratch)
{
	struct unwind_state *state = &scratch->state;
	__u64 addr = unwind_lookup_addr(state);
	struct cached_rule *cached = rule_at(scratch, addr);

	if (!cached) {
		add_user_frame(scratch, addr);
		return STOP_NO_TABLE;
	}
	add_user_frame(scratch, unwind_frame_addr(state, &cached->rule));

	struct unwind_rule *rule = &cached->rule;

	/* A runtime may replace this code at any time, so only witnesses make its answer last. */
	if (rule->kind == UNWIND_RUNTIME || rule->runtime) {
		scratch->runtime.rule = *rule;
		scratch->runtime.keep.witnesses[0] = 0;

		enum walk_stop stop = find_runtime_rule(scratch);

		if (stop)
			return stop;
		if (scratch->runtime.keep.witnesses[0])
			keep_frame(scratch);
		rule = &scratch->runtime.rule;
	}
	if (rule->kind == UNWIND_FRAME_POINTER)
		read_code(scratch);
	return unwind_step(state, rule, &scratch->window);
}

/* Returns whether it has passed any frame. */
static __always_inline bool take_short_cut(struct scratch *scratch)
{
	return may_take_short_steps(scratch) &&
	       (walk_plain_frames(scratch) || (may_have_kept_frames(scratch) && walk_kept_frames(scratch)));
}

/* Passes one frame or more. Returns whether to go on. */
WALK_FUNCTION(walk_frame, scratch)
{
	if (!take_short_cut(scratch)) {
		if (scratch->runtime.watch.size)
			watch_frame(scratch);

		enum walk_stop stop = step_to_caller(scratch);

		if (stop || scratch->record.user_frames >= MAX_USER_FRAMES) {
			scratch->record.stop = stop ?: STOP_TOO_DEEP;
			return false;
		}
	}
	if (scratch->record.flags & RECORD_UPROBES)
		undo_uprobes(scratch);
	return true;
}

WALK_LOOP(walk_frames, walk_frame, MAX_USER_FRAMES);

/* Walks from scratch->entry, and leaves the frames and the reason for the stop in the record. */
static __always_inline void walk_user_stack(struct scratch *scratch, bool restores_all_registers)
{
	if (scratch->runtime_count)
		runtime_walk_begin(&scratch->runtime, &scratch->record);
	start_walk(scratch, restores_all_registers);
	scratch->runtime.watch.size = 0;
	if (scratch->runtime_count)
		start_watch(scratch);
	if (scratch->record.flags & RECORD_UPROBES)
		undo_uprobes_at_leaf(scratch);
	walk_frames(scratch);
}
