/* What a window keeps of dead programs, and what it gives up near the memory limit. */
#include <stdio.h>
#include <unistd.h>

#include "expect.h"
#include "script.h"
#include "tests/unit/fake_root.h"

#define LIMIT_MB 1000

static void use_memory(struct recording *recording, long megabytes)
{
	fake_root_write(recording->host->kernel_files, "/proc/self/statm", "0 %ld 0\n",
			(megabytes << 20) / sysconf(_SC_PAGESIZE));
}

static void start_limited(struct recording *recording, long used_mb)
{
	recording->settings.max_memory = (uint64_t)LIMIT_MB << 20;
	use_memory(recording, used_mb);
	recording_start(recording);
}

static void run_once(struct recording *recording, uint32_t pid, const char *name, const char *stack)
{
	struct fake_process *process = script_spawn(recording, pid, name);

	script_sample(recording, process, stack);
	recording_advance(recording, TWO_DRAINS_NS);
	script_exit(recording, process);
}

static void a_program_that_was_freed_long_before_its_window_ends_keeps_its_names(void **state)
{
	struct recording *recording = *state;

	recording_start(recording);
	run_once(recording, 100, "app", "root;work;parse");
	recording_advance(recording, 15 * NS_PER_SECOND);
	run_once(recording, 101, "app", "root;work;parse");
	run_once(recording, 102, "app", "root;sort");
	recording_finish(recording);

	assert_stacks(recording, "app;root;work;parse 2\napp;root;sort 1\n");
	assert_int_equal(recording->stats.tables_built, 2);
	assert_int_equal(recording->stats.named_frames, recording->stats.frames);
	assert_int_equal(recording->stats.memory.shed, 0);
}

static void near_the_limit_a_dead_program_is_freed_at_once_and_that_is_said(void **state)
{
	struct recording *recording = *state;

	start_limited(recording, 600);
	run_once(recording, 100, "app", "root;work");
	recording_advance(recording, 2 * NS_PER_SECOND);
	run_once(recording, 101, "app", "root;work");
	recording_finish(recording);

	assert_stacks(recording, "app;root;work 2\n");
	assert_int_equal(recording->stats.tables_built, 2);
	assert_int_equal(recording->stats.memory.shed, 1 << MEMORY_OLD_SYMBOLS);
}

static void an_idle_program_is_unloaded_and_read_again_when_it_runs(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = script_spawn(recording, 100, "app");

	start_limited(recording, 600);
	script_sample(recording, app, "root;work");
	recording_advance(recording, 5 * NS_PER_SECOND);
	assert_false(script_sample(recording, script_spawn(recording, 101, "app"), "root;parse;sort"));
	recording_finish(recording);

	assert_stacks(recording, "app;root;work 1\napp;root;parse;sort 1\n");
	assert_int_equal(recording->stats.memory.shed, 1 << MEMORY_OLD_SYMBOLS);
}

static void the_timeline_ends_near_the_limit_and_every_sample_still_counts(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = script_spawn(recording, 100, "app");

	recording->settings.max_samples = 100000;
	start_limited(recording, 100);
	for (int i = 0; i < 6000; i++)
		script_sample(recording, app, "root;work");
	recording_advance(recording, TWO_DRAINS_NS);
	use_memory(recording, 800);
	script_sample(recording, app, "root;sort");
	recording_finish(recording);

	assert_stacks(recording, "app;root;work 6000\napp;root;sort 1\n");
	assert_int_equal(recording->windows.items[0].profile->samples.len, 6000);
	assert_true(recording->stats.memory.shed & 1 << MEMORY_TIMELINE);
	assert_false(recording->stats.memory.shed & 1 << MEMORY_STACKS);
}

/* Makes the window larger than the size that it may always have. Every stack begins with root;framed. */
static void fill_window(struct recording *recording, const struct fake_process *process, size_t count)
{
	for (size_t path = 0; path < count; path++) {
		CLEANUP(buffer_free) struct buffer stack = { 0 };

		buffer_puts(&stack, "root;framed");
		for (int depth = 0; depth < 24; depth++)
			buffer_puts(&stack, path >> depth & 1 ? ";work" : ";parse");
		script_sample(recording, process, stack.data);
	}
	recording_advance(recording, TWO_DRAINS_NS);
}

