/* Measures what functions cost in each run of a diff, and the variance that sampling gives each figure. */
#pragma once

#include "profile/diff/stats.h"
#include "profile/profile.h"

struct matched_run {
	const struct profile *profile;
	stack_id *matched; /* by its own stacks: the same stack among the diff's paths */
	double scale;      /* what a weight of 1 is worth */
	size_t index;      /* among all runs */
};

struct measures {
	measure_list *self;  /* by function */
	measure_list *total; /* by function */
	measure_list whole;
	size_t function_count;
};

/* The functions are those of `paths`. */
struct measures measures_of_functions(const struct profile *paths, const struct matched_run *runs,
				      size_t run_count);
void measures_free(struct measures *measures);

/* Adds one run to `lists`, which are by move. `move_of` gives each path's move, counted from 1; or 0. */
void measures_add_moves(measure_list *lists, size_t move_count, const uint32_t *move_of,
			const struct matched_run *run);
