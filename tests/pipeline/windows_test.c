/* Where windows begin and end, for samples and for waits. A wait's weight is in microseconds. */
#include "expect.h"
#include "script.h"

static uint64_t window_ms(const struct recording *recording, size_t index)
{
	return recording->windows.items[index].profile->duration_ns / NS_PER_MS;
}

static void a_sample_on_the_edge_is_in_the_earlier_window_and_the_next_is_held_back(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = script_spawn(recording, 100, "app");

	recording->settings.window_ns = NS_PER_SECOND;
	recording->settings.max_samples = 10;
	recording_start(recording);

	uint64_t edge_ns = recording->start_ns + NS_PER_SECOND;

	/* One CPU's record reaches the ring ahead of another's earlier one. */
	recording_advance_to(recording, NS_PER_SECOND - 1);
	script_write(recording, app, (struct script_record){ "root;sort", .time_ns = edge_ns + 1, .cpu = 1 });
	script_write(recording, app, (struct script_record){ "root;parse", .time_ns = edge_ns });
	recording_advance(recording, NS_PER_MS);
	recording_finish(recording);

	assert_int_equal(recording->windows.len, 2);
	assert_window_stacks(recording, 0, "app;root;parse 1\n");
	assert_window_stacks(recording, 1, "app;root;sort 1\n");
	assert_int_equal(recording->windows.items[0].profile->samples.items[0].time_ns, NS_PER_SECOND);
	assert_int_equal(recording->windows.items[1].profile->samples.items[0].time_ns, 1);
}

static void a_window_that_ends_with_the_recording_is_the_last(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = script_spawn(recording, 100, "app");

	recording->settings.window_ns = NS_PER_SECOND;
	recording->settings.duration_ns = 3 * NS_PER_SECOND;
	recording_start(recording);
	recording_advance_to(recording, 3 * NS_PER_SECOND - NS_PER_US);
	script_sample(recording, app, "root;work");
	recording_advance(recording, NS_PER_SECOND);

	assert_true(recording->has_ended);
	assert_int_equal(recording->windows.len, 3);
	assert_int_equal(window_ms(recording, 2), 1000);
	assert_window_stacks(recording, 2, "app;root;work 1\n");
}

static void a_requested_cut_and_a_stop_give_short_windows_and_keep_the_schedule(void **state)
{
	struct recording *recording = *state;

	recording->settings.window_ns = NS_PER_SECOND;
	recording_start(recording);
	recording_advance_to(recording, 310 * NS_PER_MS);
	recording_cut(recording);
	recording_advance_to(recording, 1250 * NS_PER_MS);
	recording_finish(recording);

	assert_int_equal(recording->windows.len, 3);
	assert_int_equal(window_ms(recording, 0), 310);
	assert_int_equal(window_ms(recording, 1), 690);
	assert_int_equal(window_ms(recording, 2), 250);
}

static void behind_a_stuck_consumer_one_window_grows_and_no_sample_is_lost(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = script_spawn(recording, 100, "app");

	recording->settings.window_ns = 100 * NS_PER_MS;
	recording->is_consumer_stuck = true;
	recording_start(recording);
	for (uint64_t window = 1; window <= 52; window++) {
		recording->is_consumer_stuck = window < 50;
		script_sample(recording, app, "root;work");
		recording_advance_to(recording, window * 100 * NS_PER_MS);
	}

	/* The consumer came back after the 50th edge had passed. */
	assert_int_equal(recording->windows.len, 34);
	assert_int_equal(window_ms(recording, 31), 100);
	assert_int_equal(window_ms(recording, 32), 1900);
	assert_window_stacks(recording, 32, "app;root;work 19\n");
	assert_int_equal(window_ms(recording, 33), 100);
	assert_stacks(recording, "app;root;work 52\n");
}

static struct fake_process *prepare_waits(struct recording *recording)
{
	recording->settings.mode = MODE_OFF_CPU;
	recording->settings.window_ns = NS_PER_SECOND;
	return script_spawn(recording, 100, "app");
}

