/* Waits in progress: from the records and scans that tell of them, to their end or that of the window. */
#pragma once

#include "record/offcpu/wait_time.h"

/* Set `capture`, `host` and what `time` asks for; the rest starts as zero. */
struct waits {
	struct capture *capture;
	const struct host *host;
	struct wait_time time;

	struct hashmap open;     /* by thread and beginning */
	VEC(uint64_t) unread;    /* the keys of those whose stacks are still to be read */
	uint64_t horizon_ns;     /* of the last batch */
	uint64_t doubt_until_ns; /* ends up to this moment may have been lost */
	uint64_t scanned_ns;
	uint64_t scan_pause_ns;
	uint64_t hurry_until_ns;
	bool needs_another_scan;
	bool has_scanned;
};

/* Any record but a sample. They must come in the order of their times. */
void waits_take(struct waits *waits, const struct sample *sample);

/* After the batch's events and records. */
void waits_end_batch(struct waits *waits, const struct batch *batch);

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
