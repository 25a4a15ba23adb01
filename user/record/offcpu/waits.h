/* Waits in progress, and turning them into weighted samples when they or their window end. */
#pragma once

#include "record/offcpu/wait_sampling.h"
#include "record/tracker/stacks.h"

/* Set the fields up to `keeps_cpus`; the rest starts as zero. */
struct waits {
	struct stacks *stacks;
	struct capture *capture;
	const struct host *host;
	bool keeps_cpus;

	struct hashmap open;   /* by thread and beginning */
	struct hashmap latest; /* by thread: the keys of its last waits from a ring and from a scan */
	struct wait_sampling wait_sampling;
	uint64_t scanned_ns;
	uint64_t scan_gap_ns; /* the recent mean */
	uint64_t next_scan_ns;
	bool needs_another_scan;
	bool has_scanned;
};

/* Any record but a sample. They must come in the order of their times. */
void waits_take(struct waits *waits, const struct sample *sample);

/*
 * Gets the stacks of waits that were not captured. The first scan finds all sleeping threads, and later
 * scans find the waits that wait sampling skipped.
 */
void waits_scan_if_due(struct waits *waits);

/*
 * Charges each open wait up to `end_ns` to the current window, and moves it to `next`. With no next window,
 * it takes the hooks off the scheduler, which the last scan still needed.
 */
void waits_end_window(struct waits *waits, uint64_t end_ns, struct window *next);

void waits_free(struct waits *waits);