static void assert_has_line(const struct recording *recording, size_t window, const char *line)
{
	AUTO_FREE char *lines = folded_windows(recording, window, 1);

	if (!strstr(lines, line))
		fail_msg("no line %s", line);
}

static void a_full_window_keeps_the_callers_that_it_knows_and_the_next_is_whole(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = script_spawn(recording, 100, "app");

	start_limited(recording, 100);
	script_sample(recording, app, "root;work;sort");
	fill_window(recording, app, 1500);
	use_memory(recording, 890);
	script_sample(recording, app, "root;work;sort");
	script_sample(recording, app, "root;work;parse;sort");
	script_sample(recording, script_spawn(recording, 101, "other"), "root;work");
	recording_advance(recording, TWO_DRAINS_NS);
	recording_cut(recording);
	script_sample(recording, app, "root;work;parse;sort");
	recording_finish(recording);

	assert_has_line(recording, 0, "app;root;work;sort 2.");
	assert_has_line(recording, 0, "app;root;work;[truncated] 1.");
	assert_has_line(recording, 0, "other;[truncated] 1.");
	assert_int_equal(profile_total_weight(recording->windows.items[0].profile), 1504);
	assert_int_equal(recording->windows.items[0].stats.memory.truncated_stacks, 2);
	assert_non_null(strstr(recording->windows.items[0].stats.hint, "to stay within 1000 MB"));
	assert_window_stacks(recording, 1, "app;root;work;parse;sort 1\n");
}

static void a_truncated_wait_keeps_its_state_and_its_time_across_windows(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = script_spawn(recording, 100, "app");

	recording->settings.mode = MODE_WALL;
	recording->settings.window_ns = NS_PER_SECOND;
	start_limited(recording, 100);
	fill_window(recording, app, 1500);
	use_memory(recording, 890);
	recording_advance_to(recording, 601 * NS_PER_MS);

	struct wait_facts wait = script_begin_wait(recording, app, "root;sort;sort");

	recording_advance_to(recording, 1201 * NS_PER_MS);
	script_end_wait(recording, app, wait);
	recording_finish(recording);

	assert_has_line(recording, 0, "app;root;[truncated];[sleeping] 399000.");
	assert_window_stacks(recording, 1, "app;root;[truncated];[sleeping] 201000\n");
}

static void far_past_the_limit_stacks_are_cut_ever_nearer_to_the_root_and_threads_are_merged(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = script_spawn(recording, 100, "app");

	recording->settings.max_memory = MIN_MAX_MEMORY;
	use_memory(recording, 100);
	recording_start(recording);
	fill_window(recording, app, 8000);
	for (uint32_t pid = 1000; pid < 3000; pid++) {
		struct fake_process *late = script_fork(recording, app, pid);

		snprintf(late->name, sizeof(late->name), "late%u", pid);
		script_sample(recording, late, "app:root;app:sort");
	}
	recording_finish(recording);

	const struct profile *profile = recording->windows.items[0].profile;
	AUTO_FREE char *lines = folded_windows(recording, 0, 1);

	assert_int_equal(profile_total_weight(profile), 10000);
	assert_in_range(profile->stacks.len, 10000, 20000);
	assert_in_range(profile->threads.len, 2, 1500);
	assert_null(strstr(lines, "app;[truncated]"));
	assert_non_null(strstr(lines, "late1000;app:root;[truncated] 1."));
	assert_non_null(strstr(lines, "[other];[truncated] "));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RECORDING_TEST(a_program_that_was_freed_long_before_its_window_ends_keeps_its_names),
		RECORDING_TEST(near_the_limit_a_dead_program_is_freed_at_once_and_that_is_said),
		RECORDING_TEST(an_idle_program_is_unloaded_and_read_again_when_it_runs),
		RECORDING_TEST(the_timeline_ends_near_the_limit_and_every_sample_still_counts),
		RECORDING_TEST(a_full_window_keeps_the_callers_that_it_knows_and_the_next_is_whole),
		RECORDING_TEST(a_truncated_wait_keeps_its_state_and_its_time_across_windows),
		RECORDING_TEST(
			far_past_the_limit_stacks_are_cut_ever_nearer_to_the_root_and_threads_are_merged),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
