/* A profile over time: bursts, stalls, the timeline and clock times. */
#include "tests/unit/sketch.h"

#define PERIOD_NS (10 * NS_PER_MS)
#define START_NS (1772373780 * NS_PER_SECOND) /* 2026-03-01 14:03:00 UTC */
#define COMMAND "main;serve;call;"

/* Gives the stack of one thread at a moment, or NULL if it sleeps. */
typedef const char *script(uint64_t ms, uint64_t *seed);

static struct profile *record(script *stack_at, uint64_t seconds, uint64_t seed)
{
	struct profile *profile = sketch_profile((double)seconds);
	thread_id thread = sketch_thread(profile, "server", 1, 1, 0);

	profile->period_ns = PERIOD_NS;
	profile->start_unix_ns = START_NS;
	for (uint64_t ns = 0; ns < profile->duration_ns; ns += PERIOD_NS) {
		const char *stack = stack_at(ns / NS_PER_MS, &seed);

		if (stack)
			profile_add_sample(
				profile,
				(struct profile_sample){
					{ thread, sketch_stack(profile, stack), .cpu = NO_CPU }, 1, ns, 1 });
	}
	return profile;
}

static char *write_recording(script *stack_at, uint64_t seconds, const char *format)
{
	AUTO_PROFILE profile = record(stack_at, seconds, 0);

	return sketch_write(profile, format, 160);
}

static const char *busy(uint64_t ms, uint64_t *seed)
{
	static const char *const stacks[] = { COMMAND "get;find", COMMAND "set;insert", "main;serve;parse",
					      "main;reply" };

	(void)ms;
	return stacks[sketch_random(seed, ARRAY_LEN(stacks))];
}

static const char *light(uint64_t ms, uint64_t *seed)
{
	return sketch_random(seed, 5) ? NULL : busy(ms, seed);
}

static const char *busy_with_keys(uint64_t ms, uint64_t *seed)
{
	return ms % 10000 - 4230 < 480 ? COMMAND "keys;next" : busy(ms, seed);
}

static const char *light_with_a_spike(uint64_t ms, uint64_t *seed)
{
	return ms - 12000 < 1000 ? COMMAND "del;release" : light(ms, seed);
}

static const char *busy_with_a_pause(uint64_t ms, uint64_t *seed)
{
	return ms - 7000 < 600 ? NULL : busy(ms, seed);
}

static const char *starting(uint64_t ms, uint64_t *seed)
{
	return ms < 1500 ? "main;load" : light(ms, seed);
}

static const char *long_requests(uint64_t ms, uint64_t *seed)
{
	(void)seed;
	return ms % 1200 < 300 ? COMMAND "render" : NULL;
}

static void test_a_burst_is_found_even_if_the_load_stays_flat(void **state)
{
	AUTO_FREE char *text = write_recording(busy_with_keys, 30, "summary");

	(void)state;
	assert_line(text, "^From 2026-03-01 14:03:00 UTC, CPU use: .* up to 1.0[0-9] cores$");
	assert_line(
		text,
		"^=> 3 bursts of up to (4[0-9]|50)0 ms in next under keys, 10.0 s apart, the longest at 14:03:04.2[0-9]: see --time 4.2[0-9],4.7[0-9]$");
}

static void test_a_spike_and_a_stall_are_found(void **state)
{
	AUTO_FREE char *spike = write_recording(light_with_a_spike, 30, "summary");
	AUTO_FREE char *stall = write_recording(busy_with_a_pause, 30, "summary");

	(void)state;
	assert_line(spike, "^=> a burst of 1.0[0-9] s in release under del, at 14:03:1[12]");
	assert_null(strstr(spike, "blocked"));
	assert_line(stall, "^=> a stall of 600 ms, at 14:03:07.00: .*--wall");
}