static void a_wait_is_divided_among_the_windows_that_it_spans(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = prepare_waits(recording);

	script_map(recording, app, "libz", NULL);
	recording_start(recording);
	recording_advance_to(recording, 701 * NS_PER_MS);

	struct wait_facts wait = script_begin_wait(recording, app, "root;libz:work;sort");

	recording_advance_to(recording, 2251 * NS_PER_MS);
	wait.woken_ns = recording->host->now_ns - 50 * NS_PER_MS;
	wait.woken_state = WAIT_RUNNABLE;
	script_end_wait(recording, app, wait);
	recording_advance(recording, 100 * NS_PER_MS);
	script_begin_wait(recording, app, "root;parse");
	recording_advance(recording, 30 * NS_PER_MS);
	recording_finish(recording);

	assert_window_stacks(recording, 0, "app;root;libz:work;sort;[sleeping] 299000\n");
	assert_window_stacks(recording, 1, "app;root;libz:work;sort;[sleeping] 1000000\n");
	assert_window_stacks(recording, 2,
			     "app;root;libz:work;sort;[sleeping] 201000\n"
			     "app;root;libz:work;sort;[runnable] 50000\n"
			     "app;root;parse;[sleeping] 30000\n");
	assert_int_equal(profile_weight_at(recording->windows.items[0].profile, 0).key.flags, 0);
	assert_int_equal(profile_weight_at(recording->windows.items[1].profile, 0).key.flags,
			 SAMPLE_NEVER_WOKE);
	assert_int_equal(recording->stats.samples, 2);
}

static void a_wait_whose_beginning_was_lost_keeps_its_time(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = prepare_waits(recording);

	recording_start(recording);

	struct wait_facts wait = { .begin_ns = recording->start_ns, .kernel_tid = 100, .state = WAIT_IO };

	recording_advance_to(recording, 301 * NS_PER_MS);
	script_end_wait(recording, app, wait);
	recording_finish(recording);

	assert_stacks(recording, "app;[incomplete];[io] 301000\n");
	assert_incomplete(recording, "wait_not_captured", 1);
}

static void a_wait_whose_end_was_lost_does_not_outlive_its_thread(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = prepare_waits(recording);

	recording_start(recording);
	script_begin_wait(recording, app, "root;work");
	recording_advance_to(recording, 1100 * NS_PER_MS);
	tape_add_losses(recording->tape, (struct tape_losses){ .full_ring = 1 });
	script_exit(recording, app);
	recording_advance_to(recording, 3 * NS_PER_SECOND);

	assert_window_stacks(recording, 0, "app;root;work;[sleeping] 1000000\n");
	assert_window_stacks(recording, 2, "");
}

static void a_thread_that_sleeps_throughout_is_read_from_its_memory(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = prepare_waits(recording);

	script_sleep_unseen(recording, app, "root;work;parse");
	recording_start(recording);
	recording_advance_to(recording, 1500 * NS_PER_MS);
	recording_finish(recording);

	assert_window_stacks(recording, 0, "app;root;work;parse;[sleeping] 1000000\n");
	assert_window_stacks(recording, 1, "app;root;work;parse;[sleeping] 500000\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RECORDING_TEST(a_sample_on_the_edge_is_in_the_earlier_window_and_the_next_is_held_back),
		RECORDING_TEST(a_window_that_ends_with_the_recording_is_the_last),
		RECORDING_TEST(a_requested_cut_and_a_stop_give_short_windows_and_keep_the_schedule),
		RECORDING_TEST(behind_a_stuck_consumer_one_window_grows_and_no_sample_is_lost),
		RECORDING_TEST(a_wait_is_divided_among_the_windows_that_it_spans),
		RECORDING_TEST(a_wait_whose_beginning_was_lost_keeps_its_time),
		RECORDING_TEST(a_wait_whose_end_was_lost_does_not_outlive_its_thread),
		RECORDING_TEST(a_thread_that_sleeps_throughout_is_read_from_its_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
