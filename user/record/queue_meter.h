/*
 * How long a target's threads have waited for a CPU, by the scheduler's own count. Samples alone cannot tell
 * a thread that waits for a CPU from one that sleeps. Only some of the threads that exist at the start are
 * followed, so the figure is a lower bound.
 */
#pragma once

#include "record/plan.h"

struct metered_thread {
	uint32_t tid;
	uint64_t queued_ns;
};

struct queue_meter {
	const struct host *host;
	VEC(struct metered_thread) threads;
};

/* Follows no thread unless the target is given by pid or tid, and is only sampled. */
void queue_meter_start(struct queue_meter *meter, const struct plan *plan);

/* The sum since the last call. */
uint64_t queue_meter_advance(struct queue_meter *meter);
void queue_meter_free(struct queue_meter *meter);
