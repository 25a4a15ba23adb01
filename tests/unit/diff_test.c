/* The diff's verdicts on simulated runs, whose true costs are known. */
#include <math.h>

#include "profile/diff/diff.h"
#include "profile/diff/gate.h"
#include "tests/unit/sketch.h"

#define MAX_RUNS 10

struct simulation {
	uint64_t seed;
	size_t runs_a_side;
	size_t functions; /* their costs fall as 1/n */
	double samples;   /* of the hottest */
	double machine_spread;
	double slowdown; /* of the second hottest, after */
};

static double normal(uint64_t *seed)
{
	double radius = (double)(1 + sketch_random(seed, 1000000)) / 1e6;

	return sqrt(-2 * log(radius)) * cos(2 * M_PI * (double)sketch_random(seed, 1000000) / 1e6);
}

static struct profile *simulate_run(struct simulation *simulation, bool is_after)
{
	struct profile *profile = sketch_profile(10);
	thread_id thread = sketch_thread(profile, "app", 1, 1, 0);
	double speed = 1 + simulation->machine_spread * normal(&simulation->seed);

	for (size_t rank = 1; rank <= simulation->functions; rank++) {
		AUTO_FREE char *stack = xasprintf("main;group%zu;f%zu", rank % 7, rank);
		double mean = simulation->samples / (double)rank * speed *
			      (1 + 0.01 * normal(&simulation->seed)) *
			      (is_after && rank == 2 ? 1 + simulation->slowdown : 1);

		sketch_samples(profile, thread, stack,
			       lround(fmax(mean + sqrt(mean) * normal(&simulation->seed), 0)));
	}
	return profile;
}

static const struct function_change *change_of(const struct profile_diff *diff, const char *name)
{
	for (function_id id = 0; id < diff->functions.len; id++) {
		if (strcmp(profile_text(diff->paths, diff->paths->functions.items[id].name), name) == 0)
			return &diff->functions.items[id];
	}
	fail_msg("no function %s", name);
	abort();
}

struct outcome {
	int found;        /* diffs that call f2 slower */
	int false_alarms; /* diffs that call an unchanged cost changed */
};

static struct outcome simulate(struct simulation simulation, int diffs)
{
	struct outcome outcome = { 0 };

	while (diffs--) {
		struct profile *runs[MAX_RUNS];
		struct diff_input input = { (const struct profile *const *)runs, simulation.runs_a_side,
					    .run_count = 2 * simulation.runs_a_side };
		CLEANUP(profile_diff_free) struct profile_diff diff = { 0 };

		for (size_t i = 0; i < input.run_count; i++)
			runs[i] = simulate_run(&simulation, i >= input.before_runs);
		assert_null(profile_diff_compute(&diff, &input));

		const struct function_change *changed =
			simulation.slowdown > 0 ? change_of(&diff, "f2") : NULL;
		bool alarm = !changed && change_is_real(&diff.whole);

		VEC_EACH(function, &diff.functions)
			alarm |= (function != changed && change_is_real(&function->self)) ||
				 (!changed && change_is_real(&function->total));
		outcome.false_alarms += alarm;
		outcome.found += changed && changed->self.low > 0;
		for (size_t i = 0; i < input.run_count; i++)
			profile_free(runs[i]);
	}
	return outcome;
}

static void test_equal_runs_are_quiet_despite_many_functions(void **state)
{
	(void)state;
	assert_in_range(simulate((struct simulation){ 1, 1, 500, 3000, 0.05, 0 }, 100).false_alarms, 0, 4);
	assert_in_range(simulate((struct simulation){ 2, 1, 3, 3000, 0.05, 0 }, 200).false_alarms, 0, 8);
	assert_in_range(simulate((struct simulation){ 3, 3, 100, 3000, 0.10, 0 }, 100).false_alarms, 0, 4);
}

static void test_a_tenth_slower_is_found_on_an_unsteady_machine(void **state)
{
	struct outcome pair = simulate((struct simulation){ 4, 1, 20, 30000, 0.01, 0.1 }, 100);
	struct outcome repeated = simulate((struct simulation){ 5, 5, 20, 6000, 0.02, 0.1 }, 100);

	(void)state;
	assert_in_range(pair.found, 80, 100);
	assert_in_range(repeated.found, 90, 100);
	assert_in_range(pair.false_alarms + repeated.false_alarms, 0, 8);
}

