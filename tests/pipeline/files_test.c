/* When a file counts as the one that ran, and what happens when it cannot be opened. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "expect.h"
#include "script.h"

#define NAMED "app;root;work 1\n"
#define UNNAMED "app;[incomplete];? 1\n"

static void assert_hint(const struct recording *recording, const char *part)
{
	if (!strstr(recording->stats.hint, part))
		fail_msg("\"%s\" is not in \"%s\"", part, recording->stats.hint);
}

/* The program's last change has a stamp this long after its run of a few microseconds began. */
static void run_briefly(struct recording *recording, int64_t stamp_after_ns, bool exits)
{
	struct fake_process *shell = script_spawn(recording, 100, "shell");

	recording_start(recording);
	fake_host_stamp_files(recording->host, recording_tick(recording) + stamp_after_ns);

	struct fake_process *app = script_fork(recording, shell, 101);

	script_exec(recording, app, "app");
	script_sample(recording, app, "root;work");
	if (exits)
		script_exit(recording, app);
	recording_finish(recording);
}

static void a_program_that_was_written_well_before_its_run_is_named_after_its_exit(void **state)
{
	run_briefly(*state, -3 * (int64_t)NS_PER_SECOND, true);
	assert_stacks((struct recording *)*state, NAMED);
}

static void a_stamp_from_just_before_the_run_may_hide_a_change_after_it(void **state)
{
	struct recording *recording = *state;

	run_briefly(recording, -(int64_t)NS_PER_MS, true);
	assert_stacks(recording, UNNAMED);
	assert_incomplete(recording, "file_unreadable", 1);
	assert_hint(recording, "written just before or after it ran");
}

static void a_new_program_that_still_runs_is_named(void **state)
{
	run_briefly(*state, -(int64_t)NS_PER_MS, false);
	assert_stacks((struct recording *)*state, NAMED);
}

static struct fake_process *sample_library(struct recording *recording, int64_t stamp_after_ns)
{
	struct fake_process *app = script_spawn(recording, 100, "app");

	recording_start(recording);
	script_sample(recording, app, "root");
	recording_advance(recording, TWO_DRAINS_NS);
	fake_host_stamp_files(recording->host, recording_tick(recording) + stamp_after_ns);
	script_map(recording, app, "libz", NULL);
	script_sample(recording, app, "root;libz:work");
	return app;
}

static void a_new_library_that_is_still_mapped_is_named(void **state)
{
	struct recording *recording = *state;

	sample_library(recording, -(int64_t)NS_PER_MS);
	recording_finish(recording);
	assert_stacks(recording, "app;root 1\napp;root;libz:work 1\n");
}

static void a_new_library_is_not_proven_by_a_later_mapping_of_its_inode(void **state)
{
	struct recording *recording = *state;

	script_map(recording, sample_library(recording, -(int64_t)NS_PER_MS), "libz", "libz");
	recording_finish(recording);
	assert_stacks(recording, "app;root 1\napp;[incomplete];libz:? 1\n");
}

static void nor_by_a_dlopen_that_has_yet_to_map_the_code(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = sample_library(recording, -(int64_t)NS_PER_MS);

	fake_host_move_mapping(recording->host, app, "libz");
	recording_finish(recording);
	assert_stacks(recording, "app;root 1\napp;[incomplete];libz:? 1\n");
}

static void a_mapped_library_that_changed_after_a_sample_names_only_later_ones(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = sample_library(recording, NS_PER_MS);

	recording_advance(recording, TWO_DRAINS_NS);
	script_sample(recording, app, "root;libz:work");
	recording_finish(recording);
	assert_stacks(recording, "app;root 1\napp;[incomplete];libz:? 1\napp;root;libz:work 1\n");
}

static void assert_fault_passes(struct recording *recording, int failure, const char *hint)
{
	struct fake_process *app = script_spawn(recording, 100, "app");

	fake_host_fail_file(recording->host, "app", failure);
	recording_start(recording);
	script_sample(recording, app, "root;work");
	recording_advance(recording, TWO_DRAINS_NS);
	fake_host_fail_file(recording->host, "app", 0);
	recording_advance(recording, NS_PER_SECOND);
	script_sample(recording, app, "root;work");
	recording_finish(recording);

	assert_stacks(recording, UNNAMED NAMED);
	assert_hint(recording, hint);
}

