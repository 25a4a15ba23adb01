/* What userspace tells BPF, and the counters that BPF keeps. */
#pragma once

#include <linux/types.h>

#include "include/probes.h"

#define MAX_TARGET_CGROUPS 16
#define MAX_SYMBOL_SIZE 256
#define MAX_PID (4 * 1024 * 1024)
#define MAX_CPU_COUNT 8192
#define SMALLEST_PAGE 4096
#define KERNEL_READ_BYTES 256
#define WAIT_SLOTS 8192
#define MAX_CLAIMED_SLOTS 16

enum filter_kind {
	FILTER_NONE,
	FILTER_PIDS,
	FILTER_TIDS,
	FILTER_CGROUPS,
};

/*
 * The set of target pids or tids has two bits for each id, one for userspace to set and one for BPF. With one
 * bit both would need an atomic OR, which BPF lacks before Linux 5.12.
 */
#define TARGET_NAMED 1ULL
#define TARGET_INHERITED 2ULL
#define IDS_PER_TARGET_WORD 32

static inline __attribute__((always_inline)) __u32 target_shift(__u32 id)
{
	return id % IDS_PER_TARGET_WORD * 2;
}

/* Fixed before the load, so that the verifier removes what a run does not use. */
struct bpf_config {
	__u64 cgroup_ids[MAX_TARGET_CGROUPS];
	__u64 hash_seed; /* random, so that no target can aim at the entries of another in a cache */
	__u32 cgroup_count;
	__u32 cgroup_hierarchy;   /* of those ids; 0 for v2 */
	__u32 named_v1_hierarchy; /* the one whose ids samples carry; 0 for none */
	__u32 command_pid;        /* counts as a target only from its exec on */
	__u32 own_pid;
	__u32 ring_cpu_bits; /* 2 to this power of CPUs share a ring */
	__u32 ring_bytes;
	__u32 slots_per_cpu;
	__u32 claimed_slots;        /* the last so many of them are for claim_scratch() */
	__u32 resident_group_bytes; /* --rss samples one page in so many bytes; or 0 */
	__u8 resident_group_bits;
	__u8 filter;
	__u8 in_pid_namespace;
	__u8 follow_children;
	__u8 keep_idle;
	__u8 kernel_stacks;
	__u8 user_stacks;
	__u8 frame_pointers_only;
	__u8 wakers;
	__u8 has_task_helpers;  /* bpf_get_current_task_btf and bpf_task_pt_regs */
	__u8 reads_page_tables; /* where a read of user memory has failed */
	__u8 address_bits;      /* of a user address */
	__u8 probe;             /* enum probe_kind */
};

/* How this kernel's page tables are read; see include/page_tables.h. */
struct page_table_layout {
	__u64 direct_map;    /* a page's address in the kernel, minus its physical address */
	__u64 physical_end;  /* of all memory */
	__u64 physical_mask; /* the bits of an entry that hold a physical address */
	__u64 table_mask;    /* these bits of a valid entry have table_value if it points to a table */
	__u64 table_value;
	/* The next three are about entries that are not valid. */
	__u64 inaccessible_bit; /* the page is in memory all the same */
	__u64 inverted_bits;    /* of such a page's address */
	__u64 not_swap_bits;    /* the top of the swap type: migration and markers use the highest types */
	__u8 page_shift;
	__u8 address_bits;
	__u8 levels; /* 0 if the layout is unknown */
};

struct page_lookup {
	__u64 kernel_addr; /* of the same byte */
	/* The last entry that was read. The page is the process's only for as long as this is unchanged. */
	__u64 entry_addr;
	__u64 entry;
};

/* Changes during the run. */
struct bpf_control {
	/* The profiler's; filled, like the next two, by the `read_pid_namespace` program. */
	__u64 pid_namespace;
	__u32 pid_level;
	__u32 own_exec_id;
	__u32 registers_offset; /* in a kernel stack; from the `find_user_registers` program */
	__u32 wake_on_copy;     /* set by the drain before a long sleep, cleared by the copy that wakes it */
	char symbol[MAX_SYMBOL_SIZE];    /* from the `describe_address` program */
	__u32 scan_wanted;               /* some wait has gone uncaptured since the last scan */
	__u64 own_page_table;            /* the profiler's mm->pgd, from `read_pid_namespace` too */
	__u64 pagefault_disabled_offset; /* in a task; from the same program */
	struct page_table_layout page_tables;
	__u8 kernel_bytes[KERNEL_READ_BYTES]; /* from the `read_kernel_memory` program */
	__u64 cpus[MAX_CPU_COUNT / 64];       /* whose waits and probes are wanted */
	struct probe_control probes;
};

enum counter {
	COUNT_RING_FULL,
	COUNT_THREADS_FULL,
	COUNT_MISSED_AT_PROBE, /* no scratch slot was free, or an allocation could not be followed */
	COUNT_EMULATED_HITS,   /* these four are for the cost of --heap */
	COUNT_STEPPED_HITS,
	COUNT_ALLOCATIONS,
	COUNT_ALLOCATION_STACKS,
	COUNTER_COUNT,
};

/* One per CPU, a cache line each. */
struct bpf_counters {
	__u64 count[8];
};

_Static_assert(COUNTER_COUNT <= 8, "the counters must fit their line");

/*
 * Table space is one linear range of bytes, backed by chunks as it grows. It holds unwind tables and mapping
 * lists. No read of it is larger than TABLE_UNIT or straddles a multiple of that. Offset 0 means none.
 */
#define CHUNK_BITS 21
#define CHUNK_SIZE (1U << CHUNK_BITS)
#define CHUNK_VALUE_SIZE (CHUNK_SIZE + TABLE_UNIT) /* the verifier does not know that nothing straddles */
#define MAX_CHUNKS 1024
#define TABLE_UNIT 32

#define LIST_SEARCH_STEPS 12
#define MAX_LIST_MAPPINGS (1U << LIST_SEARCH_STEPS)

/* Followed by `count` entries, by address. */
struct mapping_list_header {
	__u32 version; /* 0 once retired: a forked child may still refer to it */
	__u32 count;
	__u64 runtime_count; /* so many struct runtime_description follow the entries */
	__u64 unused[2];
};

enum listed_code {
	LISTED_TABLE,
	LISTED_JIT,     /* walked by frame pointer */
	LISTED_RUNTIME, /* a runtime finds the rules: `table` is the index of its description */
	LISTED_OPAQUE,  /* userspace could do no better, so a copy is of no use */
};

struct mapping_list_entry {
	__u64 start;
	__u64 end;
	__u64 bias; /* runtime address minus ELF address */
	__u32 table;
	__u32 code;
};

_Static_assert(sizeof(struct mapping_list_header) == TABLE_UNIT, "a unit of table space");
_Static_assert(sizeof(struct mapping_list_entry) == TABLE_UNIT, "a unit of table space");

/* By pid. It holds only while the start time and the exec id are the task's. */
struct process_binding {
	__u64 start_ns;
	__u64 list_time_ns;
	__u32 exec_id;
	__u32 list;
	__u32 list_version;
	__u32 unused;
};
