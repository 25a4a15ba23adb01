/* The summary's verdicts on Python's GIL. */
#include "tests/unit/sketch.h"

#define SERVE "main;p:serve@app.py;c:pthread_cond_timedwait;[waiting for the GIL];"
#define ASLEEP "k:futex_wait;[sleeping]"

static struct profile *waiting_profile(void)
{
	struct profile *profile = sketch_profile(10);

	profile->unit = UNIT_MICROSECONDS;
	return profile;
}

static void add_wait(struct profile *profile, uint32_t pid, const char *stack, double seconds)
{
	struct sample_key key = { sketch_thread(profile, "app", pid, pid, 0), sketch_stack(profile, stack),
				  NO_CPU, STATE_SLEEPING, 0 };

	profile_add_total(profile, (struct profile_total){ key, .count = 100, seconds * 1e6, 5000 });
}

static void add_python_thread(struct profile *profile, uint32_t pid, uint32_t tid, double cores)
{
	struct profile_function function = { .name = profile_string(profile, "work"),
					     .kind = KIND_INTERPRETED,
					     .language = profile_string(profile, "python") };
	frame_id frame = profile_frame(
		profile,
		(struct profile_frame){ NO_ADDRESS, .function = profile_function(profile, function) });
	struct sample_key key = { sketch_thread(profile, "app", pid, tid, 0),
				  profile_stack(profile, 0, frame), .cpu = NO_CPU };
	double samples = cores * (double)profile->duration_ns / (double)profile->period_ns;

	profile_add_total(profile, (struct profile_total){ key, .count = (uint64_t)samples, samples, 1 });
}

static void assert_verdict(const struct profile *profile, const char *pattern)
{
	AUTO_FREE char *text = sketch_write(profile, "summary", 160);

	assert_line(text, pattern);
}

static bool blames_the_gil(const struct profile *profile)
{
	AUTO_FREE char *text = sketch_write(profile, "summary", 160);

	return sketch_has_line(text, "Python's GIL");
}

static void test_the_holder_and_its_function_are_those_of_the_worst_process(void **state)
{
	AUTO_PROFILE profile = waiting_profile();

	(void)state;
	add_wait(profile, 7, SERVE "[held by indexer];[holder in tokenize];" ASLEEP, 4);
	add_wait(profile, 7, SERVE "[held by indexer];[holder in flush];" ASLEEP, 2);
	add_wait(profile, 7, SERVE "[held by logger];[holder in flush];" ASLEEP, 3);
	add_wait(profile, 7, SERVE ASLEEP, 1);
	add_wait(profile, 8, SERVE "[held by logger];[holder in flush];" ASLEEP, 9);
	assert_verdict(profile, "^=> threads of pid 7 waited 10.0 s for Python's GIL; thread indexer held it "
				"for 60% of that, most of all in tokenize$");
}

static void test_an_unknown_holder_is_left_out(void **state)
{
	AUTO_PROFILE profile = waiting_profile();

	(void)state;
	add_wait(profile, 7, SERVE ASLEEP, 5);
	assert_verdict(profile, "^=> threads of pid 7 waited 5.00 s for Python's GIL$");
}

static void test_short_waits_of_many_processes_do_not_add_up(void **state)
{
	AUTO_PROFILE profile = waiting_profile();

	(void)state;
	for (uint32_t pid = 10; pid < 40; pid++)
		add_wait(profile, pid, SERVE "[held by MainThread];" ASLEEP, 1);
	assert_false(blames_the_gil(profile));
}

static void test_a_cpu_profile_points_to_the_gil_only_if_threads_share_one_core(void **state)
{
	static const struct {
		double cores[3];
		bool are_processes;
		bool is_blamed;
	} cases[] = {
		{ { 0.33, 0.33, 0.33 }, false, true }, { { 0.7, 0.3, 0.1 }, false, true },
		{ { 0.33, 0.33, 0.33 }, true, false }, { { 0.95, 0.02, 0.02 }, false, false },
		{ { 0.2, 0.2, 0.2 }, false, false },   { { 0.7, 0.7, 0.7 }, false, false },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_PROFILE profile = sketch_profile(10);

		for (uint32_t thread = 0; thread < 3; thread++)
			add_python_thread(profile, cases[i].are_processes ? 7 + thread : 7, 7 + thread,
					  cases[i].cores[thread]);
		assert_int_equal(blames_the_gil(profile), cases[i].is_blamed);
	}
}

static void test_threads_of_another_language_have_no_gil(void **state)
{
	AUTO_PROFILE profile = sketch_profile(10);

	(void)state;
	for (uint32_t tid = 7; tid < 9; tid++)
		sketch_samples(profile, sketch_thread(profile, "app", 7, tid, 0), "main;p:work@app.rb", 5000);
	assert_false(blames_the_gil(profile));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_holder_and_its_function_are_those_of_the_worst_process),
		cmocka_unit_test(test_an_unknown_holder_is_left_out),
		cmocka_unit_test(test_short_waits_of_many_processes_do_not_add_up),
		cmocka_unit_test(test_a_cpu_profile_points_to_the_gil_only_if_threads_share_one_core),
		cmocka_unit_test(test_threads_of_another_language_have_no_gil),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
