/*
 * Finds the thread states whose frames run on the sampled thread. There is one for each interpreter that the
 * thread has entered. A state's thread id only says who made it, so the proof is a place on this thread's
 * stack.
 */
#pragma once

#include "runtimes/python/walk_state.h"

#define PYTHON_MAX_SEARCH_STEPS 4096
#define PYTHON_MAX_STACK (1ULL << 30) /* stack pointers that are further apart are on different stacks */
#define PYTHON_MIN_SCAN (16 << 10)    /* the native walk may have stopped early */
#define PYTHON_MAX_SCAN (256 << 10)

/* Marks a known state that has another thread's id. That thread may share the slot, and must not take it. */
#define PYTHON_LENT 1

RUNTIME_INLINE __u64 *python_known_thread(runtime_host *host)
{
	return &python_state(host)
			->known_threads[runtime_mix(host->runtime.process_key, host->runtime.thread_pointer) %
					PYTHON_KNOWN_THREADS];
}

RUNTIME_INLINE bool python_has_own_id(runtime_host *host, __u64 thread)
{
	return runtime_is_own_thread(host, runtime_word(host, thread + python_layout(host)->thread_id));
}

/* A state with this thread's id gets the benefit of the doubt, where the native walk has left one. */
RUNTIME_INLINE bool python_runs_here(runtime_host *host, __u64 stack_addr)
{
	const struct native_walk *native = &host->runtime.native;
	__u64 walked = native->last_sp - native->leaf_sp;
	__u64 height = stack_addr - native->leaf_sp;

	if (!python_state(host)->search.is_own)
		return height < walked && walked < PYTHON_MAX_STACK;
	/* The thread pointer is above the stack, except in a main thread, whose stack is the highest. */
	return walked >= PYTHON_MAX_STACK ||
	       (height < PYTHON_MAX_STACK && height < host->runtime.thread_pointer - native->leaf_sp);
}

/* Returns whether the search goes on. */
RUNTIME_INLINE bool python_keep_candidate(runtime_host *host)
{
	struct python_walk *walk = python_state(host);
	__u64 count = walk->chain_count;

	OPAQUE(count);
	if (count >= PYTHON_MAX_CHAINS)
		return false;
	walk->chains[count] = walk->search.candidate;
	walk->chain_count = count + 1;
	walk->search.found_thread = walk->search.thread | (walk->search.is_own ? 0 : PYTHON_LENT);
	return walk->search.wants_all;
}

/* From 3.13, the first entry frame is the nearest thing on the C stack. */
WALK_FUNCTION(python_probe_frame, host)
{
	struct python_walk *walk = python_state(host);
	__u64 frame = walk->search.probe;

	walk->search.probe = 0;
	if (!python_read_frame(host, frame))
		return true;
	if (!python_is_entry_frame(host)) {
		walk->search.probe = python_frame_field(host, python_layout(host)->frame_previous);
		return true;
	}
	walk->search.candidate.stack_addr = frame;
	return !python_runs_here(host, frame) || python_keep_candidate(host);
}

RUNTIME_INLINE bool python_block_has(const __u64 *block, __u64 word)
{
	for (int i = 0; i < PYTHON_BLOCK_WORDS; i++)
		if (block[i] == word)
			return true;
	return false;
}

WALK_FUNCTION(python_scan_block, host, word)
{
	return python_block_has(python_state(host)->stack_block, word);
}

/*
 * Until 3.9 no structure is on the C stack. But whoever runs a frame keeps its address, to release it
 * afterwards, so that is on the stack: deeper calls may save it again, which makes the highest copy the one
 * that counts.
 */
