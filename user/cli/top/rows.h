/* The rows of `top`: containers, processes, functions and callers, within the user's selection. */
#pragma once

#include "profile/view.h"

enum top_pane {
	PANE_CONTAINERS,
	PANE_PROCESSES,
	PANE_FUNCTIONS,
	PANE_CALLERS,
	PANE_COUNT,
};

/* A row that the user drilled into. It is kept as text, because ids change with every profile. */
struct top_choice {
	enum top_pane pane;
	char *key;
	char *name;
};

struct top_query {
	struct view shape;              /* its keys, `lines` and `min_percent`; a borrowed copy */
	VEC(struct top_choice) choices; /* in the order of their panes; only callers repeat */
	const char *search;             /* rows must contain it, in any case */
	bool by_name;                   /* one row for all processes of a name */
	bool by_total;                  /* sort functions by their cost with callees */
};

struct top_row {
	const char *key; /* the same from one profile to the next */
	const char *name;
	const char *detail;
	double self;
	double total;
	bool is_alarming;
};

typedef VEC(struct top_row) top_row_list;

struct top_rows {
	top_row_list panes[PANE_COUNT]; /* heaviest first; empty for panes above the selection */
	double weight;                  /* of all that was chosen */
	struct interner texts;
};

/* Replaces the content of `rows`. */
void top_rows_build(struct top_rows *rows, const struct profile *profile, const struct top_query *query);
void top_rows_free(struct top_rows *rows);
