/* How much --heap slows its target, and whether that is within the budget. */
#pragma once

#include "base/buffer.h"
#include "capture/probes/attach.h"

/* What one hit costs on this machine. */
struct hit_costs {
	double emulated_ns;
	double stepped_ns;
};

/* Times probes on ebprof's own code. The programs must be switched off. */
struct error *hit_costs_measure(const struct probe_programs *programs, struct link_closers *closers,
				struct hit_costs *costs);

/* Totals since any fixed moment. */
struct overhead_reading {
	uint64_t time_ns;
	uint64_t cpu_ns;    /* the target's */
	uint64_t queued_ns; /* in which its threads waited for a CPU */
	uint64_t emulated_hits;
	uint64_t stepped_hits;
	uint64_t allocations;
	uint64_t stacks;
	uint64_t most_allocations; /* of one thread, and only since the last reading */
};

/* A target may exceed the budget for a moment, with what it has saved before. */
struct overhead_meter {
	struct hit_costs costs;
	double allowed_share; /* of the target's time */
	double credit_ns;
	struct overhead_reading last;

	/* Between the last two readings. */
	double allocations_per_second;
	double share;
};

/* A command starts with more credit, because programs allocate most while they start. */
struct overhead_meter overhead_meter_new(struct hit_costs costs, double max_overhead, bool is_command,
					 struct overhead_reading first);

/* Returns whether the probes may stay. */
bool overhead_meter_take(struct overhead_meter *meter, struct overhead_reading reading);

/* Appends "12000 allocations a second slow the target by about 14%". */
void overhead_describe(const struct overhead_meter *meter, struct buffer *text);
