/* The summary of a profile of goroutines or async tasks. Its figures are average numbers of tasks. */
#pragma once

#include "io/output.h"
#include "profile/classify/task_roles.h"
#include "reports/summary/parts.h"

/* The stacks that have the same functions of the program's own, and go on in the same way. */
struct task_place {
	uint64_t path; /* a hash of those names */
	string_id program;
	uint32_t state; /* enum thread_state. The key, which ends with `doing`, must have no padding */
	struct task_doing doing;

	stack_id stack; /* the first of them */
	stack_id site;  /* its frame that says best where it is; or 0 */
	double weight;
};

struct task_summary {
	struct task_doing *doings;          /* by stack_id */
	stack_id *sites;                    /* by stack_id */
	INTERNED(struct task_place) places; /* the heaviest first */
	bool has_programs;                  /* more than one */
};

/* NULL for a profile of threads. */
struct task_summary *task_summary_new(const struct summary *summary);
void task_summary_free(struct task_summary *tasks);

/* The average number of tasks that a weight stands for; 0 if the recorded time is not known. */
double task_summary_count(const struct summary *summary, double weight);

/* "12.5" or "1,250". A time, if the recorded time is not known. */
struct figure task_summary_figure(const struct summary *summary, double weight);

/* "lock", "network", "idle", "running" and so on, without brackets. */
struct figure task_place_state(const struct task_place *place);

void task_summary_verdicts(struct summary *summary);

/* The lines above the verdicts, and the tables below them. */
void task_summary_head(struct summary *summary);
void task_summary_tables(struct summary *summary, size_t rows);

void task_summary_markdown(const struct summary *summary, struct buffer *text);

/* A comma, then the member `places`. */
void task_summary_json(const struct summary *summary, struct output *out);
