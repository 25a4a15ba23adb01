/*
 * One run of the real recorder, with all its threads, on a tape and a fake host. The test and the recorder
 * take turns: each function here returns only when the recorder has nothing more to do, or is stuck on a
 * file.
 */
#pragma once

#include "base/hashmap.h"
#include "fake_host.h"
#include "record/recorder.h"
#include "tape.h"
#include "tests/unit/seeded.h"

/* At the default rate, enough for a drain that asks for tables and another that publishes them. */
#define TWO_DRAINS_NS (400 * NS_PER_MS)

struct recording {
	struct record_settings settings; /* may be changed before the start */
	struct fake_host *host;
	struct tape *tape;
	struct recorder *recorder;
	uint64_t start_ns;
	bool is_consumer_stuck;      /* finished windows are left with the recorder */
	struct hashmap layout_marks; /* by pid */
	bool has_layout_marks;       /* as a kernel has that counts changes to mappings */
	bool loses_events;           /* what processes do is missing from the tape */

	VEC(struct recorded_window) windows;
	struct stats stats; /* the sum of the windows, as --stats reports it */
	bool has_ended;
};

/* For cmocka. A test's state is a recording that has not started. */
int recording_setup(void **state);
int recording_teardown(void **state);

#define RECORDING_TEST(name) cmocka_unit_test_setup_teardown(name, recording_setup, recording_teardown)

void recording_start(struct recording *recording);

/* Moves the clock on, and lets the recorder do each drain that falls due. */
void recording_advance(struct recording *recording, uint64_t duration_ns);

/* The same, up to a time that counts from the start. */
void recording_advance_to(struct recording *recording, uint64_t elapsed_ns);

/* Moves the clock on by a microsecond, and returns it. It gives each record and event a time of its own. */
uint64_t recording_tick(struct recording *recording);

void recording_cut(struct recording *recording);
void recording_end_stall(struct recording *recording);

/* Stops the recording if it still runs, and takes all its windows. */
void recording_finish(struct recording *recording);
