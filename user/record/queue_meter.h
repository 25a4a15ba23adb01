/*
 * How long a target's threads have waited for a CPU, by the scheduler's own count. Samples alone cannot tell
 * a thread that waits for a CPU from one that sleeps. A thread's count is read now and then when it is
 * sampled, and is gone when it exits, so the figure is a lower bound.
 */
#pragma once

#include "base/hashmap.h"
#include "capture/batch.h"
#include "record/plan.h"
#include "record/window.h"

struct metered_thread {
	uint32_t tid;
	uint64_t first_ns; /* when it was first read */
	uint64_t read_ns;
	uint64_t queued_ns;
};

/* Zero follows no thread. */
struct queue_meter {
	const struct host *host;
	VEC(struct metered_thread) threads;
	struct hashmap positions; /* from a tid to one more than its place in `threads` */
	bool knew_all_threads;    /* at the start, so that any other has done all its waiting since */
	uint64_t batch_ns;        /* the horizon of the batch before */
	uint64_t swept_ns;
};

/* Follows no thread unless the target is given by pid or tid, and is only sampled. */
void queue_meter_start(struct queue_meter *meter, const struct plan *plan);

/* Adds to the window's stats, and to the spells of its profile. */
void queue_meter_take(struct queue_meter *meter, const struct batch *batch, struct window *window);
void queue_meter_free(struct queue_meter *meter);
