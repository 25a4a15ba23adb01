/* Records and events that never reach the tracker, and a tracker that falls behind. */
#include "expect.h"
#include "script.h"

#define BACKLOG_LIMIT (300 << 10)
#define COPY_BYTES 1024 /* of the next stack, in a batch: a little less */
#define COPIED_STACK "root;work;work;work;work;work;work;work;work;work;work;work;work;work;work;sort"

static void samples_that_found_the_ring_full_are_counted(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = script_spawn(recording, 100, "app");

	recording->settings.frequency = 100;
	recording_start(recording);
	script_sample(recording, app, "root;work");
	tape_add_losses(recording->tape, (struct tape_losses){ .full_ring = 2 });
	recording_advance(recording, TWO_DRAINS_NS);
	assert_int_equal(recorder_progress(recording->recorder).lost, 2);
	tape_add_losses(recording->tape, (struct tape_losses){ .full_ring = 1 });
	recording->host->busy_ns = 40 * NS_PER_MS;
	recording_finish(recording);

	assert_stacks(recording, "app;root;work 1\n");
	assert_int_equal(recording->stats.lost_to_full_ring, 3);
	assert_int_equal(recording->windows.items[0].profile->stats.lost, 3);
	assert_int_equal(recording->stats.sampled_cpu_ns, 40 * NS_PER_MS);
	assert_int_equal(recording->stats.target_cpu_ns, 40 * NS_PER_MS);
	assert_string_equal(
		recording->stats.hint,
		"75% of samples were lost because ebprof fell behind; lower -F, or give ebprof more CPU");
}

static void waits_of_too_many_threads_are_counted(void **state)
{
	struct recording *recording = *state;

	recording->settings.mode = MODE_OFF_CPU;
	recording_start(recording);
	tape_add_losses(recording->tape, (struct tape_losses){ .full_thread_table = 7 });
	recording_finish(recording);

	assert_int_equal(recording->stats.lost_to_full_thread_table, 7);
	assert_int_equal(stats_lost(&recording->stats), 7);
	assert_string_equal(recording->stats.hint,
			    "there were too many threads to follow all their waits; narrow the target");
}

static void throttling_is_counted_and_the_missing_cpu_time_is_noticed(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = script_spawn(recording, 100, "app");

	recording_start(recording);
	script_sample(recording, app, "root;work");
	tape_add_losses(recording->tape, (struct tape_losses){ .throttles = 4 });
	recording->host->busy_ns = NS_PER_SECOND;
	recording_finish(recording);

	assert_int_equal(recording->stats.throttles, 4);
	assert_true(stats_disagree(&recording->stats));
	assert_string_equal(
		recording->stats.hint,
		"the kernel held back some sampling interrupts; lower -F, or raise kernel.perf_event_max_sample_rate");
}

static void a_runtime_that_the_kernel_refused_gives_a_hint(void **state)
{
	struct recording *recording = *state;

	recording_start(recording);
	tape_add_losses(recording->tape, (struct tape_losses){ .runtimes_refused = 1 });
	recording_finish(recording);

	assert_int_equal(recording->stats.runtimes_refused, 1);
	assert_string_equal(
		recording->stats.hint,
		"the kernel refused the BPF code that reads this runtime's frames; run ebprof doctor, and record again if it passes");
}

static void after_lost_events_mappings_are_read_again(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = script_spawn(recording, 100, "app");

	script_map(recording, app, "old", NULL);
	recording_start(recording);
	script_sample(recording, app, "root;old:work");
	recording_advance(recording, TWO_DRAINS_NS);
	recording->loses_events = true;
	script_map(recording, app, "new", "old");
	script_map(recording, app, "extra", NULL);
	tape_add_event(recording->tape,
		       (struct task_event){ .type = EVENT_LOST, .time_ns = recording_tick(recording) });
	script_sample(recording, app, "root;new:work;extra:sort");
	recording_finish(recording);

	assert_stacks(recording, "app;root;old:work 1\napp;root;new:work;extra:sort 1\n");
	assert_int_equal(recording->stats.event_losses, 1);
}

