/* A window as both protocols send it: named columns, and rows of whole numbers that are added up by group. */
#pragma once

#include "profile/locations.h"

struct export_type {
	char *name; /* letters, digits and _ */
	const char *unit;
};

enum export_column {
	COLUMN_COUNT, /* of samples or waits */
	COLUMN_WEIGHT,
	COLUMN_FIRST_EXTRA,
};

struct export_window {
	const struct profile *profile;
	struct locations locations;
	uint32_t *tree_order; /* by stack: its place in a depth-first walk */
	VEC(struct export_type) columns;
	struct export_type period_type;
	uint64_t period;
	bool has_states; /* of threads */
};

void export_window_init(struct export_window *window, const struct profile *profile);
void export_window_free(struct export_window *window);

/* The start time for the n-th profile that a group's rows are split into. */
uint64_t export_part_time(const struct export_window *window, unsigned int part);

/* A service is a container (all its replicas together) or a program. The caller frees the name. */
NEVER_NULL char *export_service_name(const struct profile *profile, const struct profile_process *process);

/* What tells a container from every other. Empty outside a container. The caller frees it. */
NEVER_NULL char *export_container_id(const struct profile *profile, container_id container);

/* The next label of the list that the profiled program has set, or 0. */
label_id export_next_label(const struct profile *profile, label_id labels);

/* The protocol chooses what these mean. Threads for which both are equal are added up. */
struct export_origin {
	uint32_t group;
	uint32_t source;
};

struct export_row {
	struct export_origin origin;
	stack_id stack;
	label_id labels;
	uint32_t state;
	uint32_t first_value; /* in `values`, which has one for each column */
};

/* Sorted by group. Within a group similar stacks are neighbours, so a request holds few distinct names. */
struct export_rows {
	INTERNED(struct export_row) rows;
	VEC(int64_t) values;
};

/* `origins` is by thread. */
void export_rows_add_up(struct export_rows *rows, const struct export_window *window,
			const struct export_origin *origins);
void export_rows_free(struct export_rows *rows);
