/*
 * A scheduler's native stack has one frame in generated code, which stands for process_main. The frames of
 * the Erlang process that it runs are on that process's own stack, and are listed as heap frames.
 */
#pragma once

#include "runtimes/beam/stack.h"
#include "runtimes/beam/stack_switch.h"

#if BEAM_IS_ARM64
#include "include/unwind_arm64.h"
#else
#include "include/unwind_x86_64.h"
#endif

RUNTIME_TYPES_FIT(struct beam_facts, struct beam_walk);

RUNTIME_INLINE __u64 beam_frame_proof(runtime_host *host)
{
	return beam_mix_words(beam_sample_key(host), (const __u64 *)&beam_state(host)->frame,
			      sizeof(struct beam_frame) / sizeof(__u64) - 1);
}

RUNTIME_INLINE void beam_keep_frame(runtime_host *host, __u64 c_stack, bool runs_process)
{
	const struct unwind_state *state = &host->state;
	struct beam_frame *frame = &beam_state(host)->frame;

	frame->pc = unwind_lookup_addr(state);
	frame->sp = state->registers[REGISTER_SP];
	frame->c_stack = c_stack;
	frame->process = runs_process ? state->registers[BEAM_PROCESS_REGISTER] : 0;
	frame->stack = state->registers[BEAM_IS_ARM64 ? BEAM_STACK_REGISTER : REGISTER_FP];
	frame->link = state->interrupted ? state->registers[REGISTER_LINK] : 0;
	frame->interrupted = state->interrupted;
	frame->proof = beam_frame_proof(host);
}

RUNTIME_INLINE void beam_set_rule(runtime_host *host, __u8 base, __s64 offset_of_c_stack)
{
	host->runtime.rule = (struct unwind_rule){
		.kind = UNWIND_CFA,
		.flags = RULE_SWITCHES_STACK,
		.cfa_register = base,
		.cfa_offset = offset_of_c_stack + beam_facts(host)->main_return_offset + 8,
		.return_place = PLACE_AT_CFA,
		.return_offset = -8,
		.fp_place = beam_facts(host)->main_saved_fp ? PLACE_AT_CFA : PLACE_LOST,
		.fp_offset = -16,
	};
	for (int i = 0; i < SAVED_REGISTERS; i++)
		host->runtime.rule.saved[i] = SAVED_LOST;
}

WALK_FUNCTION(beam_find_rule, host)
{
	const __u64 needed = 1 << BEAM_SCHEDULER_REGISTER | 1 << BEAM_PROCESS_REGISTER |
			     1 << (BEAM_IS_ARM64 ? BEAM_STACK_REGISTER : REGISTER_FP);
	const struct beam_facts *facts = beam_facts(host);
	__u64 addr = unwind_lookup_addr(&host->state);
	bool runs_process = addr - facts->main_start >= facts->main_size;
	bool is_by_sp = !runs_process && !host->state.interrupted;

	/* A library's generated code may leave the emulator's registers as they are. */
	if (!facts->main_start ||
	    !(beam_is_shared_code(host, addr) || (beam_open_ranges(host) && beam_find_range(host, addr))))
		return STOP_RUNTIME_FRAME;
	if (!is_by_sp && (host->state.known & needed) != needed)
		return STOP_REGISTER_LOST;

	__u64 c_stack = is_by_sp ? host->state.registers[REGISTER_SP]
				 : host->state.registers[BEAM_SCHEDULER_REGISTER] - facts->registers_offset;
	__u64 caller = 0;

	/* If the word cannot be read, the step fails on it too, and knows better why. */
	if (host_read_stack(host, c_stack + facts->main_return_offset, &caller) &&
	    caller != facts->main_return)
		return STOP_RUNTIME_FRAME;
	beam_set_rule(host, is_by_sp ? REGISTER_SP : BEAM_SCHEDULER_REGISTER,
		      is_by_sp ? 0 : -facts->registers_offset);
	beam_keep_frame(host, c_stack, runs_process);

	struct runtime_entry *entry =
		runtime_next_entry(host, runs_process ? ENTRY_STEPPED_LOOP : ENTRY_STEPPED);

	entry->code_kind = BEAM_PROCESS_MAIN;
	entry->native_frame = host->runtime.native_frame;
	runtime_commit(host);
	return STOP_NOT_YET;
}

