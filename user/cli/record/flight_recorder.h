/*
 * Holds the latest windows of a recording, and joins them into one profile for each episode: the time before
 * a trigger fired, and the time until it has been quiet again. Times are from the start of the recording.
 */
#pragma once

#include "profile/profile.h"

#define MAX_TRIGGERS 8
#define EVENT_TRIGGER 1U /* the bit for what happens once, such as a kill. It is never muted */

struct held_window {
	struct profile *profile;
	uint64_t end_ns;
};

enum episode_phase {
	PHASE_WAITING,
	PHASE_OPEN,
	PHASE_CLOSING, /* it has ended, and its last window is still to come */
};

/* Set `before_ns`; the rest starts as zero. */
struct flight_recorder {
	uint64_t before_ns;

	VEC(struct held_window) windows;
	uint64_t held_until_ns;
	enum episode_phase phase;
	uint64_t opened_ns;
	uint64_t closed_ns;
	uint64_t fired_ns[MAX_TRIGGERS]; /* the last time */
	unsigned int
		muted; /* the triggers that outlasted an episode. Each counts again once it has been quiet */
	bool has_lacked_memory;
};

/* The length for the recording's windows. */
uint64_t flight_recorder_window_ns(uint64_t before_ns);

enum episode_change {
	EPISODE_UNCHANGED,
	EPISODE_BEGAN,
	EPISODE_ENDED, /* end the current window now */
};

/* `fired` has a bit for each trigger. */
enum episode_change flight_recorder_judge(struct flight_recorder *flight, unsigned int fired,
					  uint64_t now_ns);

/* Takes the window. Returns the profile of an episode that it completes, which the caller frees; or NULL. */
struct profile *flight_recorder_add(struct flight_recorder *flight, struct profile *window, bool is_last,
				    size_t max_bytes);

void flight_recorder_free(struct flight_recorder *flight);
