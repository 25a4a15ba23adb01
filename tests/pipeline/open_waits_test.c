/* Waits whose thread runs while its stack is read, and waits whose records find no room. */
#include "expect.h"
#include "include/unwind_state.h"
#include "script.h"

static struct fake_process *prepare(struct recording *recording)
{
	recording->settings.mode = MODE_OFF_CPU;
	recording->settings.window_ns = NS_PER_SECOND;
	return script_spawn(recording, 100, "app");
}

static void a_stack_is_dropped_if_its_thread_ran_before_the_last_byte_was_read(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = prepare(recording);
	struct wait_facts wait = script_sleep_unseen(recording, app, "root;work;parse");

	recording->tape->checks_until_wake = 1;
	recording_start(recording);
	/* The end arrives only in the next window, too late to take a stack back. */
	recording_advance_to(recording, 1200 * NS_PER_MS);
	script_end_wait(recording, app, wait);
	recording_finish(recording);

	assert_window_stacks(recording, 0, "app;[incomplete];[sleeping] 1000000\n");
	assert_window_stacks(recording, 1, "app;[incomplete];[sleeping] 200000\n");
	assert_int_equal(recording->stats.samples, 1);
	assert_incomplete(recording, "wait_not_captured", 1);
}

static void the_next_wait_of_a_thread_is_not_read_from_cached_pages(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = prepare(recording);
	struct wait_facts wait = script_sleep_unseen(recording, app, "root;work;parse");

	recording_start(recording);
	recording_advance_to(recording, 300 * NS_PER_MS);
	script_end_wait(recording, app, wait);
	script_sleep_unseen(recording, app, "root;sort;parse");
	recording_advance_to(recording, 700 * NS_PER_MS);
	recording_finish(recording);

	assert_stacks(recording,
		      "app;root;work;parse;[sleeping] 300000\napp;root;sort;parse;[sleeping] 400000\n");
}

static void a_scan_that_is_ahead_of_the_tracker_waits_for_the_mappings(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = prepare(recording);

	fake_host_file(recording->host, "slow", FILE_STALLS);
	script_map(recording, app, "slow", NULL);
	script_map(recording, app, "old", NULL);
	recording_start(recording);
	script_end_wait(recording, app, script_begin_wait(recording, app, "root;slow:work"));
	recording_advance_to(recording, 200 * NS_PER_MS - NS_PER_US);
	assert_true(recording->host->is_stalling);
	script_map(recording, app, "new", "old");
	script_sleep_unseen(recording, app, "root;new:work;new:sort");
	recording_advance_to(recording, 300 * NS_PER_MS);
	recording_end_stall(recording);
	recording_finish(recording);

	assert_stacks(recording, "app;root;new:work;new:sort;[sleeping] 100000\n");
}

static void a_wait_whose_end_was_lost_stops_where_it_was_last_known_to_last(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = prepare(recording);
	struct fake_process *other = script_spawn(recording, 101, "other");

	recording_start(recording);
	script_begin_wait(recording, app, "root;work");
	script_begin_wait(recording, other, "root;sort");
	recording_advance_to(recording, 1200 * NS_PER_MS);
	tape_forget_wait(recording->tape, app->pid);
	tape_add_losses(recording->tape, (struct tape_losses){ .full_ring = 1, .waits = 1, .wait_ends = 1 });
	recording_advance_to(recording, 3 * NS_PER_SECOND);

	assert_window_stacks(recording, 1,
			     "app;root;work;[sleeping] 200000\nother;root;sort;[sleeping] 1000000\n");
	assert_window_stacks(recording, 2, "other;root;sort;[sleeping] 1000000\n");
}

static void an_end_without_its_task_closes_the_wait(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = prepare(recording);

	recording_start(recording);

	struct sample_record end = { .type = RECORD_WAIT_END,
				     .time_ns = recording->start_ns + 250 * NS_PER_MS,
				     .wait = script_begin_wait(recording, app, "root;work") };

	tape_write(recording->tape, &end, sizeof(end), NULL, 0);
	recording_advance_to(recording, 1500 * NS_PER_MS);
	recording_finish(recording);

	assert_stacks(recording, "app;root;work;[sleeping] 250000\n");
}

static void a_beginning_that_comes_after_its_end_opens_no_wait(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = prepare(recording);

	recording_start(recording);

	struct wait_facts wait = {
		.begin_ns = recording->start_ns, .kernel_tid = 100, .stands_for = 1, .state = WAIT_IO
	};

	recording_advance_to(recording, 150 * NS_PER_MS);
	script_end_wait(recording, app, wait);
	recording_advance(recording, 50 * NS_PER_MS);
	script_write(recording, app,
		     (struct script_record){ "root;work", RECORD_WAIT_BEGIN, wait.begin_ns, .wait = wait });
	recording_advance_to(recording, 2500 * NS_PER_MS);
	recording_finish(recording);

	assert_stacks(recording, "app;[incomplete];[io] 150000\n");
}

static void unsent_time_is_divided_among_the_windows_that_it_spans(void **state)
{
	struct recording *recording = *state;
	struct sample_record record = {
		.type = RECORD_WAITS_UNSENT, .pid = 100, .tid = 100, .process_name = "app"
	};
	const struct unwind_state none = { 0 };
	CLEANUP(buffer_free) struct buffer found = { 0 };

	prepare(recording);
	recording_start(recording);
	record.time_ns = recording->start_ns + 2500 * NS_PER_MS;
	record.unsent = (struct unsent_waits){ recording->start_ns + 500 * NS_PER_MS,
					       record.time_ns,
					       { 0, 1600000 } };
	buffer_append(&found, &record, sizeof(record));
	buffer_append(&found, &none, sizeof(none));
	tape_add_sleeper(recording->tape, &found);
	recording_advance_to(recording, 4 * NS_PER_SECOND);

	assert_window_stacks(recording, 0, "app;[incomplete];[io] 400000\n");
	assert_window_stacks(recording, 1, "app;[incomplete];[io] 800000\n");
	assert_window_stacks(recording, 2, "app;[incomplete];[io] 400000\n");
	assert_window_stacks(recording, 3, "");
}

static void lost_records_of_waits_are_no_cpu_time(void **state)
{
	struct recording *recording = *state;

	recording->settings.mode = MODE_WALL;
	recording->settings.frequency = 100;
	recording_start(recording);
	tape_add_losses(recording->tape,
			(struct tape_losses){ .full_ring = 503, .waits = 500, .full_thread_table = 9 });
	recording_finish(recording);

	assert_int_equal(stats_lost(&recording->stats), 512);
	assert_int_equal(recording->stats.sampled_cpu_ns, 30 * NS_PER_MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RECORDING_TEST(a_stack_is_dropped_if_its_thread_ran_before_the_last_byte_was_read),
		RECORDING_TEST(the_next_wait_of_a_thread_is_not_read_from_cached_pages),
		RECORDING_TEST(a_scan_that_is_ahead_of_the_tracker_waits_for_the_mappings),
		RECORDING_TEST(a_wait_whose_end_was_lost_stops_where_it_was_last_known_to_last),
		RECORDING_TEST(an_end_without_its_task_closes_the_wait),
		RECORDING_TEST(a_beginning_that_comes_after_its_end_opens_no_wait),
		RECORDING_TEST(unsent_time_is_divided_among_the_windows_that_it_spans),
		RECORDING_TEST(lost_records_of_waits_are_no_cpu_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
