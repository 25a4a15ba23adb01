/* The hint of plain --wall for a program whose waits are in tasks. */
#include "record/hint.h"
#include "record/symbolize/hidden_tasks.h"
#include "tests/unit/sketch.h"

#define GO "runtime.mcall;runtime.findRunnable;runtime.futex"

/* Process 7 has ten samples of `stack`, and a C program has `other_samples`. */
static void assert_hint(const char *stack, uint64_t other_samples, struct record_settings settings,
			const char *pattern)
{
	AUTO_PROFILE profile = sketch_profile(1);
	AUTO_FREE struct stats *stats = NEW(struct stats);

	sketch_samples(profile, sketch_thread(profile, "other", 5, 5, 0), "main;c:read", other_samples);
	sketch_samples(profile, sketch_thread(profile, "app", 7, 7, 0), stack, 10);
	stats->samples = 10 + other_samples;
	hidden_tasks_note(profile, &(struct plan){ .settings = &settings }, &stats->findings);
	hint_choose(stats);
	if (*pattern)
		assert_line(stats->hint, pattern);
	else
		assert_string_equal(stats->hint, "");
}

static const struct record_settings wall = { .mode = MODE_WALL };

static void test_the_command_fits_the_recording(void **state)
{
	(void)state;
	assert_hint(GO, 20, wall, "goroutines wait, run: ebprof --wall --async -p 7$");
	assert_hint(GO, 1, (struct record_settings){ .target.command_pid = 7, .mode = MODE_OFF_CPU },
		    "run: ebprof --off-cpu --async -- COMMAND$");
	assert_hint("p:run@/lib/asyncio/runners.py;p:Runner.run@/lib/asyncio/runners.py", 1, wall,
		    "asyncio tasks wait, run: ");
}

static void test_other_runtimes_are_said_to_hide_their_waits(void **state)
{
	(void)state;
	assert_hint("tokio::runtime::park::Inner::park", 1, wall, "tokio's tasks cannot be seen$");
	assert_hint("node::SpinEventLoopInternal;uv_run", 1, wall, "Node's .* cannot be seen$");
	assert_hint("p:sun.nio.ch.Poller.pollLoop", 1, wall, "virtual threads cannot be seen$");
	assert_hint("p:run_forever@/lib/asyncio/base_events.py", 1, wall, "before 3.11 cannot be seen$");
}

static void test_other_programs_get_no_hint(void **state)
{
	(void)state;
	assert_hint(GO, 1000, wall, "");
	assert_hint("p:Runner.run@/srv/jobs.py", 1, wall, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_command_fits_the_recording),
		cmocka_unit_test(test_other_runtimes_are_said_to_hide_their_waits),
		cmocka_unit_test(test_other_programs_get_no_hint),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
