/* What BPF and userspace share about waits, apart from the records in the rings. */
#pragma once

#include "include/records.h"

enum wait_flow {
	WAITS_FLOW,
	WAITS_HELD_FOR_BACKLOG, /* as if the rings were full */
	WAITS_HELD_FOR_GOOD,    /* the same, but the recording has ended, so nothing counts as lost */
};

struct wait_control {
	__u64 flow; /* an enum wait_flow */
	__u64 lost_to_full_ring;
	__u64 lost_to_backlog;
	__u64 lost_ends;         /* they found both the ring and the `wait_ends` queue full */
	struct wait_facts found; /* from the `find_wait` program */
};

/* The end of a wait that userspace knows of, in the `wait_ends` queue. */
struct wait_end {
	struct wait_facts wait;
	__u64 time_ns;
};
