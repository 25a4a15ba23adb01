/*
 * --rss: follows a sample of physical pages from the page allocator to their release. A page keeps its number
 * through mremap and fork, a huge page says its size, and it makes no difference who asked for the page.
 *
 * Pages are numbered in groups of config.resident_group_bytes, and one page of each group is sampled. Records
 * name the group.
 */
#pragma once

#include "bpf/probes.h"

#define PF_MEMALLOC 0x800
#define GFP_MOVABLE 0x8 /* only the memory of processes and the page cache have it */
/* NUMA balancing copies a small page without these flags. Before Linux 5.13, nothing else marks that copy. */
#define GFP_RECLAIM 0xc00
#define SIGNAL_KILL 9
#define MAX_BLOCK_PAGES 8192
#define LONGEST_MIGRATION_NS 2000000000ULL

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct page {
	int unused;
};

struct signal_struct {
	int group_exit_code;
};

struct task_struct___signal {
	struct signal_struct *signal;
};

#pragma clang attribute pop

/* The pages of one allocation. */
struct page_block {
	__u64 first;
	__u64 count;
};

/* By group: the sampled pages that a target was given, and that have not been freed. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct page_block);
} resident_pages SEC(".maps");

/* By thread: when it began to copy pages elsewhere, for compaction or NUMA balancing. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, __u64);
	__type(value, __u64);
} migrations SEC(".maps");

SEC("raw_tp/mm_migrate_pages_start")
int on_migration(void *context __attribute__((unused)))
{
	__u64 thread = bpf_get_current_pid_tgid(), now_ns = bpf_ktime_get_ns();

	bpf_map_update_elem(&migrations, &thread, &now_ns, BPF_ANY);
	return 0;
}

SEC("raw_tp/mm_migrate_pages")
int on_migrated(void *context __attribute__((unused)))
{
	__u64 thread = bpf_get_current_pid_tgid();

	bpf_map_delete_elem(&migrations, &thread);
	return 0;
}

/* The limit on time is for a thread whose end of the migration was missed. */
static __always_inline bool is_migrating(void)
{
	__u64 thread = bpf_get_current_pid_tgid();
	const __u64 *began_ns = bpf_map_lookup_elem(&migrations, &thread);

	return began_ns && bpf_ktime_get_ns() - *began_ns < LONGEST_MIGRATION_NS;
}

/* The kernel keeps its struct pages in one array. */
static __always_inline __u64 page_number(__u64 page_address)
{
	return page_address / bpf_core_type_size(struct page);
}

