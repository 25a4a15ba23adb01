/*
 * The sampled memory that is live, for --rss and --heap, on the tracker thread.
 *
 * Each window gets what was allocated during it, and all that is live at its end, whichever window that came
 * from. A target that has ended holds nothing, so its window gets what was live just before the largest exit.
 */
#pragma once

#include "record/allocations/resident_meter.h"
#include "record/tracker/stacks.h"

struct block;

/* What puts a thread in a window. */
struct allocating_task {
	struct sample_record record;
	char *command_line;
};

typedef VEC(struct allocating_task) allocating_tasks;

struct process_ending {
	uint64_t time_ns;
	uint32_t pid;
	bool is_exec;
};

/* The exit that freed the most. */
struct largest_exit {
	uint64_t time_ns; /* 0 for none */
	uint64_t bytes;
	uint32_t pid;
	bool was_killed;
	struct resident_reading reading;
	VEC(struct block *) freed; /* the blocks that were live then, and are not now */
};

/* Set `plan` and `stacks`, and zero the rest. */
struct allocations {
	const struct plan *plan;
	struct stacks *stacks;
	uint64_t start_ns;
	uint64_t detached_ns; /* no records come after this, so what is live stays as it was; or 0 */
	uint64_t mean_bytes;
	struct hashmap blocks;
	uint64_t moved_count;
	struct hashmap bytes_by_pid;
	allocating_tasks tasks;
	struct hashmap task_by_thread;      /* of this window: one more than the position in `tasks` */
	VEC(struct process_ending) endings; /* that lie after the last record */
	struct largest_exit exit;
	struct resident_meter meter;
};

/* Just before sampling begins. */
void allocations_start(struct allocations *allocations);

/* For the first window. */
void allocations_begin_window(const struct allocations *allocations, struct window *window);

/* These two may come in any order, but records must be in the order of their times. */
void allocations_take(struct allocations *allocations, const struct sample *sample);
void allocations_note_event(struct allocations *allocations, const struct task_event *event);

void allocations_end_batch(struct allocations *allocations, const struct batch *batch);

/* Fills the current window, and carries the live stacks over to `next`, if there is one. */
void allocations_end_window(struct allocations *allocations, uint64_t end_ns, struct window *next);
void allocations_free(struct allocations *allocations);