/* Starts a recording whose tracker is stuck in its first sample, which is "root;slow:work". */
static struct fake_process *start_stalled(struct recording *recording)
{
	struct fake_process *app = script_spawn(recording, 100, "app");

	fake_host_file(recording->host, "slow", FILE_STALLS);
	script_map(recording, app, "slow", NULL);
	recording->settings.max_backlog_bytes = BACKLOG_LIMIT;
	recording_start(recording);
	script_sample(recording, app, "root;slow:work");
	recording_advance(recording, TWO_DRAINS_NS);
	assert_true(recording->host->is_stalling);
	return app;
}

static void queue_copies(struct recording *recording, const struct fake_process *process, int count)
{
	for (int i = 0; i < count; i++)
		script_sample(recording, process, COPIED_STACK);
	recording_advance(recording, TWO_DRAINS_NS);
}

static void a_slow_file_delays_samples_and_windows_but_loses_none(void **state)
{
	struct recording *recording = *state;

	recording->settings.window_ns = NS_PER_SECOND;

	struct fake_process *app = start_stalled(recording);

	recording_advance_to(recording, NS_PER_SECOND);
	/* Just below the first threshold. */
	queue_copies(recording, app, BACKLOG_LIMIT / 3 / COPY_BYTES - 5);
	queue_copies(recording, app, 1);
	recording_advance_to(recording, 2 * NS_PER_SECOND);
	assert_int_equal(recording->windows.len, 0);
	recording_end_stall(recording);

	assert_int_equal(recording->windows.len, 2);
	assert_window_stacks(recording, 0, "app;root;slow:work 1\n");
	assert_window_stacks(recording, 1, "app;" COPIED_STACK " 96\n");
	assert_int_equal(recording->stats.duration_ns, 2 * NS_PER_SECOND);
	assert_int_equal(stats_lost(&recording->stats), 0);
}

static void past_a_third_of_the_backlog_limit_copies_are_dropped(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = start_stalled(recording);

	queue_copies(recording, app, BACKLOG_LIMIT / 3 / COPY_BYTES + 5);
	queue_copies(recording, app, 20);
	recording_end_stall(recording);
	script_map(recording, app, "libz", NULL);
	assert_false(script_sample(recording, app, "root;libz:parse"));
	recording_finish(recording);

	assert_stacks(recording, "app;root;slow:work 1\napp;" COPIED_STACK
				 " 105\napp;[incomplete];sort 20\napp;root;libz:parse 1\n");
	assert_incomplete(recording, "copy_dropped", 20);
	assert_int_equal(stats_lost(&recording->stats), 0);
}

static void past_the_backlog_limit_samples_and_events_are_dropped_and_counted(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = start_stalled(recording);

	queue_copies(recording, app, BACKLOG_LIMIT / COPY_BYTES + 20);
	script_map(recording, app, "libz", NULL);
	queue_copies(recording, app, 78);
	recording_end_stall(recording);
	script_sample(recording, app, "root;libz:parse");
	recording_finish(recording);

	assert_stacks(recording, "app;root;slow:work 1\napp;" COPIED_STACK " 320\napp;root;libz:parse 1\n");
	assert_int_equal(recording->stats.lost_to_backlog, 78);
	assert_int_equal(recording->stats.event_losses, 1);
	assert_string_equal(
		recording->stats.hint,
		"20% of samples were lost because ebprof fell behind; lower -F, or give ebprof more CPU");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RECORDING_TEST(samples_that_found_the_ring_full_are_counted),
		RECORDING_TEST(waits_of_too_many_threads_are_counted),
		RECORDING_TEST(throttling_is_counted_and_the_missing_cpu_time_is_noticed),
		RECORDING_TEST(a_runtime_that_the_kernel_refused_gives_a_hint),
		RECORDING_TEST(after_lost_events_mappings_are_read_again),
		RECORDING_TEST(a_slow_file_delays_samples_and_windows_but_loses_none),
		RECORDING_TEST(past_a_third_of_the_backlog_limit_copies_are_dropped),
		RECORDING_TEST(past_the_backlog_limit_samples_and_events_are_dropped_and_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
