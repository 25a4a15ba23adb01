/* What changed between two sets of profiles: the absolute cost of each function, with an interval. */
#pragma once

#include "base/hashmap.h"
#include "profile/diff/stats.h"
#include "profile/profile.h"

struct diff_input {
	const struct profile *const *runs; /* BEFORE's, then AFTER's; at least one of each */
	size_t before_runs;
	size_t run_count;
	bool per_second;          /* divide each run's costs by its duration */
	const double *operations; /* or by these counts, one for each run; NULL for none */
	bool is_partial;          /* filters left out some code or time, so elapsed times are not compared */
};

/* The self cost of a wait belongs to the program's function that waits, and that of memory to its holder. */
struct function_change {
	struct change self;
	struct change total; /* with its callees */
};

/* Functions that were renamed, split, merged or inlined, taken together. */
struct diff_move {
	function_id from; /* the one that lost most */
	function_id to;   /* the one that gained most */
	struct change change;
};

/* Costs are means over a side's runs, in the unit of `paths`. */
struct profile_diff {
	/* The stacks of both sides over one table of functions. Samples of a known period count as
	 * microseconds. */
	struct profile *paths;
	struct hashmap rebuilt;                /* for diff_match_stacks() */
	VEC(struct function_change) functions; /* by function_id */
	VEC(struct diff_move) moves;
	struct change whole;
	struct change elapsed; /* in seconds */
	bool has_elapsed;      /* only a command's length says something about the program */
	size_t runs[2];        /* of BEFORE and AFTER */
	double seconds[2];     /* their mean durations; 0 if unknown */
	bool per_second;
	bool per_operation;
};
