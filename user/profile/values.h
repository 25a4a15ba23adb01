/*
 * A profile's values: its weight, and its extra values. Shapes, diffs and reports all go by the weight.
 *
 * Memory has the values of Go's heap profiles. The `alloc_` values count what happened during a window. The
 * `inuse_` values are *live*: they describe one moment, so those of two windows must not be added.
 */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* Ends the stack of a page that the kernel has moved. The page is taken to be live, but is no longer
 * followed. */
#define MOVED_FRAME_NAME "[moved by the kernel]"

#define VALUE_ALLOC_OBJECTS "alloc_objects"
#define VALUE_ALLOC_SPACE "alloc_space"
#define VALUE_INUSE_OBJECTS "inuse_objects"
#define VALUE_INUSE_SPACE "inuse_space"

/* The name of the event for a value that is not a time: "alloc_objects", or "inuse_space in bytes" if it is
 * not a count. The caller frees it. */
NEVER_NULL char *value_event_name(const char *type, const char *unit);
#define VALUE_UNIT_SEPARATOR " in "

/* Of a unit as pprof spells it; 0 if it is not a time. */
double value_ns_per_unit(const char *unit);

/* The weight's type and unit as pprof spells them: "cpu" in "nanoseconds", "inuse_space" in "bytes". */
NEVER_NULL char *profile_weight_type(const struct profile *profile); /* the caller frees it */
const char *profile_weight_unit(const struct profile *profile);

static inline bool profile_weighs_bytes(const struct profile *profile)
{
	return !strcmp(profile_weight_unit(profile), "bytes");
}

bool profile_weighs(const struct profile *profile, const char *type);
bool profile_weight_is_live(const struct profile *profile);
bool profile_has_live_values(const struct profile *profile);

/* The position of an extra value, or the number of extra values if there is none of that type. */
size_t profile_find_value(const struct profile *profile, const char *type);

/* An error unless `type` is the weight, or an extra value that can become the weight. */
struct error *profile_check_value(const struct profile *profile, const char *type);

/* A copy, without times, in which the weight and extra value `value` have changed places. Fails if that value
 * is ever negative. */
struct error *profile_weigh_by(const struct profile *profile, size_t value, struct profile **weighed);

/* The weight that one sample adds to entry `index`, where memory is sampled by size. Otherwise 0. */
double profile_sample_step(const struct profile *profile, size_t index);

/* Sets the live values among an entry's weight and extra `values` to 0. */
void profile_clear_live(const struct profile *profile, struct profile_total *entry, double *values);

/* Does so for all samples of the processes that `by_process` marks. They lose their times. */
void profile_drop_live(struct profile *profile, const bool *by_process);