static void compare(struct profile_diff *diff, const struct profile *before, const struct profile *after)
{
	assert_null(
		profile_diff_compute(diff, &(struct diff_input){ (const struct profile *[]){ before, after },
								 1, .run_count = 2 }));
}

static void add_phase(struct profile *profile, const char *stack, size_t samples)
{
	struct sample_key key = { sketch_thread(profile, "app", 1, 1, 0), sketch_stack(profile, stack),
				  .cpu = 0 };

	while (samples--)
		profile_add_sample(profile,
				   (struct profile_sample){ key, 1, profile->samples.len * NS_PER_MS, 1 });
}

/* As independent draws, 100 more in 1,000 would be noise. */
static void test_long_phases_are_measured_more_exactly(void **state)
{
	AUTO_PROFILE before = sketch_profile(3);
	AUTO_PROFILE after = sketch_profile(3);
	CLEANUP(profile_diff_free) struct profile_diff diff = { 0 };

	(void)state;
	add_phase(before, "main;parse.isra.0", 1000);
	add_phase(after, "main;parse", 1100);
	add_phase(before, "main;render", 2000);
	add_phase(after, "main;render", 2000);
	compare(&diff, before, after);
	assert_true(change_of(&diff, "parse")->self.low > 0);
	assert_false(change_is_real(&change_of(&diff, "render")->self));
	assert_float_equal(diff_gate_judge(&diff, 0).increase, 100.0 / 3000, 1e-6);
}

static void test_unlike_rates_are_compared_as_time(void **state)
{
	AUTO_PROFILE before = sketch_profile(3);
	AUTO_PROFILE after = sketch_profile(3);
	CLEANUP(profile_diff_free) struct profile_diff diff = { 0 };

	(void)state;
	after->period_ns *= 10;
	add_phase(before, "main;walk;walk", 3000);
	add_phase(after, "main;walk;walk", 300);
	compare(&diff, before, after);
	assert_float_equal(change_of(&diff, "walk")->total.before, 3e6, 1);
	assert_float_equal(change_of(&diff, "walk")->total.after, 3e6, 1);
}

static struct profile *sleeper(double each)
{
	struct profile *profile = sketch_profile(2);
	struct sample_key key = { sketch_thread(profile, "app", 1, 1, 0),
				  sketch_stack(profile, "main;fetch;c:usleep;k:schedule;[sleeping]"), NO_CPU,
				  .state = STATE_SLEEPING };

	profile->unit = UNIT_MICROSECONDS;
	profile->event = profile_string(profile, "off-cpu");
	profile_add_total(profile, (struct profile_total){ key, .count = 10, 10 * each, each });
	return profile;
}

static void test_a_longer_wait_is_charged_to_the_function_that_waits(void **state)
{
	AUTO_PROFILE before = sleeper(75e3);
	AUTO_PROFILE after = sleeper(150e3);
	AUTO_PROFILE on_cpu = sketch_profile(2);
	CLEANUP(profile_diff_free) struct profile_diff diff = { 0 };
	CLEANUP(profile_diff_free) struct profile_diff refused = { 0 };
	struct error *error = profile_diff_compute(
		&refused,
		&(struct diff_input){ (const struct profile *[]){ before, on_cpu }, 1, .run_count = 2 });

	(void)state;
	compare(&diff, before, after);
	assert_true(change_of(&diff, "fetch")->self.low > 0);
	assert_string_equal(error->message, "cannot compare off-CPU time with CPU time");
	error_free(error);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_equal_runs_are_quiet_despite_many_functions),
		cmocka_unit_test(test_a_tenth_slower_is_found_on_an_unsteady_machine),
		cmocka_unit_test(test_long_phases_are_measured_more_exactly),
		cmocka_unit_test(test_unlike_rates_are_compared_as_time),
		cmocka_unit_test(test_a_longer_wait_is_charged_to_the_function_that_waits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
