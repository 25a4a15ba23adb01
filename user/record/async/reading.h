/* One round of reads in one process. What it finds has no names yet, because naming may open files. */
#pragma once

#include "record/async/choice.h"
#include "runtimes/async.h"
#include "runtimes/walk.h"

struct found_task {
	enum task_result result;
	double stands_for;
	struct async_task task;    /* its `creator` is NULL */
	char *creator_label;       /* or NULL */
	struct buffer attachments; /* its entries, and the text of their functions */
	size_t given_up_bytes;     /* the first so many are from earlier tries */
};

/* Set the fields up to `survey_ns` for each round; the rest starts as zero. */
struct reading {
	struct runtime_instance *instance;
	const struct sample_record *record; /* stands for the process, at the round's moment */
	struct target_memory *memory;
	struct choice *choice;
	size_t max_reads;
	uint64_t survey_ns; /* the CPU time that a survey may take */

	/* The result. */
	struct task_list list;
	size_t found_count;
	VEC(struct found_task) found; /* those beyond `found_count` only save allocations */
	uint64_t changes;             /* reads that were given up because the task changed */
	uint64_t cpu_ns;              /* of all of it */
	uint64_t read_cpu_ns;         /* of the reads of tasks alone */

	chosen_slots chosen;
	runtime_host *host;
};

/* False if the process's memory has stalled. */
bool reading_run(struct reading *reading);
void reading_free(struct reading *reading);
