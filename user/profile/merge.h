/* Adding one profile to another, and what a weight means. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/*
 * Adds `from` to `into`, keeping hosts and processes apart. Different units are refused. Samples taken at
 * different rates are weighed by time: the sum counts in the shorter period. The sum keeps the extra values
 * that both have.
 */
struct error *profile_merge(struct profile *into, const struct profile *from);

/* The time that a weight of 1 stands for, or 0 if it is not known to be a time. */
uint64_t profile_ns_per_weight(const struct profile *profile);

/* "samples", "microseconds", or the event: "page-faults". Not cleaned. */
const char *profile_unit_name(const struct profile *profile);
