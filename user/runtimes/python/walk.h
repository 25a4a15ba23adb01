/* The walk over a thread's CPython frames. */
#pragma once

#include "runtimes/python/walk_code.h"
#include "runtimes/python/walk_gil.h"
#include "runtimes/python/walk_threads.h"
#include "runtimes/python/walk_trampolines.h"

RUNTIME_INLINE struct python_chain *python_chain(runtime_host *host)
{
	__u64 index = python_state(host)->chain;

	OPAQUE(index);
	return &python_state(host)->chains[index % PYTHON_MAX_CHAINS];
}

/* Turns to the chain whose next frame is the innermost. False if no frames are left. */
RUNTIME_INLINE bool python_begin_group(runtime_host *host)
{
	const struct python_layout *layout = python_layout(host);
	struct python_walk *walk = python_state(host);

	for (__u64 i = 0; i < PYTHON_MAX_CHAINS && i < *(volatile __u64 *)&walk->chain_count; i++) {
		const struct python_chain *best = python_chain(host);

		if (walk->chains[i].frame && (!best->frame || walk->chains[i].stack_addr < best->stack_addr))
			walk->chain = i;
	}
	walk->is_innermost = true;
	if (layout->minor == 11 || (layout->minor == 12 && !walk->has_group)) {
		__u64 outer = runtime_word(host, python_chain(host)->stack_addr + layout->c_frame_previous);

		walk->outer_frame = outer ? runtime_word(host, outer + layout->c_frame_current) : 0;
	}
	return python_chain(host)->frame != 0;
}

/*
 * Native code below an instruction that expects a Python function is that instruction's own work. But if the
 * native code has entered the interpreter again, the instruction has met something else, and called it.
 */
RUNTIME_INLINE __u8 python_operation(runtime_host *host, __u64 address, bool is_leaf)
{
	__u64 operation = 0;

	host_read(host, &operation, 1, address);
	return is_leaf && python_facts(host)->inline_calls[operation / 64 % 4] >> operation % 64 & 1
		       ? 0
		       : operation;
}

/* Reports the frame that was read last, whose code is in code_block. */
RUNTIME_INLINE bool python_add_frame(runtime_host *host)
{
	struct python_walk *walk = python_state(host);
	__u64 code = python_frame_code(host);
	__u64 bytecode = python_bytecode(host);
	__u64 position = python_position(host, bytecode);
	__u8 operation = 0;

	/* Userspace takes a code's text only with its frame, so this check comes first. */
	if (!python_is_position(host, position))
		return false;
	if (code != walk->code && runtime_must_send_code(host, walk->code_id))
		python_send_code(host);
	if (walk->is_innermost && position)
		operation = python_operation(host, bytecode + position - 2, walk->code == PYTHON_NO_CODE);
	walk->code = code;
	walk->is_innermost = false;

	struct runtime_entry *entry = runtime_next_entry(host, ENTRY_HEAP);

	entry->id = walk->code_id;
	entry->position = position / 2;
	entry->operation = operation;
	return runtime_commit(host);
}

/*
 * Ends a walk that has met something which is no frame. While a call of the interpreter begins, its list
 * leads through whatever an earlier call has left on the stack. So the first group counts only if it reaches
 * its end, and otherwise gets an anchor that no native frame holds. Returns false.
 */
RUNTIME_INLINE bool python_give_up(runtime_host *host)
{
	if (!python_state(host)->has_group && !host->runtime.has_lost_entries)
		runtime_add_marker(host, ENTRY_ANCHOR, 0);
	return false;
}

/* Moves to the caller of the frame that was read last, and ends the group if there is one to end. Returns
 * whether frames are left. */
WALK_FUNCTION(python_leave_frame, host)
{
	const struct python_layout *layout = python_layout(host);
	struct python_walk *walk = python_state(host);
	struct python_chain *chain = python_chain(host);
	__u64 anchor = layout->entry_owner ? chain->frame : chain->stack_addr;

	chain->frame = python_frame_field(host, layout->frame_previous);
	if (layout->entry_owner ? !python_is_entry_frame(host)
				: layout->minor == 11 && chain->frame != walk->outer_frame)
		return chain->frame || python_give_up(host);
	if (layout->minor == 12 && !walk->has_group && chain->frame != walk->outer_frame)
		return python_give_up(host);
	walk->has_group = true;
	if (!(PYTHON_HAS_FRAME_OBJECTS(layout) ? runtime_add_marker(host, ENTRY_LOOP_CALL, 0)
					       : runtime_add_marker(host, ENTRY_ANCHOR, anchor)))
		return false;
	if (layout->thread_c_frame)
		chain->stack_addr = runtime_word(host, chain->stack_addr + layout->c_frame_previous);
	if (python_begin_group(host))
		return true;
	runtime_add_marker(host, ENTRY_END, 0);
	return false;
}

/* Reports one frame. Returns whether to go on. */
WALK_FUNCTION(python_step, host)
{
	if (!python_read_next_frame(host, python_chain(host)->frame))
		return python_give_up(host);
	if (!python_is_entry_frame(host)) {
		__u64 code = python_frame_code(host);

		if ((code != python_state(host)->code && !python_read_code(host, code)) ||
		    !python_add_frame(host))
			return python_give_up(host);
	}
	return python_leave_frame(host);
}

WALK_LOOP(python_steps, python_step, MAX_HEAP_STEPS);

WALK_FUNCTION(python_add_frames, host)
{
	struct python_walk *walk = python_state(host);

	walk->code = PYTHON_NO_CODE;
	walk->frames.current = walk->frames.limit = 0;
	if (python_waits_for_gil(host) && !python_add_gil_wait(host))
		return 0;
	python_find_chains(host);
	walk->chain = 0;
	walk->has_group = false;
	if (walk->chain_count && python_begin_group(host))
		python_steps(host);
	return 0;
}
