/* What the programs at uprobes, kprobes and tracepoints share with userspace. */
#pragma once

#include <linux/types.h>

enum probe_kind {
	PROBE_NONE,
	PROBE_TRACEPOINT,
	PROBE_KPROBE,
	PROBE_UPROBE,
	PROBE_USDT,
	PROBE_HEAP,
};

/* Which program a uprobe runs. For the entry of an allocator's function, that says what its arguments are. */
enum probe_role {
	ROLE_EVENT, /* a probe of -e; with --heap, a return instruction of an allocator */
	/* an allocator ends by jumping to memset or memcpy, which return their first argument */
	ROLE_LAST_JUMP,
	ROLE_MALLOC,
	ROLE_CALLOC,
	ROLE_MEMALIGN,
	ROLE_POSIX_MEMALIGN,
	ROLE_REALLOC,
	ROLE_REALLOCARRAY,
	ROLE_FREE,
	ROLE_SHUTDOWN, /* the thread is about to free everything, because the program ends */
	ROLE_COUNT,
};

#define MAX_LIVE_BLOCKS 131072
#define MAX_PROBE_PERIOD (1ULL << 31)
#define STEPPED_SITE_BITS 4096

/* A sampled allocation that has not been freed. */
struct live_block {
	__u64 address;
	__u64 pid;
};

struct probe_control {
	__u64 is_on;
	__u64 period; /* in events; with --heap, in bytes */
	__u64 live_blocks;
	__u64 forks; /* that made a new target */

	/* The most allocations that one thread has made since userspace last raised `interval`. */
	__u64 interval;
	__u64 most_allocations;

	/* Whether the kernel must single-step the probed instruction, by the low bits of its address. */
	__u64 stepped_sites[STEPPED_SITE_BITS / 64];
};