static void a_stall_passes(void **state)
{
	assert_fault_passes(*state, ETIMEDOUT, "does not answer");
}

static void a_lack_of_descriptors_passes(void **state)
{
	assert_fault_passes(*state, EMFILE, "ulimit -Hn");
}

static void a_read_error_passes(void **state)
{
	assert_fault_passes(*state, EIO, "input/output error");
}

/* A new mtime stands for any fault of an open file. */
static void a_file_that_fails_while_it_is_open_is_opened_again(void **state)
{
	struct recording *recording = *state;
	int fd = fake_host_writable_file(recording->host, "app");
	struct fake_process *app = script_spawn(recording, 100, "app");

	recording->settings.symbols.wants_lines = true;
	recording_start(recording);
	script_sample(recording, app, "root;work");
	recording_advance(recording, TWO_DRAINS_NS);

	unsigned int opens = fake_host_fail_file(recording->host, "app", 0);

	assert_int_equal(futimens(fd, (struct timespec[]){ { 1, 1 }, { 1, 1 } }), 0);
	for (int i = 0; i < 4; i++) {
		script_sample(recording, app, "root;parse;sort");
		recording_advance(recording, TWO_DRAINS_NS);
	}
	recording_finish(recording);
	assert_stacks(recording, NAMED "app;root;parse;sort 4\n");
	assert_int_equal(fake_host_fail_file(recording->host, "app", 0), opens + 1);
}

static void a_stalled_file_is_tried_rarely_however_many_processes_map_it(void **state)
{
	struct recording *recording = *state;
	struct fake_process *shell = script_spawn(recording, 100, "shell");

	fake_host_fail_file(recording->host, "app", ETIMEDOUT);
	recording_start(recording);
	for (uint32_t pid = 101; pid < 151; pid++) {
		struct fake_process *app = script_fork(recording, shell, pid);

		script_exec(recording, app, "app");
		script_sample(recording, app, "root;work");
		recording_advance(recording, 200 * NS_PER_MS);
	}
	recording_finish(recording);
	/* At about 0, 1, 3 and 7 seconds. */
	assert_int_equal(fake_host_fail_file(recording->host, "app", 0), 4);
}

static void each_failure_has_its_own_hint(void **state)
{
	static const struct {
		int failure;
		const char *hint;
	} failures[] = {
		{ ENOENT, "was deleted or unmounted" },
		{ EINVAL, "was replaced by another file" },
		{ EACCES, "permission denied" },
	};

	for (size_t i = 0; i < ARRAY_LEN(failures); i++) {
		struct recording *recording = *state;
		struct fake_process *app = script_spawn(recording, 100, "app");

		fake_host_fail_file(recording->host, "app", failures[i].failure);
		recording_start(recording);
		script_sample(recording, app, "root;work");
		recording_finish(recording);
		assert_hint(recording, failures[i].hint);
		assert_true(geteuid() || !strstr(recording->stats.hint, "sudo"));
		recording_teardown(state);
		recording_setup(state);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RECORDING_TEST(a_program_that_was_written_well_before_its_run_is_named_after_its_exit),
		RECORDING_TEST(a_stamp_from_just_before_the_run_may_hide_a_change_after_it),
		RECORDING_TEST(a_new_program_that_still_runs_is_named),
		RECORDING_TEST(a_new_library_that_is_still_mapped_is_named),
		RECORDING_TEST(a_new_library_is_not_proven_by_a_later_mapping_of_its_inode),
		RECORDING_TEST(nor_by_a_dlopen_that_has_yet_to_map_the_code),
		RECORDING_TEST(a_mapped_library_that_changed_after_a_sample_names_only_later_ones),
		RECORDING_TEST(a_stall_passes),
		RECORDING_TEST(a_lack_of_descriptors_passes),
		RECORDING_TEST(a_read_error_passes),
		RECORDING_TEST(a_file_that_fails_while_it_is_open_is_opened_again),
		RECORDING_TEST(a_stalled_file_is_tried_rarely_however_many_processes_map_it),
		RECORDING_TEST(each_failure_has_its_own_hint),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
