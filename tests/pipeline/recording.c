#include "recording.h"

#include <unistd.h>

#include "record/hint.h"

#define POLL_US 50

int recording_setup(void **state)
{
	struct recording *recording = NEW(struct recording);

	recording->host = fake_host_new();
	recording->tape = tape_new();
	recording->settings.host = &recording->host->host;
	recording->settings.capture = &recording->tape->capture;
	*state = recording;
	return 0;
}

int recording_teardown(void **state)
{
	struct recording *recording = *state;

	fake_host_end_stall(recording->host);
	recorder_close(recording->recorder);
	VEC_EACH(window, &recording->windows)
		profile_free(window->profile);
	VEC_FREE(&recording->windows);
	VEC_FREE(&recording->settings.target.pids);
	hashmap_free(&recording->layout_marks);
	tape_free(recording->tape);
	fake_host_free(recording->host);
	free(recording);
	return 0;
}

static void take_windows(struct recording *recording, bool waits_for_last)
{
	for (struct recorded_window window; recorder_take(recording->recorder, waits_for_last, &window);) {
		VEC_PUSH(&recording->windows, window);
		stats_add(&recording->stats, &window.stats);
		hint_choose(&recording->stats);
		recording->has_ended = window.is_last;
	}
}

/* Returns when the next drain is due, or 0 if the recording is over. */
static uint64_t await_recorder(struct recording *recording)
{
	tape_await_rest(recording->tape);
	while (!recorder_is_idle(recording->recorder) && !recording->host->is_stalling)
		usleep(POLL_US);

	/* The tracker may have stopped the recording meanwhile. */
	uint64_t due_ns = tape_await_rest(recording->tape);

	if (!due_ns)
		fake_host_end_stall(recording->host);
	if (!due_ns || !recording->is_consumer_stuck)
		take_windows(recording, !due_ns);
	return due_ns;
}

static void assert_no_error(const struct error *error)
{
	if (error)
		fail_msg("%s", error->message);
}

void recording_start(struct recording *recording)
{
	recording->start_ns = recording->host->now_ns;
	assert_no_error(recorder_open(&recording->settings, &recording->recorder));
	assert_no_error(recorder_start(recording->recorder));
	await_recorder(recording);
}

void recording_advance(struct recording *recording, uint64_t duration_ns)
{
	uint64_t until_ns = recording->host->now_ns + duration_ns;
	uint64_t due_ns = recording->recorder ? tape_await_rest(recording->tape) : 0;

	for (; due_ns && due_ns <= until_ns; due_ns = await_recorder(recording)) {
		recording->host->now_ns = due_ns;
		recording->tape->capture.wake(&recording->tape->capture);
	}
	recording->host->now_ns = until_ns;
}

void recording_advance_to(struct recording *recording, uint64_t elapsed_ns)
{
	assert_true(recording->start_ns + elapsed_ns >= recording->host->now_ns);
	recording_advance(recording, recording->start_ns + elapsed_ns - recording->host->now_ns);
}

uint64_t recording_tick(struct recording *recording)
{
	/* A drain that falls on the new time must come after what the caller is about to write. */
	recording_advance(recording, NS_PER_US - 1);
	return ++recording->host->now_ns;
}

void recording_cut(struct recording *recording)
{
	recorder_cut(recording->recorder);
	await_recorder(recording);
}

void recording_end_stall(struct recording *recording)
{
	assert_true(recording->host->is_stalling);
	fake_host_end_stall(recording->host);
	await_recorder(recording);
}

void recording_finish(struct recording *recording)
{
	recorder_stop(recording->recorder);
	await_recorder(recording);
	assert_true(recording->has_ended);
}
