/* Lists the words of an Erlang process's stack that may be return addresses. */
#pragma once

#include "runtimes/beam/ranges.h"

/* Of a larger stack, only the two ends are scanned. */
#define BEAM_INNER_BYTES (96 * 1024)
#define BEAM_OUTER_BYTES (8 * 1024)
#define BEAM_INNER_STEPS 3072
#define BEAM_WORDS_PER_STEP 16
/* x86-64's shared code may push this much beneath a return address, which then need not be aligned. */
#define BEAM_PUSHED_BYTES (BEAM_IS_ARM64 ? 0 : 32)
/* So many candidates are surely beyond the innermost frame, whose stale words may repeat the true one. */
#define BEAM_UNSURE_CANDIDATES 32

RUNTIME_INLINE void beam_add_plain(runtime_host *host, enum beam_code_kind kind, __u32 position)
{
	struct runtime_entry *entry = runtime_next_entry(host, ENTRY_HEAP);

	entry->code_kind = kind;
	entry->position = position;
	runtime_commit(host);
}

/* False, with no entry, if the address is in no module. */
RUNTIME_INLINE bool beam_list_address(runtime_host *host, enum beam_code_kind kind, __u64 addr,
				      __u32 position)
{
	const struct beam_module_place *module = &beam_state(host)->module;

	if (!beam_find_module(host, addr))
		return false;

	struct runtime_entry *entry = runtime_next_entry(host, ENTRY_HEAP);

	entry->id = addr;
	entry->check = module->hash;
	entry->code_kind = kind;
	entry->position = position;
	entry->native_frame = addr - module->start;
	runtime_commit(host);
	return true;
}

/* The same, for callers that have room for one more level of calls. */
WALK_FUNCTION(beam_add_address, host, kind, addr)
{
	return beam_list_address(host, kind, addr, 0);
}

RUNTIME_INLINE bool beam_read_stack_block(runtime_host *host)
{
	struct beam_walk *walk = beam_state(host);
	__u64 size = BEAM_PAGE_BYTES - walk->cursor % BEAM_PAGE_BYTES;

	if (size > sizeof(walk->block))
		size = sizeof(walk->block);
	if (!runtime_read_block(host, walk->block, BEAM_BLOCK_WORDS, size, walk->cursor))
		return false;
	walk->block_start = walk->cursor;
	walk->block_end = walk->cursor + size;
	return true;
}

/*
 * Moves the cursor past the next word that is worth a search, and returns that; or 0 after a few others.
 * Every term has a tag in its low bits, and a return address has none. As in Erlang's own backtraces, a
 * function that calls itself from one place is listed once.
 */
WALK_FUNCTION(beam_next_candidate, host)
{
	struct beam_walk *walk = beam_state(host);

	BEAM_ROLLED
	for (int i = 0; i < BEAM_WORDS_PER_STEP && walk->cursor < walk->block_end; i++) {
		__u64 word = runtime_field(walk->block, BEAM_BLOCK_WORDS,
					   (walk->cursor - walk->block_start) & ~7ULL);

		walk->cursor += sizeof(word);
		if (word != walk->last_word && (!(word & 3) || walk->cursor - walk->top <= BEAM_PUSHED_BYTES))
			return word;
	}
	return 0;
}

WALK_FUNCTION(beam_scan_step, host)
{
	struct beam_walk *walk = beam_state(host);

	if (walk->cursor >= walk->scan_end)
		return false;
	walk->has_failed |= host->runtime.has_lost_entries ||
			    (walk->cursor >= walk->block_end && !beam_read_stack_block(host));
	if (walk->has_failed)
		return false;

	__u64 word = beam_next_candidate(host);
	__u64 position = (walk->cursor - walk->top) / sizeof(word) - 1;

	if (!word)
		return true;
	if (beam_list_address(host, BEAM_RETURN, word - 1, position)) {
		if (++walk->listed > BEAM_UNSURE_CANDIDATES)
			walk->last_word = word;
	} else if (word - beam_facts(host)->normal_exit < BEAM_BUILT_IN_MODULE_REACH) {
		beam_add_plain(host, BEAM_MARK, position);
	}
	walk->has_ended = word == beam_facts(host)->normal_exit;
	return !walk->has_ended;
}

WALK_LOOP(beam_scan_inner, beam_scan_step, BEAM_INNER_STEPS);
WALK_LOOP(beam_scan_outer, beam_scan_step, BEAM_OUTER_BYTES / 8);

/*
 * Lists the process's stack from `top` on. False unless that has reached the outermost return address. While
 * the collector frees a heap, the process may have its new stack and the old heap's end, which need not lie
 * above it. But no stack runs across that end: one that seems to is a freed one, and others' memory follows
 * it.
 */
RUNTIME_INLINE bool beam_scan_stack(runtime_host *host, __u64 process, __u64 top)
{
	struct beam_walk *walk = beam_state(host);
	__u64 bottom = runtime_word(host, process + beam_facts(host)->process_heap_end);

	/* A process that has returned from its first function has no stack left. */
	if (!top || top % 8 || top == bottom)
		return top && top == bottom;
	walk->top = walk->cursor = walk->block_end = top;
	walk->last_word = walk->listed = walk->has_ended = 0;
	walk->scan_end = bottom - top < BEAM_INNER_BYTES ? bottom : top + BEAM_INNER_BYTES;
	beam_scan_inner(host);
	if (!walk->has_ended && bottom > walk->cursor) {
		if (bottom - walk->cursor > BEAM_OUTER_BYTES) {
			beam_add_plain(host, BEAM_UNKNOWN, 0);
			walk->cursor = walk->block_end = bottom - BEAM_OUTER_BYTES;
		}
		walk->scan_end = bottom;
		beam_scan_outer(host);
	}
	return walk->has_ended && !walk->has_failed && !host->runtime.has_lost_entries;
}
