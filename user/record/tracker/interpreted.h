/* Puts a sample's interpreted frames in their places among its native ones. */
#pragma once

#include "profile/profile.h"
#include "record/tracker/frames.h"

/* Zero is ready. */
struct interpreted {
	struct hashmap codes; /* by id */
	uint64_t pruned_ns;
	VEC(struct runtime_entry) entries;
	VEC(uint32_t) stack_pointers;
	VEC(struct place) merged;
	struct asleep_walker *walker;
};

/* The strings of a MODULE_INTERPRETED place are those of this profile. */
struct string_home {
	struct profile *profile;
	uint64_t window_serial;
};

/* Rewrites frames->places, which frames_resolve() has just filled, if the process runs an interpreter. */
void interpreted_merge(struct interpreted *interpreted, struct frames *frames, struct process *process,
		       const struct sample *sample, struct string_home home);

void interpreted_free(struct interpreted *interpreted);
