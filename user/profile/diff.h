/* What changed between two sets of profiles: the absolute cost of each function, with an interval. */
#pragma once

#include "base/error.h"
#include "base/hashmap.h"
#include "profile/diff_stats.h"
#include "profile/profile.h"

struct diff_input {
	const struct profile *const *runs; /* BEFORE's, then AFTER's; at least one of each */
	size_t before_runs;
	size_t run_count;
	bool per_second; /* divide each run's costs by its duration */
};

/* The self cost of a wait belongs to the program's function that waits. */
struct function_change {
	struct change self;
	struct change total; /* with its callees */
};

/* Costs are means over a side's runs, in the unit of `paths`. */
struct profile_diff {
	/* The stacks of both sides over one table of functions. Samples of a known period count as
	 * microseconds. */
	struct profile *paths;
	struct hashmap rebuilt;                /* for diff_match_stacks() */
	VEC(struct function_change) functions; /* by function_id */
	struct change whole;
	size_t runs[2];    /* of BEFORE and AFTER */
	double seconds[2]; /* their mean durations; 0 if unknown */
	bool per_second;
};

/* Fails if the runs measure different things. */
struct error *profile_diff_compute(struct profile_diff *diff, const struct diff_input *input);
void profile_diff_free(struct profile_diff *diff);

/* What a weight of 1 in that run adds to its side's mean. */
double profile_diff_scale(const struct profile_diff *diff, const struct diff_input *input, size_t run);

/* The largest real increase, of the whole or of one function, as a share of BEFORE's whole. 0 for none. */
double profile_diff_worst_increase(const struct profile_diff *diff);
