/* How many tasks there were over time, in a profile of goroutines or async tasks. */
#pragma once

#include "profile/measure.h"

#define MAX_TASK_BINS 24

/* Equal parts of the time that the timeline covers. */
struct task_bins {
	const struct profile *profile;
	size_t count; /* 0 if the profile has no times, is too short, or has long gaps */
	double bin_ns;
	double recorded_ns[MAX_TASK_BINS];
};

/* The average number of tasks in each bin. Zero is empty. */
struct task_counts {
	double by_bin[MAX_TASK_BINS];
};

struct task_bins task_bins_of(const struct profile *profile);
void task_counts_add(struct task_counts *counts, const struct task_bins *bins,
		     const struct profile_sample *sample);

/* Whether the count rises from start to end, and by more than chance or a change of load that has settled. */
bool task_counts_keep_growing(const struct task_counts *counts, const struct task_bins *bins);
