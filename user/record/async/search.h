/* Finds the target's processes that have tasks. An idle one gives no sample, so this asks the host. */
#pragma once

#include "record/async/slices.h"

/* One runtime of a process, whose tasks can be read. */
struct followed {
	struct sample_record record; /* stands for the process, and for all its tasks as one thread */
	uint64_t serial;
	unsigned int kind; /* enum runtime_kind */
	char *command_line;
	struct choice choice;
	struct slices slices;
	uint64_t read_cpu_ns; /* the recent cost of reading one task */
	uint64_t debt_ns;     /* the CPU time of its rounds that has not been paid for */
	bool needs_cpu_samples;
	bool has_tasks; /* in its last round */
};

/* Set `stacks` and `since_ns`; the rest starts as zero. */
struct search {
	struct stacks *stacks;
	uint64_t since_ns; /* a process that is found now gets its time from then on, at the earliest */

	VEC(struct followed *) followed;
	struct hashmap by_runtime; /* by pid and kind: the last that was added */
	number_list unchecked;
	uint64_t listed_ns;
	uint64_t cpu_ns; /* of this pass over the target's processes */
};

/* Goes on with the search, for a bounded time. */
void search_step(struct search *search, uint64_t now_ns);

/* Follows each such runtime of the process. Returns the one that needs CPU samples, or NULL. */
struct followed *search_check(struct search *search, struct process *process, uint64_t now_ns);

/* The process and its runtime. NULL once it has ended. */
struct process *search_process_of(struct search *search, const struct followed *followed, uint64_t now_ns,
				  struct runtime_instance **instance);

/* Frees entry number `index`. The last one takes its place. */
void search_forget(struct search *search, size_t index);
void search_free(struct search *search);
