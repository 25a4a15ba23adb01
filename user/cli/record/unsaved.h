/*
 * The windows that no output has taken. They are held as one profile, and if the recording ends that way, it
 * is saved in a temporary folder.
 */
#pragma once

#include "profile/profile.h"

/* Zero is empty. */
struct unsaved_windows {
	struct profile *profile;
	uint64_t held;    /* the latest windows, which are in the profile */
	uint64_t dropped; /* earlier ones, to bound the memory */
};

/*
 * Takes the profile. An output can fail for days, so earlier windows are dropped once they pass `max_bytes`.
 */
void unsaved_add(struct unsaved_windows *unsaved, struct profile *window, size_t max_bytes);

/* Saves what is held, if anything, and prints where. */
void unsaved_save(const struct unsaved_windows *unsaved);

void unsaved_clear(struct unsaved_windows *unsaved);
