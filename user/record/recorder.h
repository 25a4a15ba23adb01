/*
 * A recording: from a description of what to sample to one profile per window. The work happens on threads of
 * its own. Open it, start it, take windows until the last, and close it.
 */
#pragma once

#include "record/recorded_window.h"
#include "record/settings.h"

struct plan;
struct recorder;

/* Checks the target and the privileges, and opens the capture. Samples nothing yet. */
struct error *recorder_open(const struct record_settings *settings, struct recorder **recorder);

/* Returns the next warning about this recording on this host, or NULL. The caller frees it. */
struct error *recorder_take_warning(struct recorder *recorder);

/* What the probes have to tell the user while they run, for the caller to free. NULL if there is no more. */
char *recorder_take_notice(struct recorder *recorder);

const struct backend_choice *recorder_backend(const struct recorder *recorder);

const struct plan *recorder_plan(const struct recorder *recorder);

struct error *recorder_start(struct recorder *recorder);

/* Ends the window now, and begins the next. */
void recorder_cut(struct recorder *recorder);

/* Ends the recording now. Its last window follows. */
void recorder_stop(struct recorder *recorder);

/* Readable while a window is ready. */
int recorder_fd(const struct recorder *recorder);

/* The oldest window that is ready. False if there is none: with `waits`, only after the last. */
bool recorder_take(struct recorder *recorder, bool waits, struct recorded_window *window);

/* Whether all that was drained so far has been dealt with, on every thread. */
bool recorder_is_idle(const struct recorder *recorder);

/* The highest sampled CPU use over about 200 ms, since the last call. */
double recorder_take_peak_cores(struct recorder *recorder);

struct record_progress {
	const char *target; /* "pid 4242 (redis-server)" */
	uint64_t elapsed_ns;
	uint64_t samples;
	uint64_t lost;
	bool has_stopped; /* it is only finishing */
	bool target_has_gone;
};

struct record_progress recorder_progress(const struct recorder *recorder);

/* Stops it if need be, and drops the windows that were not taken. Takes NULL. */
void recorder_close(struct recorder *recorder);
