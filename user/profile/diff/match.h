/* Finds the same function in profiles of different builds. */
#pragma once

#include "base/hashmap.h"
#include "profile/profile.h"

/* Notes in `rebuilt` the modules that some run lacks, and that have another build in some run. */
void diff_find_rebuilt(struct profile *paths, const struct profile *const *runs, size_t run_count,
		       struct hashmap *rebuilt);

/* Adds the stacks of `profile` to `paths`, and returns the new id of each, for the caller to free. A function
 * is its name there, without the suffix of a compiler's clone. Wakers' frames are left out. */
stack_id *diff_match_stacks(struct profile *paths, const struct profile *profile,
			    const struct hashmap *rebuilt);