/* The group of the first sampled page from `page` on. */
static __always_inline __u64 next_group(__u64 page)
{
	__u64 group = page >> config.resident_group_bits;
	__u64 mixed = group * 0x9e3779b97f4a7c15;
	__u64 mask = (1ULL << config.resident_group_bits) - 1;

	mixed = (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9;
	return group + ((page & mask) > (mixed >> 32 & mask));
}

/* If the ring is full the page stays in the table, so that its next use sends the record. */
static __always_inline void release_group(__u64 group, __u32 cause)
{
	if (bpf_map_lookup_elem(&resident_pages, &group) && emit_free(0, group, cause))
		bpf_map_delete_elem(&resident_pages, &group);
}

VERIFIED_ALONE int release_some_groups(__u64 group, __u64 end, __u32 cause)
{
	_Pragma("nounroll")
	for (int i = 0; i < STEPS_PER_ROUND && group + i < end; i++)
		release_group(group + i, cause);
	return group + STEPS_PER_ROUND < end;
}

VERIFIED_ALONE int release_groups(__u64 group, __u64 end, __u32 cause)
{
	_Pragma("nounroll")
	for (__u64 i = 0; i < MAX_BLOCK_PAGES && release_some_groups(group + i, end, cause);
	     i += STEPS_PER_ROUND)
		continue;
	return 0;
}

/* Returns how many it added. */
VERIFIED_ALONE __u64 add_some_groups(__u64 group, __u64 end, __u64 first, __u64 count)
{
	struct page_block block = { first, count };
	__u64 key = group;

	_Pragma("nounroll")
	for (int i = 0;
	     i < STEPS_PER_ROUND && key < end && !bpf_map_update_elem(&resident_pages, &key, &block, BPF_ANY);
	     i++)
		key++;
	return key - group;
}

/* Returns the group after the last that it added. */
VERIFIED_ALONE __u64 add_groups(__u64 group, __u64 end, __u64 first, __u64 count)
{
	__u64 added = STEPS_PER_ROUND;

	_Pragma("nounroll")
	for (int i = 0; i < MAX_BLOCK_PAGES / STEPS_PER_ROUND && added == STEPS_PER_ROUND; i++) {
		added = add_some_groups(group, end, first, count);
		group += added;
	}
	return group;
}

static __always_inline bool is_named(const struct task_struct *task, const char prefix[8])
{
	char name[TASK_NAME_SIZE] __attribute__((aligned(8)));

	copy_name(name, task);
	return *(const __u64 *)name == *(const __u64 *)prefix;
}

static __always_inline enum free_cause cause_of_free(void)
{
	const struct task_struct *task = current_task();
	__u32 flags = TASK_READ(task, flags);

	if (is_migrating())
		return FREE_MOVED;
	if (flags & PF_KTHREAD)
		return is_named(task, "khugepag") || is_named(task, "kcompact") ? FREE_MOVED
		       : is_named(task, "oom_reap")                             ? FREE_AT_KILL
										: FREE_ORDINARY;
	if (flags & PF_EXITING)
		return (BPF_CORE_READ((const struct task_struct___signal *)task, signal, group_exit_code) &
			0x7f) == SIGNAL_KILL
			       ? FREE_AT_KILL
			       : FREE_AT_EXIT;
	/* If ebprof is reading a process's memory at its exit, the kernel leaves the freeing to ebprof. */
	return visible_pid(task) == config.own_pid ? FREE_AT_EXIT : FREE_ORDINARY;
}

SEC("raw_tp/mm_page_free")
int on_page_free(const __u64 *arguments)
{
	__u64 page = page_number(arguments[0]);
	__u64 group = next_group(page), end = next_group(page + (1ULL << (__u8)arguments[1]));

	if (group != end)
		release_groups(group, end, cause_of_free());
	return 0;
}

/* The allocator cannot tell the page cache from the memory of processes. This comes just afterwards. */
SEC("raw_tp/mm_filemap_add_to_page_cache")
int on_page_cached(const __u64 *arguments)
{
	__u64 page = page_number(arguments[0]), group = next_group(page);
	const struct page_block *block = bpf_map_lookup_elem(&resident_pages, &group);

	if (block && block->first == page)
		release_groups(group, next_group(page + block->count), FREE_PAGE_CACHE);
	return 0;
}

static __always_inline bool is_for_target(__u32 order, __u32 gfp)
{
	const struct task_struct *task = current_task();
	const struct bpf_control *shared = element(&control, 0);

	return (gfp & GFP_MOVABLE) && (order || (gfp & GFP_RECLAIM)) &&
	       !(TASK_READ(task, flags) & (PF_KTHREAD | PF_MEMALLOC)) && is_target(task) &&
	       visible_pid(task) != config.own_pid && shared && is_wanted_cpu(shared) && !is_migrating();
}

REPLACEABLE_PROGRAM(take_page_now);

SEC("raw_tp/mm_page_alloc")
int on_page_alloc(__u64 *arguments)
{
	__u64 page = page_number(arguments[0]), pages = 1ULL << (__u8)arguments[1];
	__u64 group = next_group(page), end = next_group(page + pages);

	if (group == end || !arguments[0])
		return 0;
	/* The kernel skips a program that is already running on the CPU, so a free may have been missed. */
	release_groups(group, end, FREE_ORDINARY);
	if (!is_for_target(arguments[1], arguments[2]))
		return 0;

	__u64 added_end = add_groups(group, end, page, pages);

	if (added_end == end) {
		bpf_tail_call(arguments, &take_page_now, 0);
	} else {
		release_groups(group, added_end, FREE_ORDINARY);
		count(COUNT_MISSED_AT_PROBE);
	}
	return 0;
}

SEC("raw_tp/mm_page_alloc")
int take_page(__u64 *arguments)
{
	struct task_struct *task = current_task();
	struct scratch *scratch = claim_scratch();
	__u64 page = page_number(arguments[0]), group = next_group(page);
	__u64 groups = next_group(page + (1ULL << (__u8)arguments[1])) - group;

	if (!scratch)
		return 0;
	describe_task(scratch, task, RECORD_ALLOCATION, bpf_ktime_get_ns());
	scratch->record.allocation = (struct allocation_facts){ .address = group,
								.size = groups * config.resident_group_bytes,
								.mean_bytes = config.resident_group_bytes };
	scratch->is_in_user_mode = false;
	finish_probe_record(arguments, scratch, task);
	return 0;
}
