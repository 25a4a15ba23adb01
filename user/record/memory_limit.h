/*
 * Keeps a recording within its memory limit: finds the limit, and divides it among the parts that can grow.
 */
#pragma once

#include "memory/meter.h"
#include "record/plan.h"
#include "record/window.h"

struct memory_limit {
	struct memory_budget budget;
	struct memory_meter meter;
	const struct plan *plan;
	struct capture *_Atomic capture; /* NULL until it is open */
	uint64_t checked_ns;             /* when the cgroups were last read */
	uint64_t interval_ns;
};

/* Gives `settings` the budget. If its table space or backlog is 0, chooses a size that fits the limit. */
void memory_limit_open(struct memory_limit *limit, const struct plan *plan, struct record_settings *settings);

/* How much the sample rings may take together; 0 without a limit. */
uint64_t memory_limit_ring_bytes(const struct memory_limit *limit);

/* From now on, the capture's kernel memory counts. Returns a warning if no room is left, or NULL. */
struct error *memory_limit_add_capture(struct memory_limit *limit, struct capture *capture);

/* Tells the open window how much it may grow. For the tracker thread, before each batch. */
void memory_limit_apply(struct memory_limit *limit, struct window *window, uint64_t now_ns);

/* Does nothing to a zeroed one. */
void memory_limit_close(struct memory_limit *limit);
