/* The gate's results on simulated changes to one program, whose true costs are known. */
#include <math.h>

#include "profile/diff/diff.h"
#include "profile/diff/gate.h"
#include "tests/unit/sketch.h"

#define RUNS 3
#define LIMIT 0.05

/* Lines of "STACK SAMPLES". A stack that starts with * stands for 25 callers, which share the samples. */
#define REST "main;render 3000,main;store 2000,main;log 1000,main;render;lex 500,"
#define BASE REST "main;parse 2000,main;parse;lex 1000,*;alloc 1000"

struct side {
	const char *costs;
	double sleep_seconds;
	double queued_seconds;
};

static double normal(uint64_t *seed)
{
	double radius = (double)(1 + sketch_random(seed, 1000000)) / 1e6;

	return sqrt(-2 * log(radius)) * cos(2 * M_PI * (double)sketch_random(seed, 1000000) / 1e6);
}

static void add_cost(struct profile *profile, const char *stack, double mean, uint64_t *seed)
{
	long count = lround(mean * (1 + 0.01 * normal(seed)) + sqrt(mean) * normal(seed));

	if (count > 0)
		sketch_samples(profile, sketch_thread(profile, "app", 1, 1, 0), stack, count);
}

static struct profile *simulate_run(struct side side, uint64_t *seed)
{
	struct profile *profile = sketch_profile(0);
	AUTO_FREE char *copy = xstrdup(side.costs);
	double speed = 1 + 0.02 * normal(seed);

	for (char *rest = copy, *line; (line = strsep(&rest, ","));) {
		const char *stack = strsep(&line, " ");
		double mean = speed * strtod(line, NULL);

		if (stack[0] != '*')
			add_cost(profile, stack, mean, seed);
		for (int caller = 0; stack[0] == '*' && caller < 25; caller++) {
			AUTO_FREE char *path = xasprintf("main;caller%d%s", caller, stack + 1);

			add_cost(profile, path, mean / 25, seed);
		}
	}
	profile->target = profile_string(profile, "command app");
	profile->stats.queued_ns = (uint64_t)(side.queued_seconds * NS_PER_SECOND);
	profile->duration_ns = (uint64_t)(profile_total_weight(profile) * NS_PER_MS +
					  (side.sleep_seconds + side.queued_seconds) * NS_PER_SECOND);
	return profile;
}

static struct diff_gate judge(struct side before, struct side after, size_t runs_a_side, uint64_t seed)
{
	VEC(struct profile *) runs = { 0 };
	CLEANUP(profile_diff_free) struct profile_diff diff = { 0 };

	seed <<= 32;
	for (size_t i = 0; i < 2 * runs_a_side; i++)
		VEC_PUSH(&runs, simulate_run(i < runs_a_side ? before : after, &seed));
	assert_null(
		profile_diff_compute(&diff, &(struct diff_input){ (const struct profile *const *)runs.items,
								  runs_a_side, .run_count = runs.len }));
	VEC_EACH(run, &runs)
		profile_free(*run);
	VEC_FREE(&runs);
	return diff_gate_judge(&diff, LIMIT);
}

static int count_failures(struct side before, struct side after, int trials)
{
	int failures = 0;

	for (int trial = 1; trial <= trials; trial++)
		failures += judge(before, after, RUNS, trial).result == GATE_FAIL;
	return failures;
}

static void test_moved_cost_passes_in_both_directions(void **state)
{
	static const char *const changes[][2] = {
		{ "nothing", BASE },
		{ "renamed", REST "main;read 2000,main;read;lex 1000,*;alloc 1000" },
		{ "split into callees",
		  REST "main;parse;head 1200,main;parse;body 800,main;parse;lex 1000,*;alloc 1000" },
		{ "split into siblings",
		  REST "main;parse 800,main;check 1200,main;parse;lex 1000,*;alloc 1000" },
		{ "inlined", REST "main 2000,main;lex 1000,*;alloc 1000" },
		{ "inlined in one caller", REST "main;parse 3000,*;alloc 1000" },
		{ "renamed and inlined", REST "main;read 3000,*;alloc 1000" },
		{ "wrapped", REST "main;retry;parse 2000,main;retry;parse;lex 1000,*;alloc 1000" },
		{ "a common helper renamed", REST "main;parse 2000,main;parse;lex 1000,*;obtain 1000" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(changes); i++) {
		struct side base = { .costs = BASE }, changed = { .costs = changes[i][1] };
		int alarms = count_failures(base, changed, 20) + count_failures(changed, base, 20);

		if (alarms > 1)
			fail_msg("%s: %d false alarms in 40", changes[i][0], alarms);
	}
}

static void test_regressions_fail_even_beside_moved_cost(void **state)
{
	static const char *const changes[][2] = {
		{ "slower", REST "main;parse 3000,main;parse;lex 1000,*;alloc 1000" },
		{ "slower, and another faster", REST "main;parse 3000,main;parse;lex 1000,*;alloc 100" },
		{ "renamed and slower", REST "main;read 3000,main;read;lex 1000,*;alloc 1000" },
		{ "renamed, and its callee slower", REST "main;read 2000,main;read;lex 2000,*;alloc 1000" },
		{ "renamed, and another slower", REST "main;read 2000,main;read;lex 1000,*;alloc 2000" },
		{ "inlined and slower", REST "main 3000,main;lex 1000,*;alloc 1000" },
		{ "a new function", BASE ",main;audit 1000" },
		{ "a new function with many callers", BASE ",*;audit 1000" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(changes); i++) {
		int found = count_failures((struct side){ .costs = BASE },
					   (struct side){ .costs = changes[i][1] }, 20);

		if (found < 19)
			fail_msg("%s: found in %d of 20", changes[i][0], found);
	}
}

static void test_a_sleep_fails_but_a_busy_machine_does_not(void **state)
{
	struct side base = { .costs = BASE }, sleeping = { BASE, .sleep_seconds = 3 };

	(void)state;
	assert_in_range(count_failures(base, sleeping, 20), 19, 20);
	assert_true(judge(base, sleeping, RUNS, 1).increase_is_elapsed);
	assert_in_range(count_failures(base, (struct side){ BASE, .queued_seconds = 20 }, 40), 0, 1);
}

static void test_the_runs_that_are_asked_for_settle_the_result(void **state)
{
	struct side base = { .costs = BASE };
	int settled = 0;

	(void)state;
	for (int trial = 1; trial <= 20; trial++) {
		struct diff_gate gate = judge(base, base, 2, trial);

		assert_int_equal(gate.result, GATE_INCONCLUSIVE);
		assert_true(gate.reach > LIMIT && gate.more_runs > 0);
		settled += judge(base, base, 2 + MIN(gate.more_runs, 30), trial).result == GATE_PASS;
	}
	assert_in_range(settled, 15, 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_moved_cost_passes_in_both_directions),
		cmocka_unit_test(test_regressions_fail_even_beside_moved_cost),
		cmocka_unit_test(test_a_sleep_fails_but_a_busy_machine_does_not),
		cmocka_unit_test(test_the_runs_that_are_asked_for_settle_the_result),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
