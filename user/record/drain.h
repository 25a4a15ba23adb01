/*
 * The drain thread: it empties the rings, and decides when windows and the recording end. It opens no file
 * of a target, so a slow file cannot make it lose samples.
 */
#pragma once

#include "base/queue.h"
#include "base/worker.h"
#include "record/target_meter.h"

struct drain {
	const struct plan *plan;
	struct capture *capture;
	struct worker worker;
	uint64_t start_ns;
	uint64_t last_copy_ns; /* when the last copy came */

	pthread_mutex_t lock;           /* for the next field, and for draining */
	VEC(struct batch *) unreleased; /* oldest first */

	struct queue batches;          /* closed after the last */
	_Atomic size_t queued_batches; /* these two count a batch until drain_release() */
	_Atomic size_t queued_bytes;
	_Atomic int windows_out; /* ended, but not yet taken by the user. The recorder subtracts */
	_Atomic bool wants_cut;
	_Atomic bool wants_stop;
	_Atomic uint64_t end_ns; /* 0 until sampling has stopped */

	uint64_t start_cpu_ns;     /* what the kernel had charged the target at the start */
	struct target_meter meter; /* zero unless time can go unsampled */
	uint64_t next_reading_ns;

	/* What the kernel charged the target during the recording. Set before the last batch. */
	uint64_t target_cpu_ns;
	bool has_target_cpu;
};

void drain_init(struct drain *drain, const struct plan *plan, struct capture *capture);

/* Sampling begins here. */
struct error *drain_start(struct drain *drain);

/*
 * For the thread that takes `batches`. Calls `apply` on each batch that it has yet to release, and then on
 * one that has only the task events from there to the present.
 */
void drain_look_ahead(struct drain *drain, void (*apply)(void *context, struct batch *batch), void *context);

/* Frees a batch from `batches` that has been dealt with. */
void drain_release(struct drain *drain, struct batch *batch);

/* End the current window, or the recording. Any thread may call these. */
void drain_cut(struct drain *drain);
void drain_stop(struct drain *drain);

/* Does nothing to a zeroed drain. */
void drain_close(struct drain *drain);
