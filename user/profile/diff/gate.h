/* Holds a diff against a limit. */
#pragma once

#include "profile/diff/changes.h"

/* The estimate of the runs that are needed stops here. */
#define MAX_MORE_RUNS 1000

enum gate_result {
	GATE_PASS,
	GATE_FAIL,         /* a real increase is above the limit */
	GATE_INCONCLUSIVE, /* none is, but an interval reaches above it */
	GATE_EMPTY,        /* a side has no samples */
};

/* Shares are of BEFORE's whole cost, or for the elapsed time, of BEFORE's elapsed time. */
struct diff_gate {
	enum gate_result result;
	double increase; /* the largest real one, as a share; 0 for none. Infinite if BEFORE had no cost */
	bool increase_is_elapsed;
	double reach; /* if inconclusive: the highest end of an interval, as a share */
	bool reach_is_elapsed;
	size_t more_runs; /* if inconclusive: about how many more each side needs */
};

/* `limit` is a share. No number of runs rules out every increase, so 0 is never inconclusive. */
struct diff_gate diff_gate_judge(const struct profile_diff *diff, double limit);
