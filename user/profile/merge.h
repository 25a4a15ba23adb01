/* Adding profiles together. */
#pragma once

#include "base/error.h"
#include "profile/measure.h"

/* When, and of what, one input was recorded. */
struct merge_input {
	uint64_t start_unix_ns; /* or 0 */
	uint64_t duration_ns;
	time_ranges recorded;
	size_t end_sample; /* in the sum's timeline */
	size_t end_spell;
	string_id host; /* 0 if unknown, or if there are several */
	string_id target;

	/* Only of an input with live values; see merge_live.c. */
	struct profile_memory memory;
	VEC(process_id) processes; /* in the sum */
	double weight;
	bool is_outdated;
};

/* A process or container of the sum that an input has. */
struct merge_member {
	uint32_t id;
	uint32_t input;
	uint64_t measured_ns; /* of a container's figures */
};

struct merger {
	struct profile *sum;
	const char *measure; /* as profile_measure_name() gives it */
	VEC(struct merge_input) inputs;
	VEC(struct merge_member) processes;
	VEC(struct merge_member) containers;
	uint64_t cut_ns; /* time that the inputs' stats cover, but that --time has removed */

	/* For the caller to warn of. */
	INTERNED(string_id) dropped_values; /* the types of the extra values that some input lacks */
	uint64_t repeated_ns;               /* time in which several inputs recorded one process */
	size_t outdated_inputs;             /* whose live values a later input has replaced */
	size_t unplaced_inputs;             /* with live values that may be of the same process as others */
	bool has_input_without_duration;
	bool has_unclear_kind; /* some input could be wall time or off-CPU time */
};

/* `sum` is the first input, or a new profile. The caller keeps it, and may use it after merger_finish(). */
void merger_init(struct merger *merger, struct profile *sum);

/*
 * Keeps hosts and processes apart. A profile that measures something else is refused. Samples taken at
 * different rates are weighed by time: the sum counts in the shorter period. The sum keeps the extra values
 * that all inputs have. Of several windows of one target, only the last gives its live values.
 */
struct error *merger_add(struct merger *merger, const struct profile *from);

/* Puts the inputs on one clock, and works out which time they recorded. */
void merger_finish(struct merger *merger);
void merger_free(struct merger *merger);

/*
 * Parts of the above, in merge_live.c. `input` is not yet among the merger's; `copier` is NULL for the sum.
 */
struct copier;
void merger_place_live(struct merger *merger, struct merge_input *input, struct copier *copier);
void merger_finish_live(struct merger *merger);

/* A whole merge, of one profile. */
struct error *profile_merge(struct profile *into, const struct profile *from);
