/* What a profile measures: what its weights mean, and over how much time they were gathered. */
#pragma once

#include "profile/profile.h"

/* The time that a weight of 1 stands for, or 0 if it is not known to be a time. */
uint64_t profile_ns_per_weight(const struct profile *profile);

/* "samples", "microseconds", or the event: "page-faults". Not cleaned. */
const char *profile_unit_name(const struct profile *profile);

/* Whether an event or a sample type of this name is time on a CPU. */
bool event_is_cpu_time(const char *event);

/* Whether the weights of STATE_RUNNING are time on a CPU. In Go's block profile, for one, they are not. */
bool profile_measures_cpu(const struct profile *profile);

/*
 * "CPU time", "wall time", "off-CPU time", "delay", "page-faults". Profiles can be added or compared only if
 * this is the same. Samples of an unknown rate are taken for CPU time. Not cleaned.
 */
const char *profile_measure_name(const struct profile *profile);

/* The name that fits both of these, or NULL if they are different things. */
const char *measure_common_name(const char *a, const char *b);

/* The time to divide by for a rate: the window without the gaps between merged profiles. 0 if unknown. */
uint64_t profile_recorded_ns(const struct profile *profile);
double profile_recorded_seconds(const struct profile *profile);

/* The same for a container's own figures. */
uint64_t profile_container_ns(const struct profile *profile, const struct profile_container *container);

/* `ns` as a share of that time, at most 1; 0 if the time is unknown. */
double profile_container_share(const struct profile *profile, const struct profile_container *container,
			       uint64_t ns);

uint64_t time_ranges_length(const time_ranges *ranges);

/* Sorts the ranges and joins those that touch. Time that was listed again moves to `repeats`, if given. */
void time_ranges_unite(time_ranges *ranges, time_ranges *repeats);

/* Appends the time that is in both `a` and `b`, which are united. */
void time_ranges_intersect(const time_ranges *a, const time_ranges *b, time_ranges *both);
