/*
 * Says whether the sampled thread waits for the GIL, and who holds it. A stripped build has no name for the
 * function that waits, but the futex that the thread sleeps on lies inside the GIL.
 */
#pragma once

#include "runtimes/python/walk_code.h"

#define PYTHON_MAX_GILS 256

RUNTIME_INLINE bool python_waits_on_futex(const runtime_host *host)
{
	enum {
		COMMAND_MASK = 0x7f,
		WAIT = 0,
		WAIT_BITSET = 9
	};
	const __u64 *arguments = host->runtime.native.system_call_arguments;

	return arguments[0] &&
	       ((arguments[1] & COMMAND_MASK) == WAIT || (arguments[1] & COMMAND_MASK) == WAIT_BITSET);
}

/* Looks at the GIL of one more interpreter, and leaves it in walk->gil if it is the one. */
WALK_FUNCTION(python_seek_gil, host)
{
	const struct python_layout *layout = python_layout(host);
	struct python_walk *walk = python_state(host);
	__u64 interpreter = walk->search.interpreter;
	__u64 gil = layout->runtime_gil ? python_facts(host)->runtime_addr + layout->runtime_gil
					: runtime_word(host, interpreter + layout->interpreter_gil);

	if (gil && host->runtime.native.system_call_arguments[0] - gil < layout->gil_size) {
		walk->gil = gil;
		return false;
	}
	walk->search.interpreter = runtime_word(host, interpreter + layout->interpreter_next);
	return walk->search.interpreter != 0;
}

WALK_LOOP(python_seek_gils, python_seek_gil, PYTHON_MAX_GILS);

RUNTIME_INLINE bool python_add_label(runtime_host *host, enum python_code_kind kind, __u64 id)
{
	struct runtime_entry *entry = runtime_next_entry(host, ENTRY_HEAP);

	entry->code_kind = kind;
	entry->id = id;
	return runtime_commit(host);
}

/* The holder may be running on another CPU, so its frame can be gone by the time it is read. */
WALK_FUNCTION(python_read_holder_code, host, thread)
{
	return python_read_thread(host, thread) &&
	       python_read_frame(host, python_state(host)->search.candidate.frame) &&
	       !python_is_entry_frame(host) && python_read_code(host, python_frame_code(host)) &&
	       python_is_position(host, python_position(host, python_bytecode(host)));
}

RUNTIME_INLINE bool python_add_holder(runtime_host *host, __u64 thread)
{
	const struct python_layout *layout = python_layout(host);
	struct python_code *code = python_attachment(host);
	bool has_code = python_read_holder_code(host, thread);
	__u64 pthread = runtime_word(host, thread + layout->thread_id);
	/* A new thread may get an old one's pthread_t, but not its serial number. */
	__u64 id = runtime_mix(
		runtime_mix(has_code ? python_state(host)->code_id : host->runtime.process_key, pthread),
		runtime_word(host, thread + layout->thread_serial));

	if (runtime_must_send_code(host, id) && (!has_code || python_read_names(host))) {
		code->holder = pthread;
		code->lines_size = 0;
		runtime_send_code(host, id, __builtin_offsetof(struct python_code, lines));
	}
	return (!has_code || python_add_label(host, PYTHON_GIL_HOLDER_FUNCTION, id)) &&
	       python_add_label(host, PYTHON_GIL_HOLDER, id);
}

/* The labels are a group that runs in the innermost native frame. False if entries were lost. */
WALK_FUNCTION(python_add_gil_wait, host)
{
	const struct python_layout *layout = python_layout(host);
	__u64 gil = python_state(host)->gil;
	__u64 holder = runtime_word(host, gil + layout->gil_holder);
	__u64 pthread = runtime_word(host, holder + layout->thread_id);

	/* A thread that has been made to give the GIL up is its last holder, and waits until another takes
	 * it. */
	if ((__u32)runtime_word(host, gil + layout->gil_locked) == 1 && pthread &&
	    !runtime_is_own_thread(host, pthread) && !python_add_holder(host, holder))
		return false;
	return python_add_label(host, PYTHON_GIL_WAIT, 0) &&
	       runtime_add_marker(host, ENTRY_ANCHOR, host->runtime.native.leaf_sp);
}

RUNTIME_INLINE bool python_waits_for_gil(runtime_host *host)
{
	struct python_walk *walk = python_state(host);

	if (!python_waits_on_futex(host))
		return false;
	walk->gil = 0;
	walk->search.interpreter = python_first_interpreter(host);
	python_seek_gils(host);
	return walk->gil != 0;
}