WALK_FUNCTION(python_probe_stack, host)
{
	const struct native_walk *native = &host->runtime.native;
	struct python_walk *walk = python_state(host);
	struct python_search *search = &walk->search;
	__u64 block = search->probe;
	__u64 height = block + sizeof(walk->stack_block) - native->leaf_sp;

	if ((height < PYTHON_MIN_SCAN || (block < native->last_sp && height < PYTHON_MAX_SCAN)) &&
	    host_read(host, walk->stack_block, sizeof(walk->stack_block), block)) {
		if (python_scan_block(host, search->candidate.frame))
			search->candidate.stack_addr = block;
		if (!search->saw_thread)
			search->saw_thread = python_scan_block(host, search->thread);
		search->probe += sizeof(walk->stack_block);
		return true;
	}
	search->probe = 0;
	return !search->candidate.stack_addr || !search->saw_thread || python_keep_candidate(host);
}

RUNTIME_INLINE bool python_try_thread(runtime_host *host)
{
	const struct python_layout *layout = python_layout(host);
	struct python_search *search = &python_state(host)->search;

	search->is_own = python_has_own_id(host, search->thread);
	if ((!search->is_own && !search->tries_all) || !python_read_thread(host, search->thread))
		return true;
	if (layout->thread_c_frame)
		return !python_runs_here(host, search->candidate.stack_addr) || python_keep_candidate(host);
	if (layout->entry_owner) {
		search->probe = search->candidate.frame;
		return true;
	}
	/* A scan is slow, so of others' states it is only for the likely ones. A freed frame's address may
	 * linger on the stack, so their own address must be there too. */
	search->saw_thread = search->is_own;
	if (search->is_own || search->thread == search->last_holder ||
	    (search->thread | PYTHON_LENT) == *python_known_thread(host))
		search->probe = host->runtime.native.leaf_sp & -(__u64)(PYTHON_BLOCK_WORDS * 8);
	return true;
}

/* Returns whether to go on. */
WALK_FUNCTION(python_search_step, host)
{
	const struct python_layout *layout = python_layout(host);
	struct python_search *search = &python_state(host)->search;

	if (search->probe)
		return layout->entry_owner ? python_probe_frame(host) : python_probe_stack(host);
	if (search->thread) {
		search->thread = runtime_word(host, search->thread + layout->thread_next);
	} else if (search->interpreter) {
		search->thread = runtime_word(host, search->interpreter + layout->interpreter_threads);
		search->interpreter = runtime_word(host, search->interpreter + layout->interpreter_next);
	} else {
		return false;
	}
	return !search->thread || python_try_thread(host);
}

WALK_LOOP(python_search_steps, python_search_step, PYTHON_MAX_SEARCH_STEPS);

RUNTIME_INLINE void python_search(runtime_host *host, __u64 interpreter, bool tries_all)
{
	struct python_search *search = &python_state(host)->search;

	search->interpreter = interpreter;
	search->thread = 0;
	search->probe = 0;
	search->tries_all = tries_all;
	python_search_steps(host);
}

/* Fills `chains`. */
RUNTIME_INLINE void python_find_chains(runtime_host *host)
{
	const struct python_layout *layout = python_layout(host);
	struct python_walk *walk = python_state(host);
	__u64 interpreter = python_first_interpreter(host);
	__u64 known = *python_known_thread(host);
	bool is_alone = !runtime_word(host, interpreter + layout->interpreter_next);

	walk->chain_count = 0;
	if (is_alone && !(known & PYTHON_LENT) && python_has_own_id(host, known) &&
	    python_read_thread(host, known)) {
		python_keep_candidate(host);
		return;
	}
	/* A scan of the stack is the weakest proof. If it holds for two states, the count of frames tells. */
	walk->search.wants_all = !is_alone | (layout->minor < 10);
	walk->search.last_holder = runtime_word(host, python_facts(host)->runtime_addr + layout->runtime_gil +
							      layout->gil_holder);
	if (is_alone)
		python_search(host, interpreter, false);
	if (!walk->chain_count)
		python_search(host, interpreter, true);
	if (walk->chain_count == 1)
		*python_known_thread(host) = walk->search.found_thread;
}
