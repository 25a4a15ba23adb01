/* What is known of each target thread's waits, by the kernel's own tid. */
#pragma once

#include "bpf/maps.h"

#define WAIT_SITES 32

struct thread_waits {
	struct wait_facts wait; /* begin_ns is 0 while the thread runs */
	__u64 unclaimed_ns;     /* begin_ns, until a scan or the end of the wait takes it */
	__u64 found_ns;         /* begin_ns of a wait whose start the hooks did not see */
	__u64 run_queue;        /* where it became runnable, and that queue's throttled time by then */
	__u64 throttle_clock;
	__u64 task; /* its address; and when the wait began, its CPU time and its count of switches */
	__u64 cpu_ns;
	__u64 switches;
	__u32 site;
	__u32 skipped_ns; /* the sum of `skipped` */
	struct skipped_waits skipped;
	struct unsent_waits unsent; /* until_ns is 0 if there are none */
	__u32 credit;               /* so many of its next sleeps are captured, whatever the rate */
	__u8 streaks[WAIT_SITES];
};

struct wait_slot {
	__u32 owner;     /* 0 for none */
	__u32 displaced; /* how many threads found it taken, and are in `waiting` */
	struct thread_waits waits;
};

/* Every switch on the host looks here, and an array costs a fraction of what a hash table does. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct wait_slot);
} wait_slots SEC(".maps");

/* Preallocated, since the tracepoints run under the scheduler's locks. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct thread_waits);
} waiting SEC(".maps");

/* NULL for a thread that has never been seen to wait. */
static __always_inline struct thread_waits *find_waits(__u32 kernel_tid)
{
	struct wait_slot *slot = kernel_tid ? element(&wait_slots, kernel_tid % WAIT_SLOTS) : NULL;

	if (!slot)
		return NULL;
	if (slot->owner == kernel_tid)
		return &slot->waits;
	return slot->displaced ? element(&waiting, kernel_tid) : NULL;
}

/* A scan and the thread itself may both be here at once. */
VERIFIED_ALONE int add_waits(__u32 kernel_tid)
{
	struct wait_slot *slot = element(&wait_slots, kernel_tid % WAIT_SLOTS);
	struct thread_waits fresh = { 0 };

	if (!slot)
		return 0;

	__u32 owner = __sync_val_compare_and_swap(&slot->owner, 0, kernel_tid);

	if (owner && owner != kernel_tid && !bpf_map_update_elem(&waiting, &kernel_tid, &fresh, BPF_NOEXIST))
		__sync_fetch_and_add(&slot->displaced, 1);
	return 0;
}

static __always_inline struct thread_waits *waits_of(__u32 kernel_tid)
{
	struct thread_waits *waits = find_waits(kernel_tid);

	if (waits)
		return waits;
	add_waits(kernel_tid);
	waits = find_waits(kernel_tid);
	if (!waits)
		count(COUNT_THREADS_FULL);
	return waits;
}

static __always_inline void forget_waits(__u32 kernel_tid)
{
	struct wait_slot *slot = element(&wait_slots, kernel_tid % WAIT_SLOTS);

	if (!slot)
		return;
	if (slot->owner == kernel_tid) {
		slot->waits = (struct thread_waits){ 0 };
		__sync_val_compare_and_swap(&slot->owner, kernel_tid, 0);
	} else if (!bpf_map_delete_elem(&waiting, &kernel_tid)) {
		__sync_fetch_and_add(&slot->displaced, -1);
	}
}
