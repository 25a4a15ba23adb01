/* --trigger: joins the triggers to the flight recorder, and tells the user what happens. Without one, windows
 * pass through. */
#pragma once

#include "cli/record/flight_recorder.h"
#include "cli/record/triggers.h"

/* Set `triggers` and `flight.before_ns`; the rest starts as zero. */
struct episodes {
	struct triggers triggers;
	struct flight_recorder flight;
	struct trigger_watch watch;
	uint64_t count; /* that have begun */
};

/* Checks the options. With a trigger, sets the length of the recording's windows. */
struct error *episodes_prepare(struct episodes *episodes, uint64_t *window_ns);
struct error *episodes_watch(struct episodes *episodes, struct recorder *recorder);

/* The timeout for poll(), or a shorter one if the triggers are due sooner. */
int episodes_timeout_ms(const struct episodes *episodes, int timeout_ms);

/* Judges the triggers if they are due. A signal from the user counts as one. Returns whether to end the
 * window. */
bool episodes_want_cut(struct episodes *episodes, bool has_signal);

/* Replaces the window's profile by that of an episode which it completes, or by NULL. */
void episodes_take_window(struct episodes *episodes, struct recorded_window *window, size_t max_bytes);

/* Call it before the recorder is closed. */
void episodes_close(struct episodes *episodes);
