/* Finds the moments at which a program that is otherwise steady does something else. */
#pragma once

#include "profile/measure.h"

enum episode_kind {
	EPISODE_BURST, /* CPU use rises, or one rare call takes it over */
	EPISODE_STALL, /* the CPU use of a busy program falls to nearly nothing */
};

/*
 * Appends the episodes of one cause, in order, to an empty list. There are none for steady work, for work
 * that is uneven all the time, and if the profile has no sample times.
 */
void episodes_find(const struct profile *profile, enum episode_kind kind, time_ranges *episodes);

/* The episode that holds this time, or NULL. */
const struct time_range *episodes_at(const time_ranges *episodes, uint64_t time_ns);

/*
 * For each stack, the id of its path of functions, whatever the addresses in them. That is the first stack
 * with this path. The caller frees the result.
 */
NEVER_NULL stack_id *episodes_paths(const struct profile *profile);
