/* From the tasks that were read in one process to samples of the window: one for each stack and slice of
 * time. */
#pragma once

#include "record/async/reading.h"
#include "record/tracker/stacks.h"

enum {
	RECENT_CPU_SAMPLES = 256
};

struct slice_entry {
	node_id stack;
	uint32_t state;
	label_id labels;

	/* Not part of its key. For a running task, as in struct async_task, but with ELF addresses. */
	node_id creator;
	uint64_t entry_start;
	uint64_t entry_end;
	double weight;
};

struct cpu_sample {
	node_id stack;
	label_id labels;
	uint64_t time_ns;
};

/* Set `slice_start_ns` and `charged_ns`; the rest starts as zero. */
struct slices {
	uint64_t slice_start_ns;
	uint64_t charged_ns;
	INTERNED(struct slice_entry) slice;
	VEC(struct cpu_sample) cpu_samples; /* the latest of this window */
};

/*
 * Charges the time up to the reading's moment to the tasks that it has found, and counts them in the stats.
 */
void slices_charge(struct slices *slices, struct stacks *stacks, struct process *process,
		   const struct reading *reading, bool counts_running);

/* A sample of one of the process's threads. It adds no time, but may show where a running task is. */
void slices_note_cpu_sample(struct slices *slices, struct cpu_sample sample);

/* Adds the slice to the window, and begins the next. `record` stands for the process. */
void slices_end_slice(struct slices *slices, struct stacks *stacks, const struct sample_record *record,
		      const char *command_line);

void slices_free(struct slices *slices);
