/*
 * Processes that fork, run other programs, exit, and pass on their pids. Every program lies at one address.
 */
#include "expect.h"
#include "script.h"

static void one_drain_with_a_fork_an_exec_and_a_reused_pid_names_each_sample_by_its_moment(void **state)
{
	struct recording *recording = *state;
	struct fake_process *shell = script_spawn(recording, 100, "shell");

	recording_start(recording);

	struct fake_process *child = script_fork(recording, shell, 200);

	script_sample(recording, child, "root;work");
	script_exec(recording, child, "cc");
	script_sample(recording, child, "root;parse");
	script_exit(recording, child);
	child = script_spawn(recording, 200, "ld");
	script_sample(recording, child, "root;sort");
	script_exit(recording, child);
	recording_finish(recording);

	assert_stacks(recording, "shell;root;work 1\ncc;root;parse 1\nld;root;sort 1\n");
}

static void a_child_keeps_its_library_when_its_parent_replaces_it(void **state)
{
	struct recording *recording = *state;

	recording_start(recording);

	struct fake_process *parent = script_spawn(recording, 100, "app");

	script_map(recording, parent, "old", NULL);

	struct fake_process *child = script_fork(recording, parent, 200);

	script_map(recording, parent, "new", "old");
	script_sample(recording, parent, "root;new:work");
	script_sample(recording, child, "root;old:work");
	recording_finish(recording);

	assert_stacks(recording, "app;root;new:work 1\napp;root;old:work 1\n");
}

static void an_unreported_exec_or_pid_reuse_does_not_inherit_the_old_names(void **state)
{
	struct recording *recording = *state;
	struct fake_process *process = script_spawn(recording, 100, "shell");

	recording_start(recording);
	recording->loses_events = true;
	script_sample(recording, process, "root;work");
	recording_advance(recording, TWO_DRAINS_NS);
	script_exec(recording, process, "cc");
	assert_false(script_sample(recording, process, "root;parse"));
	recording_advance(recording, TWO_DRAINS_NS);
	script_exit(recording, process);
	/* Only its start time tells this one from the last: it has made as many execs. */
	process = script_spawn(recording, 100, "shell");
	script_exec(recording, process, "ld");
	assert_false(script_sample(recording, process, "root;sort"));
	recording_finish(recording);

	assert_stacks(recording, "shell;root;work 1\ncc;root;parse 1\nld;root;sort 1\n");
}

static void an_old_process_that_exits_before_it_is_read_is_marked(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = script_spawn(recording, 100, "app");

	recording_start(recording);
	script_sample(recording, app, "root;work");
	script_exit(recording, app);
	recording_finish(recording);

	assert_stacks(recording, "app;[incomplete];? 1\n");
	assert_incomplete(recording, "no_mapping", 1);
}

static void a_target_brings_its_descendants_and_its_exit_ends_the_recording(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = script_spawn(recording, 100, "app");

	script_spawn(recording, 101, "other");
	script_fork(recording, script_fork(recording, app, 102), 103);
	VEC_PUSH(&recording->settings.target.pids, 100);
	recording_start(recording);
	assert_int_equal(recording->tape->targets.len, 3);
	assert_memory_equal(recording->tape->targets.items, ((uint32_t[]){ 100, 102, 103 }),
			    3 * sizeof(uint32_t));
	assert_string_equal(recorder_progress(recording->recorder).target, "pid 100 (app)");
	script_sample(recording, app, "root;work");
	recording_advance(recording, NS_PER_SECOND);
	assert_false(recording->has_ended);
	script_exit(recording, app);
	recording_advance(recording, TWO_DRAINS_NS);

	assert_true(recording->has_ended);
	assert_true(recorder_progress(recording->recorder).target_has_gone);
	assert_stacks(recording, "app;root;work 1\n");
}

static void a_target_without_a_runtime_has_none_loaded(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = script_spawn(recording, 100, "app");

	VEC_PUSH(&recording->settings.target.pids, 100);
	recording_start(recording);
	/* A file's name alone does not make it a runtime. */
	script_map(recording, app, "libpython3.so", NULL);
	script_sample(recording, app, "root;libpython3.so:work");
	recording_finish(recording);

	assert_stacks(recording, "app;root;libpython3.so:work 1\n");
	assert_int_equal(recording->tape->settings.runtimes, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RECORDING_TEST(
			one_drain_with_a_fork_an_exec_and_a_reused_pid_names_each_sample_by_its_moment),
		RECORDING_TEST(a_child_keeps_its_library_when_its_parent_replaces_it),
		RECORDING_TEST(an_unreported_exec_or_pid_reuse_does_not_inherit_the_old_names),
		RECORDING_TEST(an_old_process_that_exits_before_it_is_read_is_marked),
		RECORDING_TEST(a_target_brings_its_descendants_and_its_exit_ends_the_recording),
		RECORDING_TEST(a_target_without_a_runtime_has_none_loaded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
