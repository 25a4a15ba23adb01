/*
 * The CPU time that the kernel charges a target of pids or tids, for record/tracker/unsampled.h. It goes on
 * when some of the named targets have exited, and misses only the time between the two readings around that.
 */
#pragma once

#include "record/plan.h"

struct target_times {
	int64_t cpu_ns;
	int64_t system_ns;        /* 0 if the kernel is sampled */
	int64_t first_process_ns; /* of the first named target, without its descendants */
	int64_t first_thread_ns;
	size_t readable; /* of the named targets */
};

struct target_meter {
	const struct plan *plan;
	uint32_t first_pid;
	struct target_times last;
	struct target_times used; /* since the start */
};

void target_meter_start(struct target_meter *meter, const struct plan *plan);

/*
 * The time since the start, or NULL if no named target is left. Its task has the pid and the tid that used
 * nearly all of that time, and 0 where there is none. The caller frees it.
 */
struct target_reading *target_meter_read(struct target_meter *meter);
