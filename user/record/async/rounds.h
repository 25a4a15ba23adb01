/*
 * --async: reads the tasks of the target's processes in rounds, within a fixed share of one core. The time
 * since a process's last round goes to the tasks as this round finds them.
 */
#pragma once

#include "record/async/search.h"

/* Zero is ready for rounds_free(). */
struct rounds {
	struct search search;
	struct reading reading;
	uint64_t
		credit_ns; /* the CPU time that may be spent; a process is read once that has paid its debt */
	uint64_t credited_ns;
};

void rounds_begin(struct rounds *rounds, struct stacks *stacks, uint64_t start_ns);

/* A sample of a thread on a CPU. It adds no time. */
void rounds_take_sample(struct rounds *rounds, struct process *process, const struct sample *sample);

/* After the batch's events and records. The window has all its samples after a batch that ends it. */
void rounds_end_batch(struct rounds *rounds, const struct batch *batch);

void rounds_free(struct rounds *rounds);
