/* The time of waits, as weighted samples of the current window. */
#pragma once

#include "record/offcpu/file_labels.h"
#include "record/offcpu/wait_sampling.h"
#include "record/tracker/stacks.h"

/* Set the first two fields; the rest starts as zero. */
struct wait_time {
	struct stacks *stacks;
	bool keeps_cpus;

	uint64_t scan_gap_ns; /* the recent mean */
	struct wait_sampling wait_sampling;
	struct file_labels file_labels;   /* of the current window */
	VEC(struct sample_record) unsent; /* those that may reach past the current window */
};

struct timed_wait {
	struct sample_record task; /* of its beginning, with the latest facts of the wait */
	char *command_line;
	struct wait_file *file; /* or NULL */
	bool has_stack;         /* and counts as a sample in the stats */
	node_id stack;
	node_id woken_stack; /* with the state and the waker; 0 if that is not known */
	uint64_t charged_ns; /* its time up to here has been added to a window */
};

/*
 * Adds the wait's time up to `until_ns`. Without a stack, a long wait goes under [incomplete], and a shorter
 * one counts like those that wait sampling skipped.
 */
void wait_time_charge(struct wait_time *time, struct timed_wait *wait, uint64_t until_ns, bool has_ended);

/* `sample` is a RECORD_WAIT_WAKE of this wait. */
void wait_time_add_waker(struct wait_time *time, struct timed_wait *wait, const struct sample *sample);

/* A RECORD_WAITS_SKIPPED or a RECORD_WAITS_UNSENT. */
void wait_time_add_sums(struct wait_time *time, const struct sample_record *record);

/* Adds the sums that end by `horizon_ns`, which is within the current window. */
void wait_time_add_due(struct wait_time *time, uint64_t horizon_ns);

/* Adds all that has been held back for the current window. */
void wait_time_end_window(struct wait_time *time, uint64_t end_ns);

void wait_time_free(struct wait_time *time);
