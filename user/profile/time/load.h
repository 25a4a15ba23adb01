/* A profile's CPU use over time, in bins of one length. */
#pragma once

#include "profile/measure.h"

struct load {
	uint64_t bin_ns;
	size_t bin_count; /* the rest of the window, which is shorter than a bin, has none */
	double *cores;    /* by bin; negative for one that was not recorded */
	double cores_per_weight;
};

/* Whether the profile has the CPU time, and the sample times, that a load needs. */
bool load_is_known(const struct profile *profile);

/* Bins are at least `min_bin_ns` long, and long enough for ten samples of a busy thread. */
void load_measure(struct load *load, const struct profile *profile, uint64_t min_bin_ns, size_t max_bins);
void load_free(struct load *load);

/* The bin of a running sample, or SIZE_MAX. */
size_t load_bin_of(const struct load *load, const struct profile_sample *sample);

/* Of the recorded bins; 0 if there are none. */
double load_peak(const struct load *load);

/* Sorts the values. 0 if there are none. */
double load_median(double *values, size_t count);