static void test_steady_work_has_no_episode(void **state)
{
	script *const scripts[] = { busy, light, starting, long_requests };

	(void)state;
	for (uint64_t round = 0; round < 60; round++) {
		AUTO_PROFILE profile = record(scripts[round % ARRAY_LEN(scripts)], 10 + round, round << 32);
		AUTO_FREE char *text = sketch_write(profile, "summary", 100);

		if (strstr(text, "burst") || strstr(text, "stall"))
			fail_msg("%s", text);
	}
}

static void test_a_gap_between_windows_is_no_stall(void **state)
{
	AUTO_PROFILE profile = record(busy_with_a_pause, 10, 0);

	(void)state;
	VEC_PUSH(&profile->recorded, (struct time_range){ 0, 7 * NS_PER_SECOND });
	VEC_PUSH(&profile->recorded, (struct time_range){ 7600 * NS_PER_MS, 10 * NS_PER_SECOND });

	AUTO_FREE char *text = sketch_write(profile, "summary", 100);

	assert_null(strstr(text, "stall"));
	assert_line(text, "CPU use: .*\\?\\?");
}

static void test_the_timeline_marks_the_slice_of_a_spike(void **state)
{
	AUTO_FREE char *text = write_recording(light_with_a_spike, 30, "timeline");

	(void)state;
	assert_line(text, "^! 2026-03-01 14:03:12 UTC +1.00 s +1.00 +1.00 +100% release +--time 12,13$");
	assert_line(text, ": 1 of 30$");
}

/* In seconds from the start of a profile that runs from 14:03 for `hours`. -1 for no end. */
static void assert_range(const char *from, const char *to, uint64_t hours, uint64_t start, int64_t end)
{
	const struct profile profile = { .start_unix_ns = START_NS,
					 .duration_ns = hours * 3600 * NS_PER_SECOND };
	struct view view = { .has_time = true, .to_ns = UINT64_MAX };

	assert_null(from ? clock_time_parse(from, &view.from_clock) : NULL);
	assert_null(to ? clock_time_parse(to, &view.to_clock) : NULL);
	view = view_with_offsets(&view, &profile);
	assert_int_equal(view.from_ns, start * NS_PER_SECOND);
	assert_int_equal(view.to_ns, end < 0 ? UINT64_MAX : end * NS_PER_SECOND);
}

static void test_clock_times_become_offsets(void **state)
{
	static const char *const bad[] = {
		"25:00", "14:", "14:03x", "14:03:10ZZ", "2026-13-01T14:03", "9999-01-01T00:00", "-:"
	};
	struct clock_time time;

	(void)state;
	assert_range("14:04", "14:04:30.0", 1, 60, 90);
	assert_range("14:00", NULL, 1, 0, -1);
	assert_range(NULL, "14:05", 1, 0, 120);
	assert_range("01:00", "14:13", 1, 0, 600);
	assert_range("23:03", "01:03", 20, 32400, 39600);
	assert_range("2026-03-02T14:03", "14:04", 48, 86400, 86460);
	setenv("TZ", "CET-1", 1);
	tzset();
	assert_range("15:04", "14:05Z", 1, 60, 120);
	assert_range("2026-03-01 15:04 CET", "2026-03-01 14:05 UTC", 1, 60, 120);
	for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
		struct error *error = clock_time_parse(bad[i], &time);

		assert_non_null(error);
		error_free(error);
	}
}

static int use_utc(void **state)
{
	(void)state;
	setenv("TZ", "UTC0", 1);
	tzset();
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_burst_is_found_even_if_the_load_stays_flat),
		cmocka_unit_test(test_a_spike_and_a_stall_are_found),
		cmocka_unit_test(test_steady_work_has_no_episode),
		cmocka_unit_test(test_a_gap_between_windows_is_no_stall),
		cmocka_unit_test(test_the_timeline_marks_the_slice_of_a_spike),
		cmocka_unit_test(test_clock_times_become_offsets),
	};

	return cmocka_run_group_tests(tests, use_utc, NULL);
}
