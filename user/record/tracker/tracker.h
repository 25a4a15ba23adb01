/*
 * The tracker: it takes batches in order, follows the tasks, puts each sample in the current window, and
 * sends unwind tables and mapping lists to the kernel.
 */
#pragma once

#include "record/allocations/allocations.h"
#include "record/async/rounds.h"
#include "record/drain.h"
#include "record/offcpu/waits.h"
#include "record/plan.h"
#include "record/tracker/unsampled.h"

struct tracker {
	const struct plan *plan;
	struct drain *drain;
	struct symbol_thread *symbol_thread;
	struct processes processes;
	struct module_cache modules;
	struct mapping_lists lists;
	struct stacks stacks;
	struct waits waits;
	struct rounds rounds;
	struct allocations allocations;
	struct unsampled unsampled;
	VEC(struct sample) ordered;
	size_t prepared_locations; /* how many of the window's the symbol thread has been given */
	uint64_t cleanup_ns;
};

/* Takes the first readings of the target's containers, so call it just before sampling begins. */
void tracker_init(struct tracker *tracker, struct drain *drain, struct tables *tables,
		  struct symbol_thread *symbol_thread);

/* Opens the first window. */
void tracker_begin(struct tracker *tracker, uint64_t start_ns);

/* Returns whether the target was found to have gone. */
bool tracker_take(struct tracker *tracker, struct batch *batch);

static inline struct stats *tracker_stats(struct tracker *tracker)
{
	return &tracker->stacks.window->stats;
}

/* Hands the window to the symbol thread, and opens the next unless this is the last. */
void tracker_end_window(struct tracker *tracker, uint64_t end_ns, bool is_last);

/* Once the symbol thread and the table builder have stopped. Does nothing to a zeroed tracker. */
void tracker_free(struct tracker *tracker);
