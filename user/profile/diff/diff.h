/* Compares two sets of profiles. */
#pragma once

#include "base/error.h"
#include "profile/diff/changes.h"

/* Fails if the runs measure different things. */
struct error *profile_diff_compute(struct profile_diff *diff, const struct diff_input *input);
void profile_diff_free(struct profile_diff *diff);

/* What a weight of 1 in that run adds to its side's mean. */
double profile_diff_scale(const struct profile_diff *diff, const struct diff_input *input, size_t run);
