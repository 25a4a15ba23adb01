/* Applies the rules of activity_rules.h to the samples of a profile. */
#pragma once

#include "profile/classify/activity_rules.h"
#include "profile/profile.h"

struct activities {
	struct stack_activity *stacks; /* by stack_id */
	thread_rule_set *threads;      /* by thread_id: the rules that match its name */
};

void activities_find(struct activities *activities, const struct profile *profile);
void activities_free(struct activities *activities);

/* For a wait, this is what the waiting thread was doing, and not its waker. Never NULL. */
const struct activity_rule *activities_rule(const struct activities *activities, struct sample_key key);

/* "GC", "page faults". */
const char *activity_name(enum activity activity);
