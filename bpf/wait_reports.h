/*
 * Telling userspace of waits, so that a full ring costs stacks and never time. Wakers are the first to be
 * left out. The end of a wait that userspace knows of goes to a queue that has room for every thread. The
 * time of any other wait stays in its thread's entry, until a scan collects it.
 */
#pragma once

#include "bpf/emit.h"
#include "bpf/wait_table.h"
#include "include/wait_control.h"
#include "include/wait_split.h"

/* How many eighths of a ring may be in use when a record is sent. The last is kept for CPU samples. */
enum ring_limit {
	HALF_OF_RING = 4, /* above this, no attachments are sent */
	MOST_OF_RING = 7,
	ALL_OF_RING = 8,
};

SHARED_ARRAY(wait_control, struct wait_control, 1);

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, 1);
	__type(value, struct wait_end);
} wait_ends SEC(".maps");

static __always_inline void want_scan(void)
{
	struct bpf_control *shared = element(&control, 0);

	if (shared && !shared->scan_wanted)
		shared->scan_wanted = 1;
}

static __always_inline bool has_room(enum ring_limit limit)
{
	const struct wait_control *shared = element(&wait_control, 0);
	void *ring = own_ring();

	return shared && ring && shared->flow == WAITS_FLOW &&
	       bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) <= config.ring_bytes / ALL_OF_RING * (__u64)limit;
}

/* Where to put a record together; NULL if it could not be sent. */
static __always_inline struct scratch *scratch_if_room(enum ring_limit limit)
{
	return has_room(limit) ? own_scratch(PROGRAM_SCHEDULER) : NULL;
}

static __always_inline void count_lost_record(void)
{
	struct wait_control *shared = element(&wait_control, 0);

	if (shared && shared->flow == WAITS_FLOW)
		atomic_add(&shared->lost_to_full_ring, 1);
	else if (shared && shared->flow == WAITS_HELD_FOR_BACKLOG)
		atomic_add(&shared->lost_to_backlog, 1);
}

/* A record without a stack. */
static __always_inline bool send_wait(const struct thread_waits *waits, const struct task_struct *task,
				      enum record_type type, enum ring_limit limit, __u64 now_ns)
{
	struct scratch *scratch = scratch_if_room(limit);

	if (!scratch)
		return false;
	describe_task(scratch, task, type, now_ns);
	scratch->record.wait = waits->wait;
	return emit_record(scratch);
}

/*
 * A thread adds to its unsent sums, and a scan subtracts what it takes, so neither needs a lock. A sum is
 * signed, because a scan may subtract just after the thread has exited and its entry was cleared.
 */
#define MAX_UNSENT_US 0x7fffffff

static __always_inline __u32 unsent_us(const struct thread_waits *waits, int state_index)
{
	__s32 us = *(const volatile __u32 *)&waits->unsent.us[state_index];

	return us > 0 ? us : 0;
}

static __always_inline bool has_unsent(const struct thread_waits *waits)
{
	return waits->unsent.until_ns &&
	       (unsent_us(waits, 0) | unsent_us(waits, 1) | unsent_us(waits, 2) | unsent_us(waits, 3));
}

/* Keeps time that could not be sent: `ns` by state, which ended just now. */
static __always_inline void hold_time(struct thread_waits *waits, const __u64 ns[WAIT_STATES], __u64 now_ns)
{
	if (!has_unsent(waits))
		waits->unsent.since_ns = now_ns - ns[0] - ns[1] - ns[2] - ns[3];
	waits->unsent.until_ns = now_ns;
	for (int i = 0; i < WAIT_STATES; i++) {
		__u64 us = (ns[i] + 500) / 1000;
		__u64 room = MAX_UNSENT_US - unsent_us(waits, i);

		if (us)
			atomic_add_32(&waits->unsent.us[i], us < room ? us : room);
	}
	count_lost_record();
	want_scan();
}

static __always_inline void time_by_state(const struct wait_facts *wait, __u64 now_ns, __u64 ns[WAIT_STATES])
{
	struct wait_split split = wait_split(wait, now_ns);
	__u64 asleep_ns = split.runnable_ns - wait->begin_ns;

	ns[0] = wait->state == WAIT_IO ? 0 : asleep_ns;
	ns[WAIT_IO - WAIT_SLEEPING] = asleep_ns - ns[0];
	ns[WAIT_RUNNABLE - WAIT_SLEEPING] = split.throttled_ns - split.runnable_ns;
	ns[WAIT_THROTTLED - WAIT_SLEEPING] = now_ns - split.throttled_ns;
}

static __always_inline void report_end(struct thread_waits *waits, const struct task_struct *task,
				       bool is_known, __u64 now_ns)
{
	if (send_wait(waits, task, RECORD_WAIT_END, is_known ? HALF_OF_RING : MOST_OF_RING, now_ns))
		return;
	if (!is_known) {
		__u64 ns[WAIT_STATES];

		time_by_state(&waits->wait, now_ns, ns);
		hold_time(waits, ns, now_ns);
		return;
	}

	struct wait_end end = { waits->wait, now_ns };
	struct wait_control *shared = element(&wait_control, 0);

	if (shared && bpf_map_push_elem(&wait_ends, &end, BPF_ANY)) {
		atomic_add(&shared->lost_ends, 1);
		count_lost_record();
	}
}

static __always_inline void report_skipped(struct thread_waits *waits, const struct task_struct *task,
					   __u64 now_ns)
{
	struct scratch *scratch = scratch_if_room(MOST_OF_RING);

	if (scratch) {
		describe_task(scratch, task, RECORD_WAITS_SKIPPED, now_ns);
		scratch->record.skipped = waits->skipped;
	}
	if (!scratch || !emit_record(scratch)) {
		__u64 ns[WAIT_STATES];

		for (int i = 0; i < WAIT_STATES; i++)
			ns[i] = (__u64)waits->skipped.ns[0][i] + waits->skipped.ns[1][i];
		hold_time(waits, ns, now_ns);
	}
	waits->skipped = (struct skipped_waits){ 0 };
	waits->skipped_ns = 0;
}

/* Moves the thread's unsent time into a record, and into `taken`. False if it has none. */
static __always_inline bool take_unsent(struct scratch *scratch, struct thread_waits *waits,
					const struct task_struct *task)
{
	struct unsent_waits *taken = &scratch->taken;

	if (!has_unsent(waits))
		return false;
	for (int i = 0; i < WAIT_STATES; i++)
		taken->us[i] = unsent_us(waits, i);
	taken->since_ns = *(volatile __u64 *)&waits->unsent.since_ns;
	taken->until_ns = *(volatile __u64 *)&waits->unsent.until_ns;
	for (int i = 0; i < WAIT_STATES; i++)
		atomic_add_32(&waits->unsent.us[i], -taken->us[i]);
	describe_task(scratch, task, RECORD_WAITS_UNSENT, taken->until_ns);
	scratch->record.unsent = *taken;
	return true;
}

static __always_inline void put_back_unsent(struct thread_waits *waits, const struct unsent_waits *taken)
{
	for (int i = 0; i < WAIT_STATES; i++)
		atomic_add_32(&waits->unsent.us[i], taken->us[i]);
	waits->unsent.since_ns = taken->since_ns;
}