/* A NIF has no frame. The process names it, but that is an old name whenever no NIF runs. */
WALK_FUNCTION(beam_add_nif, host, process)
{
	__u64 *mfa = beam_state(host)->words;

	if (!beam_facts(host)->process_current ||
	    !host_read(host, mfa, 3 * sizeof(*mfa),
		       runtime_word(host, process + beam_facts(host)->process_current)) ||
	    mfa[0] % (1 << BEAM_ATOM_SHIFT) != BEAM_ATOM_TAG ||
	    mfa[1] % (1 << BEAM_ATOM_SHIFT) != BEAM_ATOM_TAG)
		return 0;

	struct runtime_entry *entry = runtime_next_entry(host, ENTRY_HEAP);

	entry->id = mfa[0] >> BEAM_ATOM_SHIFT << 32 | (__u32)(mfa[1] >> BEAM_ATOM_SHIFT);
	entry->check = mfa[2];
	entry->code_kind = BEAM_NIF;
	return runtime_commit(host);
}

/* Adds what a normal scheduler's process runs. Returns the top of its stack, or 0. */
RUNTIME_INLINE __u64 beam_add_running(runtime_host *host)
{
	const struct beam_frame *frame = &beam_state(host)->frame;
	__u64 top = beam_find_stack(host);

	if (!frame->interrupted)
		beam_add_nif(host, frame->process);
	beam_add_address(host, BEAM_RUNNING, frame->pc);
	if (BEAM_IS_ARM64) {
		/* Most shared code that calls anything first pushes a frame record. */
		__u64 resume_offset = beam_facts(host)->process_resume;
		__u64 link =
			frame->sp == frame->c_stack ? frame->link : runtime_word(host, frame->c_stack - 8);

		beam_add_address(host, BEAM_LINK, link - 1);
		if (!link && resume_offset && beam_is_shared_code(host, frame->pc))
			beam_add_address(host, BEAM_RESUME,
					 runtime_word(host, frame->process + resume_offset));
	}
	return top;
}

/* The same for a process that a dirty scheduler works for. */
WALK_FUNCTION(beam_add_suspended, host, process)
{
	const struct beam_facts *facts = beam_facts(host);

	beam_add_nif(host, process);
	if (facts->process_resume)
		beam_add_address(host, BEAM_RUNNING, runtime_word(host, process + facts->process_resume));
	return runtime_word(host, process + facts->process_stop);
}

WALK_FUNCTION(beam_try_dirty_scheduler, host)
{
	const struct beam_facts *facts = beam_facts(host);
	struct beam_walk *walk = beam_state(host);
	__u64 scheduler = facts->dirty_schedulers + walk->cursor * facts->scheduler_size;

	if (walk->cursor++ >= facts->dirty_count)
		return false;
	if (!runtime_is_own_thread(host, runtime_word(host, scheduler + BEAM_SCHEDULER_THREAD)))
		return true;
	walk->found = scheduler;
	return false;
}

WALK_LOOP(beam_try_dirty_schedulers, beam_try_dirty_scheduler, BEAM_MAX_DIRTY_SCHEDULERS);

RUNTIME_INLINE void beam_end_frames(runtime_host *host)
{
	if (runtime_add_marker(host, ENTRY_LOOP_CALL, GROUP_HAS_INNERMOST_CALL))
		runtime_add_marker(host, ENTRY_END, 0);
}

WALK_FUNCTION(beam_add_frames, host)
{
	struct beam_walk *walk = beam_state(host);
	bool is_normal = walk->frame.proof == beam_frame_proof(host);
	__u64 process = walk->frame.process;

	if (!beam_facts(host)->main_start)
		return 0;
	if (!is_normal) {
		walk->cursor = walk->found = 0;
		beam_try_dirty_schedulers(host);
		if (!walk->found)
			return 0;
		process = runtime_word(host, walk->found + beam_facts(host)->scheduler_process);
		if (!process)
			beam_end_frames(host);
	}
	if (process && beam_open_ranges(host) &&
	    beam_scan_stack(host, process,
			    is_normal ? beam_add_running(host) : beam_add_suspended(host, process)))
		beam_end_frames(host);
	return 0;
}
