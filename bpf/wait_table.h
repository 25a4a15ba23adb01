/* What is known of each target thread's waits, by the kernel's own tid. */
#pragma once

#include "bpf/maps.h"

#define WAIT_SITES 32

struct thread_waits {
	struct wait_facts wait; /* begin_ns is 0 while the thread runs */
	__u64 claims;           /* see bpf/wait_claims.h */
	__u64 found_ns;         /* begin_ns of a wait whose start the hooks did not see */
	__u64 run_queue;        /* where it became runnable, and that queue's throttled time by then */
	__u64 throttle_clock;
	__u64 task; /* its address; and when the wait began, its CPU time and its count of switches */
	__u64 cpu_ns;
	__u64 switches;
	__u32 site;
	__u32 skipped_ns; /* the sum of `skipped` */
	struct skipped_waits skipped;
	struct unsent_waits unsent;
	__u32 credit; /* so many of its next sleeps are captured, whatever the rate */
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

/* By slot, the tid that got it. Adding a key is the only test-and-set that BPF has on Linux 5.10. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} wait_owners SEC(".maps");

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
	__u32 index = kernel_tid % WAIT_SLOTS;
	struct wait_slot *slot = element(&wait_slots, index);
	struct thread_waits fresh = { 0 };

	if (!slot)
		return 0;
	bpf_map_update_elem(&wait_owners, &index, &kernel_tid, BPF_NOEXIST);

	const __u32 *owner = bpf_map_lookup_elem(&wait_owners, &index);

	if (owner && *owner == kernel_tid)
		slot->owner = kernel_tid;
	else if (!bpf_map_update_elem(&waiting, &kernel_tid, &fresh, BPF_NOEXIST))
		atomic_add_32(&slot->displaced, 1);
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
	__u32 index = kernel_tid % WAIT_SLOTS;
	struct wait_slot *slot = element(&wait_slots, index);

	if (!slot)
		return;
	if (slot->owner == kernel_tid) {
		slot->waits = (struct thread_waits){ 0 };
		slot->owner = 0;
		bpf_map_delete_elem(&wait_owners, &index);
	} else if (!bpf_map_delete_elem(&waiting, &kernel_tid)) {
		atomic_add_32(&slot->displaced, -1);
	}
}
