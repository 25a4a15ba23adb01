/* Which windows of a recording end up in which episode. */
#include "cli/record/flight_recorder.h"
#include "tests/unit/sketch.h"

#define STEP_MS 200
#define ROOM (100 << 20)

struct episode {
	uint64_t first_second;
	uint64_t seconds;
};

typedef VEC(struct episode) episode_list;

/* Each character is one second: `!` if one trigger fires throughout, and `+` if another does too. Each window
 * has one sample. */
static episode_list fly(const char *seconds, uint64_t before_seconds, size_t max_bytes)
{
	CLEANUP(flight_recorder_free)
	struct flight_recorder flight = { .before_ns = before_seconds * NS_PER_SECOND };
	episode_list episodes = { 0 };

	for (uint64_t second = 0; seconds[second]; second++) {
		struct profile *window = sketch_profile(1);

		for (uint64_t ms = STEP_MS; ms <= 1000; ms += STEP_MS)
			flight_recorder_judge(&flight,
					      seconds[second] == '!'   ? 2
					      : seconds[second] == '+' ? 6
								       : 0,
					      (second * 1000 + ms) * NS_PER_MS);
		window->start_unix_ns = (1 + second) * NS_PER_SECOND;
		sketch_samples(window, sketch_thread(window, "app", 1, 1, 0), "main", 1);

		AUTO_PROFILE joined = flight_recorder_add(&flight, window, !seconds[second + 1], max_bytes);

		if (!joined)
			continue;
		assert_true(profile_total_weight(joined) == (double)joined->duration_ns / NS_PER_SECOND);
		VEC_PUSH(&episodes, (struct episode){ joined->start_unix_ns / NS_PER_SECOND - 1,
						      joined->duration_ns / NS_PER_SECOND });
	}
	return episodes;
}

static void assert_episodes(const char *seconds, uint64_t before_seconds, size_t max_bytes,
			    const char *expected)
{
	episode_list episodes = fly(seconds, before_seconds, max_bytes);
	CLEANUP(buffer_free) struct buffer text = { 0 };

	VEC_EACH(episode, &episodes)
		buffer_printf(&text, "%d+%d ", (int)episode->first_second, (int)episode->seconds);
	assert_string_equal(buffer_text(&text), expected);
	VEC_FREE(&episodes);
}

static void test_an_episode_has_the_time_before_and_the_quiet_after(void **state)
{
	(void)state;
	assert_episodes("..........", 3, ROOM, "");
	assert_episodes("..........!!......", 3, ROOM, "7+7 ");
	assert_episodes("..........!.!.....", 3, ROOM, "7+8 ");
	assert_episodes(".!...!............", 3, ROOM, "0+4 4+4 ");
	assert_episodes(".........!", 3, ROOM, "6+4 ");
}

static void test_a_trigger_that_never_stops_gives_one_episode(void **state)
{
	char seconds[201] = { 0 };

	(void)state;
	memset(seconds, '!', 200);
	assert_episodes(seconds, 3, ROOM, "0+61 ");
	memset(seconds + 190, '.', 5);
	assert_episodes(seconds, 3, ROOM, "0+61 192+8 ");
	seconds[100] = '+';
	assert_episodes(seconds, 3, ROOM, "0+61 97+6 192+8 ");
}

static void test_without_memory_an_episode_keeps_the_moment_of_the_trigger(void **state)
{
	(void)state;
	assert_episodes("..........!!!!....", 8, 1, "9+2 ");
}

static void test_no_window_is_in_two_episodes(void **state)
{
	(void)state;
	for (uint64_t round = 0; round < 100; round++) {
		uint64_t seed = round << 32, end = 0;
		char seconds[61] = { 0 };
		bool is_saved[60] = { 0 };

		for (int i = 0; i < 60; i++)
			seconds[i] = sketch_random(&seed, 6) ? '.' : '!';

		episode_list episodes = fly(seconds, 1 + round % 9, ROOM);

		VEC_EACH(episode, &episodes) {
			assert_true(episode->first_second >= end);
			end = episode->first_second + episode->seconds;
			memset(is_saved + episode->first_second, true, episode->seconds);
		}
		for (int i = 0; i < 60; i++)
			assert_true(is_saved[i] || seconds[i] == '.');
		VEC_FREE(&episodes);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_an_episode_has_the_time_before_and_the_quiet_after),
		cmocka_unit_test(test_a_trigger_that_never_stops_gives_one_episode),
		cmocka_unit_test(test_without_memory_an_episode_keeps_the_moment_of_the_trigger),
		cmocka_unit_test(test_no_window_is_in_two_episodes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
