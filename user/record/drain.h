/* The thread that empties the rings, and that keeps the recording's time. It opens no target's file. */
#pragma once

#include "base/queue.h"
#include "capture/bpf/rings.h"
#include "capture/perf/events.h"
#include "record/plan.h"

struct drain {
	const struct plan *plan;
	struct programs *programs;
	struct rings *rings;
	struct perf_events *events;
	int epoll_fd;
	int request_fd;
	struct worker worker;
	uint64_t start_ns;
	uint64_t last_copy_ns; /* when the last copy came */

	struct queue batches;        /* closed after the last */
	_Atomic size_t queued_bytes; /* the taker subtracts each batch's size */
	_Atomic int windows_out;     /* and each window, once the user has it */
	_Atomic bool wants_cut;
	_Atomic bool wants_stop;
	_Atomic uint64_t end_ns; /* 0 until sampling has stopped */

	/* What the kernel charged the target during the recording. Set before the last batch. */
	uint64_t target_cpu_ns;
	bool has_target_cpu;
};

/* Close it whatever the result. */
struct error *drain_open(struct drain *drain, const struct plan *plan, struct programs *programs);

/* Sampling begins here. */
struct error *drain_start(struct drain *drain);

/* Any thread may ask for these. */
void drain_cut(struct drain *drain);
void drain_stop(struct drain *drain);

/* Does nothing to a zeroed drain. */
void drain_close(struct drain *drain);
