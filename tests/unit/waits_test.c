/* The arithmetic of waits: how one divides into states, and how those not captured are made up for. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "include/wait_split.h"
#include "record/offcpu/wait_sampling.h"

enum {
	UNKNOWN_STACK,
	FIRST_STACK,
	SECOND_STACK,
	STACK_COUNT
};

struct settled {
	double weight[STACK_COUNT];
	uint64_t count[STACK_COUNT];
};

static void assert_split(struct wait_facts wait, uint64_t until_ns, uint64_t runnable_ns,
			 uint64_t throttled_ns)
{
	struct wait_split split = wait_split(&wait, until_ns);

	assert_int_equal(split.runnable_ns, runnable_ns);
	assert_int_equal(split.throttled_ns, throttled_ns);
}

static void a_sleep_lasts_until_its_wake_up(void **state __attribute__((unused)))
{
	struct wait_facts wait = { .begin_ns = 100, .state = WAIT_IO };

	assert_split(wait, 900, 900, 900);
	wait.woken_ns = 600;
	wait.woken_state = WAIT_RUNNABLE;
	assert_split(wait, 900, 600, 900);
	assert_split(wait, 500, 500, 500);
	wait.woken_state = WAIT_THROTTLED;
	assert_split(wait, 900, 600, 600);
	/* The clock of another CPU. */
	wait.woken_ns = 99;
	assert_split(wait, 900, 100, 100);
}

static void throttling_takes_the_end_of_the_time_in_the_queue(void **state __attribute__((unused)))
{
	assert_split((struct wait_facts){ 100, .state = WAIT_RUNNABLE }, 900, 100, 900);
	assert_split((struct wait_facts){ 100, .state = WAIT_THROTTLED }, 900, 100, 100);
	assert_split((struct wait_facts){ 100, .throttled_ns = 300, .state = WAIT_RUNNABLE }, 900, 100, 600);
	assert_split(
		(struct wait_facts){ 100, 700, 5000, .state = WAIT_SLEEPING, .woken_state = WAIT_RUNNABLE },
		900, 700, 700);
}

static void take(void *context, struct profile_sample sample, label_id labels __attribute__((unused)))
{
	struct settled *settled = context;

	settled->weight[sample.key.stack] += sample.weight;
	settled->count[sample.key.stack] += sample.count;
}

static struct profile_sample sleep_of(stack_id stack, double weight)
{
	return (struct profile_sample){ { .stack = stack, .state = STATE_SLEEPING }, 1, 0, weight };
}

static void skipped_time_is_shared_by_what_each_wait_stands_for(void **state __attribute__((unused)))
{
	struct wait_sampling wait_sampling = { 0 };
	struct settled settled = { 0 };

	wait_sampling_skip(&wait_sampling, sleep_of(UNKNOWN_STACK, 50), false);
	wait_sampling_hold(&wait_sampling, sleep_of(FIRST_STACK, 10), 0, false, 30);
	wait_sampling_hold(&wait_sampling, sleep_of(SECOND_STACK, 50), 0, false, 2);
	wait_sampling_skip(&wait_sampling, sleep_of(UNKNOWN_STACK, 150), false);
	wait_sampling_settle(&wait_sampling, take, &settled);
	assert_true(fabs(settled.weight[FIRST_STACK] - (10 + 150)) < 1e-3);
	assert_true(fabs(settled.weight[SECOND_STACK] - (50 + 50)) < 1e-3);
	assert_int_equal(settled.count[FIRST_STACK], 16);
	assert_int_equal(settled.count[UNKNOWN_STACK], 0);
}

static void no_wait_stands_for_those_of_another_kind(void **state __attribute__((unused)))
{
	struct wait_sampling wait_sampling = { 0 };
	struct settled settled = { 0 };
	struct profile_sample other_thread = sleep_of(UNKNOWN_STACK, 100);
	struct profile_sample other_state = sleep_of(UNKNOWN_STACK, 200);

	other_thread.key.thread = 1;
	other_state.key.state = STATE_RUNNABLE;
	wait_sampling_hold(&wait_sampling, sleep_of(FIRST_STACK, 10), 0, false, 99);
	wait_sampling_skip(&wait_sampling, other_thread, false);
	wait_sampling_skip(&wait_sampling, other_state, false);
	wait_sampling_skip(&wait_sampling, sleep_of(UNKNOWN_STACK, 4000), true);
	wait_sampling_settle(&wait_sampling, take, &settled);
	assert_true(fabs(settled.weight[FIRST_STACK] - 10) < 1e-3);
	assert_true(fabs(settled.weight[UNKNOWN_STACK] - 4300) < 1e-3);
}

static void a_storm_keeps_its_total_and_its_split(void **state __attribute__((unused)))
{
	struct wait_sampling wait_sampling = { 0 };
	struct settled truth = { 0 }, settled = { 0 };
	unsigned int seed = 1;

	for (int i = 0; i < 1000000; i++) {
		stack_id stack = i % 10 ? FIRST_STACK : SECOND_STACK;
		double length = 1 + rand_r(&seed) % (stack == FIRST_STACK ? 4 : 60);
		int one_in = i < 500000 ? 20 : 200;

		take(&truth, sleep_of(stack, length), 0);
		if (rand_r(&seed) % one_in)
			wait_sampling_skip(&wait_sampling, sleep_of(UNKNOWN_STACK, length), false);
		else
			wait_sampling_hold(&wait_sampling, sleep_of(stack, length), 0, false, one_in - 1);
	}
	wait_sampling_settle(&wait_sampling, take, &settled);

	double total = truth.weight[FIRST_STACK] + truth.weight[SECOND_STACK];

	assert_true(fabs((settled.weight[FIRST_STACK] + settled.weight[SECOND_STACK]) / total - 1) < 1e-6);
	assert_true(fabs(settled.weight[FIRST_STACK] / total - (truth.weight[FIRST_STACK] / total)) < 0.03);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sleep_lasts_until_its_wake_up),
		cmocka_unit_test(throttling_takes_the_end_of_the_time_in_the_queue),
		cmocka_unit_test(skipped_time_is_shared_by_what_each_wait_stands_for),
		cmocka_unit_test(no_wait_stands_for_those_of_another_kind),
		cmocka_unit_test(a_storm_keeps_its_total_and_its_split),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
