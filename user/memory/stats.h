/* What a memory limit cost a window or a recording, and the words for it. */
#pragma once

#include "base/buffer.h"
#include "memory/budget.h"

#define MEMORY_LIMIT_FIX "raise --max-memory or the cgroup's memory limit, or record shorter windows"

struct memory_stats {
	uint64_t limit_bytes;      /* the lowest that held; 0 for none */
	uint32_t shed;             /* bit N: some of enum memory_use N was given up */
	uint64_t truncated_stacks; /* samples whose innermost frames were not kept */
};

void memory_stats_add(struct memory_stats *sum, const struct memory_stats *window);

/* Its name in --stats. */
const char *memory_use_key(enum memory_use use);

/* Whether the profile lacks something. Freeing old symbols and refusing tables cost only CPU time. */
bool memory_stats_lost_detail(const struct memory_stats *stats);

/* Appends "to stay within 64 MB of memory, ebprof ...". For stats that have some `shed`. */
void memory_stats_describe(const struct memory_stats *stats, struct buffer *text);
