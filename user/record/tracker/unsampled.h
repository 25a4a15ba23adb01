/*
 * The CPU time of a target that perf events cannot sample: time in the kernel, where that is not allowed, and
 * threads that run for less than a period. Each window shows it as marked totals.
 */
#pragma once

#include "record/tracker/stacks.h"

struct unsampled_time {
	uint64_t kernel_ns;
	uint64_t other_ns;
};

/* Zero is the start of a recording. All times count from there. */
struct unsampled {
	struct target_reading reading; /* the last */
	uint64_t sampled_ns;           /* up to that reading */
	uint64_t earlier_sampled_ns;   /* in the windows that have ended */
	struct unsampled_time shown;
};

/* Divides the time that the samples do not cover. `system_ns` is 0 if the kernel is sampled. */
struct unsampled_time unsampled_divide(uint64_t cpu_ns, uint64_t system_ns, uint64_t sampled_ns,
				       bool samples_kernel);

/* Call it once the batch's samples and losses are in the window. */
void unsampled_note(struct unsampled *unsampled, const struct plan *plan, const struct batch *batch,
		    const struct window *window);

void unsampled_end_window(struct unsampled *unsampled, const struct plan *plan, struct stacks *stacks);
