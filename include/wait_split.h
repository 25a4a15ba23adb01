/* How one wait divides into states. BPF sums by it, and userspace makes samples by it. */
#pragma once

#include "include/records.h"

/*
 * A thread is asleep from the wait's beginning, then runnable from one moment, then throttled from another.
 */
struct wait_split {
	__u64 runnable_ns;
	__u64 throttled_ns;
};

/* Both moments lie, in order, between the beginning and `until_ns`, which must not be before it. */
static inline __attribute__((always_inline)) struct wait_split wait_split(const struct wait_facts *wait,
									  __u64 until_ns)
{
	struct wait_split split = { wait->begin_ns, until_ns };
	__u8 state = wait->state;

	if (state < WAIT_RUNNABLE) {
		if (!wait->woken_ns || wait->woken_ns >= until_ns)
			return (struct wait_split){ until_ns, until_ns };
		if (wait->woken_ns > wait->begin_ns)
			split.runnable_ns = wait->woken_ns;
		state = wait->woken_state;
	}
	/* Its quota may have run out while it stood in the queue. */
	if (state == WAIT_THROTTLED || wait->throttled_ns >= until_ns - split.runnable_ns)
		split.throttled_ns = split.runnable_ns;
	else
		split.throttled_ns -= wait->throttled_ns;
	return split;
}
