/* Finds the same function in profiles of different builds. */
#pragma once

#include "profile/profile.h"

/* Adds the stacks of `profile`, one of the `runs`, to `paths`, and returns the new id of each, for the caller
 * to free. A function is its name there, without the suffix of a compiler's clone. Wakers' frames are left
 * out. */
stack_id *diff_match_stacks(struct profile *paths, const struct profile *profile,
			    const struct profile *const *runs, size_t run_count);
