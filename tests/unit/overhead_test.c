/* The budget of --heap, with made-up readings. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "capture/probes/overhead.h"

#define STEP_NS (100 * NS_PER_MS)
#define NEVER 1000

/* What happens in each step. An allocation costs 10 us. */
struct load {
	uint64_t allocations;
	uint64_t cpu_ns;
	uint64_t queued_ns;
};

static struct overhead_meter new_meter(double max_overhead, bool is_command)
{
	return overhead_meter_new((struct hit_costs){ 2000, 6000 }, max_overhead, is_command,
				  (struct overhead_reading){ 0 });
}

/* Returns the step in which the probes must go, from 1; or NEVER. */
static int steps_with_busiest(struct overhead_meter *meter, struct load load, uint64_t most_allocations)
{
	for (int step = 1; step < NEVER; step++) {
		struct overhead_reading reading = meter->last;

		reading.time_ns += STEP_NS;
		reading.cpu_ns += load.cpu_ns;
		reading.queued_ns += load.queued_ns;
		reading.allocations += load.allocations;
		reading.most_allocations = most_allocations;
		reading.emulated_hits += 2 * load.allocations;
		reading.stepped_hits += load.allocations;
		if (!overhead_meter_take(meter, reading))
			return step;
	}
	return NEVER;
}

/* Each CPU has a thread, and they allocate alike. */
static int steps_until_detached(struct overhead_meter *meter, struct load load)
{
	return steps_with_busiest(meter, load, load.allocations / MAX(load.cpu_ns / STEP_NS, 1));
}

static void assert_description(const struct overhead_meter *meter, const char *expected)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	overhead_describe(meter, &text);
	assert_string_equal(buffer_text(&text), expected);
}

static void the_slowdown_is_relative_to_the_time_outside_the_probes(void **state __attribute__((unused)))
{
	struct overhead_meter meter = new_meter(0.2, false);

	assert_int_equal(steps_until_detached(&meter, (struct load){ 1600, STEP_NS, 0 }), NEVER);
	assert_description(&meter, "16000 allocations a second slow the target by about 19%");
	assert_int_equal(steps_until_detached(&meter, (struct load){ 2100, STEP_NS, 0 }), 77);
}

static void a_target_that_only_allocates_is_left_at_once(void **state __attribute__((unused)))
{
	struct load load = { 9000, STEP_NS, 0 };
	struct overhead_meter process = new_meter(0.2, false), command = new_meter(0.2, true);
	struct overhead_meter unlimited = new_meter(INFINITY, false);

	assert_int_equal(steps_until_detached(&process, load), 2);
	assert_description(&process, "90000 allocations a second slow the target by more than 300%");
	assert_int_equal(steps_until_detached(&command, load), 5);
	assert_int_equal(steps_until_detached(&unlimited, (struct load){ 20000, STEP_NS, 0 }), NEVER);
}

static void more_cpus_allow_more_calls_and_a_throttled_target_fewer(void **state __attribute__((unused)))
{
	struct overhead_meter wide = new_meter(0.2, false), throttled = new_meter(0.2, false);

	assert_int_equal(steps_until_detached(&wide, (struct load){ 9000, 8 * STEP_NS, 0 }), NEVER);
	assert_int_equal(
		steps_until_detached(&throttled, (struct load){ 1000, STEP_NS / 5, STEP_NS / 5 * 4 }), 13);
}

static void threads_that_compute_do_not_hide_one_that_allocates(void **state __attribute__((unused)))
{
	struct overhead_meter wide = new_meter(0.2, false), crowded = new_meter(0.2, false);

	assert_int_equal(steps_with_busiest(&wide, (struct load){ 9000, 8 * STEP_NS, 0 }, 9000), 2);
	assert_description(&wide, "90000 allocations a second slow the target by more than 300%");
	/* Eight threads on one CPU. */
	assert_int_equal(steps_with_busiest(&crowded, (struct load){ 1100, STEP_NS, 7 * STEP_NS }, 1100), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_slowdown_is_relative_to_the_time_outside_the_probes),
		cmocka_unit_test(a_target_that_only_allocates_is_left_at_once),
		cmocka_unit_test(more_cpus_allow_more_calls_and_a_throttled_target_fewer),
		cmocka_unit_test(threads_that_compute_do_not_hide_one_that_allocates),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
