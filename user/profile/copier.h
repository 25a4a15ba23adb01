/* Carries entries from one profile to another, each when it is first asked for. */
#pragma once

#include "profile/profile.h"

struct copier {
	struct profile *into;
	const struct profile *from;
	const bool *skips_stack; /* by stack id: leave that frame out. May be NULL */

	/* By id in `from`: one more than the id in `into`, or 0. */
	uint32_t *functions;
	uint32_t *frames;
	uint32_t *stacks;
	uint32_t *containers;
	uint32_t *threads;
	VEC(stack_id) path;
};

void copier_init(struct copier *copier, struct profile *into, const struct profile *from);
void copier_free(struct copier *copier);

string_id copier_string(struct copier *copier, string_id string);
function_id copier_function(struct copier *copier, function_id id);
stack_id copier_stack(struct copier *copier, stack_id id);
struct sample_key copier_key(struct copier *copier, struct sample_key key);

/* Copies what describes the profile as a whole: its unit, window, target and stats. */
void copier_facts(struct copier *copier);
