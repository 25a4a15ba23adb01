/* Copies entries from one profile to another, each when it is first needed. */
#pragma once

#include "profile/profile.h"

struct copier {
	struct profile *into;
	const struct profile *from;
	const bool *skips_stack; /* by stack id: leave that frame out. May be NULL */

	/* By id in `from`: one more than the id in `into`, or 0. */
	uint32_t *strings;
	uint32_t *functions;
	uint32_t *frames;
	uint32_t *stacks;
	uint32_t *containers;
	uint32_t *processes;
	uint32_t *threads;
	uint32_t *labels;
	VEC(uint32_t) path; /* scratch: the stacks or labels that wait to be copied */

	uint8_t value_sources[MAX_EXTRA_VALUES]; /* for each extra value of `into`: its position in `from` */
};

void copier_init(struct copier *copier, struct profile *into, const struct profile *from);
void copier_free(struct copier *copier);

string_id copier_string(struct copier *copier, string_id string);
function_id copier_function(struct copier *copier, function_id id);
container_id copier_container(struct copier *copier, container_id id);
process_id copier_process(struct copier *copier, process_id id);

/* Makes `stack` of `into` the copy of `source`, from now on. */
static inline void copier_map_stack(struct copier *copier, stack_id source, stack_id stack)
{
	copier->stacks[source] = stack + 1;
}

/* Replaces the extra values of `into`, which has no samples yet, by those of `from`. Before entries are
 * copied, call this or fill `value_sources`. */
void copier_all_values(struct copier *copier);

/* The position in `from` of an extra value of `into`, or the number of extra values there if it has none. */
size_t copier_find_value(struct copier *copier, const struct extra_value *wanted);

/* Each adds entry `index` of `from`, with its labels and extra values. The caller passes the entry, and may
 * have changed its time or weight. */
void copier_add_sample(struct copier *copier, size_t index, struct profile_sample sample);
void copier_add_total(struct copier *copier, size_t index, struct profile_total total);

/* Entry `index` and its extra values in the terms of `into`, for the caller to change and add. */
struct profile_total copier_entry(struct copier *copier, size_t index, double *values);

/* Copies what describes the profile as a whole: its unit, window, target and stats. */
void copier_facts(struct copier *copier);
