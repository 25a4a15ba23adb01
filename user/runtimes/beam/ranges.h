/* From an address to its module, through the emulator's sorted table of the modules' ranges. */
#pragma once

#include "runtimes/beam/facts.h"
#include "runtimes/walk.h"

#ifdef __bpf__
#define BEAM_ROLLED _Pragma("nounroll")
#else
#define BEAM_ROLLED
#endif

RUNTIME_INLINE const struct beam_facts *beam_facts(const runtime_host *host)
{
	return RUNTIME_FACTS(host, struct beam_facts);
}

RUNTIME_INLINE struct beam_walk *beam_state(runtime_host *host)
{
	return RUNTIME_STATE(host, struct beam_walk);
}

RUNTIME_INLINE __u64 beam_sample_key(const runtime_host *host)
{
	return runtime_mix(runtime_mix(host->runtime.process_key, host->runtime.time_ns),
			   host->runtime.thread_pointer);
}

/* Reads where the active table is. Call it before any search. */
RUNTIME_INLINE bool beam_open_ranges(runtime_host *host)
{
	struct beam_walk *walk = beam_state(host);
	__u32 index = runtime_word(host, beam_facts(host)->code_index_addr);

	walk->stamp = beam_sample_key(host);
	walk->has_failed = false;
	return index < BEAM_CODE_INDEXES &&
	       host_read(host, walk->ranges, sizeof(walk->ranges),
			 beam_facts(host)->ranges_addr + (__u64)index * BEAM_RANGES_SIZE) &&
	       walk->ranges[1] <= BEAM_MAX_MODULES;
}

/* One step of a binary search. True if the range `index` holds the address. */
WALK_FUNCTION(beam_try_range, host, index, addr)
{
	struct beam_walk *walk = beam_state(host);

	if (!host_read(host, walk->range, sizeof(walk->range),
		       walk->ranges[0] + index * sizeof(walk->range))) {
		walk->has_failed = true;
		walk->high = 0;
	} else if (addr < walk->range[0]) {
		walk->high = index;
	} else if (addr >= walk->range[1]) {
		walk->low = index + 1;
	} else {
		return true;
	}
	return false;
}

/* Sets walk->range. */
RUNTIME_INLINE bool beam_find_range(runtime_host *host, __u64 addr)
{
	struct beam_walk *walk = beam_state(host);
	__u32 *hint = &walk->hints[addr / BEAM_PAGE_BYTES % BEAM_RANGE_HINTS];

	walk->low = 0;
	walk->high = walk->ranges[1];
	if (*hint < walk->high && beam_try_range(host, *hint, addr))
		return true;
	BEAM_ROLLED
	for (int step = 0; step <= __builtin_ctz(BEAM_MAX_MODULES) && walk->low < walk->high; step++) {
		*hint = (walk->low + walk->high) / 2;
		if (beam_try_range(host, *hint, addr))
			return true;
	}
	return false;
}

RUNTIME_INLINE __u64 beam_mix_words(__u64 hash, const __u64 *words, int count)
{
	for (int i = 0; i < count; i++)
		hash = runtime_mix(hash, words[i]);
	return hash;
}

/*
 * A purged module's address soon serves another. The MD5 sum covers a module's code and names, but not its
 * lines. So the last lines count too, which any added or removed line moves.
 */
WALK_FUNCTION(beam_hash_module, host, start)
{
	enum {
		LINE_WORDS = 16
	};
	__u64 *words = beam_state(host)->words;

	if (!host_read(host, words, BEAM_MAX_HEADER_WORDS * sizeof(*words), start))
		return 0;

	__u64 function_count = words[0];
	__u64 lines = words[BEAM_HEADER_LINE_TABLE / 8];

	if (!host_read(host, words, BEAM_MD5_SIZE,
		       runtime_field(words, BEAM_MAX_HEADER_WORDS, beam_facts(host)->header_md5)))
		return 0;

	__u64 hash = beam_mix_words(lines, words, BEAM_HEADER_LINE_TABLE / 8);

	if (lines) {
		/* The table has its functions, its addresses, its files, and last a location for each
		 * address. */
		if (!host_read(host, words, BEAM_LINE_TABLE_FUNCTIONS, lines))
			return 0;

		__u64 count = (words[0] - lines - BEAM_LINE_TABLE_FUNCTIONS) / 8 - (function_count + 1);
		__u64 end = words[2] + count * (__u32)words[1];

		if (!host_read(host, words, LINE_WORDS * sizeof(*words), end - LINE_WORDS * sizeof(*words)))
			return 0;
		hash = beam_mix_words(hash, words, LINE_WORDS);
	}
	return hash >> 32 | 1;
}

/* Sets walk->module. False if the address is in no module. */
RUNTIME_INLINE bool beam_find_module(runtime_host *host, __u64 addr)
{
	struct beam_walk *walk = beam_state(host);

	if (walk->module.stamp == (__u32)walk->stamp && addr >= walk->module.start && addr < walk->module.end)
		return true;
	if (!beam_find_range(host, addr))
		return false;

	struct beam_module_place *recent = &walk->recent[walk->range[0] / 64 % BEAM_RECENT_MODULES];

	if (recent->stamp != (__u32)walk->stamp || recent->start != walk->range[0]) {
		recent->start = walk->range[0];
		recent->end = walk->range[1];
		recent->hash = beam_hash_module(host, recent->start);
		recent->stamp = walk->stamp;
		runtime_report_code(host,
				    runtime_mix(host->runtime.process_key ^ recent->start, recent->hash));
	}
	walk->module = *recent;
	return true;
}
