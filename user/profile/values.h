/* Looking at one of a profile's extra values. Shapes, diffs and reports all go by the weight. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* The name of the event for a value that is not a time: "alloc_objects", or "inuse_space in bytes" if it is
 * not a count. The caller frees it. */
NEVER_NULL char *value_event_name(const char *type, const char *unit);
#define VALUE_UNIT_SEPARATOR " in "

/* A copy, without times or extra values, whose weight is extra value `value`. Fails if that is ever negative.
 */
struct error *profile_weigh_by(const struct profile *profile, size_t value, struct profile **weighed);
