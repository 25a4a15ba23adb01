/* From records to named stacks, and each way in which a stack is cut short. */
#include "expect.h"
#include "script.h"

static void a_copy_is_finished_and_later_stacks_are_walked_in_the_kernel(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = script_spawn(recording, 100, "app");

	script_map(recording, app, "libz", NULL);
	recording_start(recording);
	assert_false(script_sample(recording, app, "root;work;libz:parse;sort"));
	recording_advance(recording, TWO_DRAINS_NS);
	for (int i = 0; i < 3; i++)
		assert_true(script_sample(recording, app, "root;work;libz:parse;sort"));
	script_write(recording, app, (struct script_record){ "root;libz:work", .is_in_read = true });
	script_write(recording, app, (struct script_record){ .is_in_read = true });
	recording_finish(recording);

	assert_stacks(recording, "app;root;work;libz:parse;sort 4\n"
				 "app;root;libz:work;[kernel]:syscall_entry;[kernel]:vfs_read 1\n"
				 "app;[kernel]:syscall_entry;[kernel]:vfs_read 1\n");
	assert_int_equal(recording->stats.samples, 6);
	assert_int_equal(recording->stats.finished_in_user, 1);
	assert_int_equal(recording->stats.tables_built, 2);
	assert_int_equal(recording->stats.frames, 22);
	assert_int_equal(recording->stats.named_frames, 22);
	assert_int_equal(stats_incomplete(&recording->stats), 0);
	assert_int_equal(stats_lost(&recording->stats), 0);
	assert_string_equal(recording->stats.hint, "");

	const struct profile *profile = recording->windows.items[0].profile;

	assert_string_equal(profile_text(profile, profile->processes.items[0].cmdline), "app --serve");
	assert_int_equal(profile->start_unix_ns, FAKE_BOOT_UNIX_NS + recording->start_ns);
}

static void a_copy_of_several_pages_is_finished(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = script_spawn(recording, 100, "app");
	CLEANUP(buffer_free) struct buffer stack = { 0 };

	buffer_puts(&stack, "root");
	for (int i = 0; i < 300; i++)
		buffer_puts(&stack, ";work;parse");
	recording_start(recording);
	assert_false(script_sample(recording, app, stack.data));
	recording_finish(recording);

	AUTO_FREE char *expected = xasprintf("app;%s 1\n", stack.data);

	assert_stacks(recording, expected);
}

static void a_dropped_copy_leaves_the_leaf_and_still_brings_the_table(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = script_spawn(recording, 100, "app");

	recording_start(recording);
	script_write(recording, app, (struct script_record){ "root;work;sort", .has_no_room = true });
	recording_advance(recording, TWO_DRAINS_NS);
	assert_true(script_sample(recording, app, "root;work;sort"));
	recording_finish(recording);

	assert_stacks(recording, "app;[incomplete];sort 1\napp;root;work;sort 1\n");
	assert_incomplete(recording, "copy_dropped", 1);
	assert_string_equal(
		recording->stats.hint,
		"50% of stacks stop in app: there was no room to copy the stack; lower -F, or raise -c");
}

static void a_copy_whose_sample_was_lost_is_not_given_to_the_next(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = script_spawn(recording, 100, "app");

	recording_start(recording);
	script_sample(recording, app, "root;parse;sort");
	/* The ring had room for the attachments, but not for the sample. */
	recording->tape->ring.len -= sizeof(uint64_t) + sizeof(struct sample_record) + sizeof(uint64_t);
	script_write(recording, app, (struct script_record){ "root;work;sort", .has_no_room = true });
	recording_finish(recording);

	assert_stacks(recording, "app;[incomplete];sort 1\n");
}

static void a_short_copy_gives_the_frames_that_it_holds(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = script_spawn(recording, 100, "app");

	recording_start(recording);
	script_write(recording, app,
		     (struct script_record){ "root;framed;work;parse;sort", .copied_frames = 2 });
	recording_finish(recording);

	assert_stacks(recording, "app;[incomplete];work;parse;sort 1\n");
	assert_incomplete(recording, "copy_too_short", 1);
	assert_string_equal(recording->stats.hint,
			    "100% of stacks stop in app: the stack is larger than a copy of it; "
			    "record for longer, or raise --table-memory");
}

static void a_stack_that_was_walked_with_a_replaced_librarys_table_is_cut_there(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = script_spawn(recording, 100, "app");

	script_map(recording, app, "old", NULL);
	recording_start(recording);
	script_sample(recording, app, "root;old:work;sort");
	recording_advance(recording, TWO_DRAINS_NS);
	assert_true(script_sample(recording, app, "root;old:work;sort"));
	script_map(recording, app, "new", "old");
	assert_true(script_sample(recording, app, "root;new:work;sort"));
	recording_advance(recording, TWO_DRAINS_NS);
	/* The kernel's list no longer has the old table, so it sends a copy. */
	assert_false(script_sample(recording, app, "root;new:work;sort"));
	recording_finish(recording);

	assert_stacks(
		recording,
		"app;root;old:work;sort 2\napp;[incomplete];new:work;sort 1\napp;root;new:work;sort 1\n");
	assert_incomplete(recording, "mapping_replaced", 1);
	assert_string_equal(recording->stats.hint,
			    "25% of stacks stop in new: it had just replaced other code");
}

static void on_a_kernel_that_can_freeze_only_real_frame_pointers_are_believed(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = script_spawn(recording, 100, "app");

	recording->host->facts.kernel.version = (struct kernel_version){ 6, 1, 20 };
	recording_start(recording);

	struct error *warning = recorder_take_warning(recording->recorder);

	assert_non_null(warning);
	assert_non_null(strstr(warning->message, "Linux 6.1.20 can freeze"));
	error_free(warning);
	script_sample(recording, app, "root;framed;framed");
	/* `work` keeps no frame pointer, so what the kernel gives as its caller may be any older frame. */
	script_sample(recording, app, "root;parse;work;framed");
	recording_finish(recording);

	assert_stacks(recording, "app;root;framed;framed 1\napp;[incomplete];work;framed 1\n");
	assert_incomplete(recording, "frame_pointers_only", 1);
	assert_string_equal(
		recording->stats.hint,
		"50% of stacks stop in app: on this kernel only frame pointers are followed; upgrade the kernel");
}

static void assert_unreadable(struct recording *recording, enum file_behaviour behaviour, const char *hint)
{
	struct fake_process *app = script_spawn(recording, 100, "app");

	fake_host_file(recording->host, "bad", behaviour);
	script_map(recording, app, "bad", NULL);
	recording_start(recording);
	script_sample(recording, app, "root;bad:work;sort");
	script_sample(recording, app, "root;work;sort");
	recording_finish(recording);

	assert_stacks(recording, "app;[incomplete];bad:?;sort 1\napp;root;work;sort 1\n");
	assert_incomplete(recording, "file_unreadable", 1);
	assert_int_equal(recording->stats.frames - recording->stats.named_frames, 1);
	assert_non_null(strstr(recording->stats.hint, hint));
}

static void a_file_that_cannot_be_opened_costs_only_its_own_stacks(void **state)
{
	assert_unreadable(*state, FILE_FAILS,
			  "50% of stacks stop in bad: it could not be read: input/output");
}

static void a_truncated_file_costs_only_its_own_stacks(void **state)
{
	assert_unreadable(*state, FILE_TRUNCATED, "50% of stacks stop in bad: it is not a valid ELF file");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RECORDING_TEST(a_copy_is_finished_and_later_stacks_are_walked_in_the_kernel),
		RECORDING_TEST(a_copy_of_several_pages_is_finished),
		RECORDING_TEST(a_dropped_copy_leaves_the_leaf_and_still_brings_the_table),
		RECORDING_TEST(a_copy_whose_sample_was_lost_is_not_given_to_the_next),
		RECORDING_TEST(a_short_copy_gives_the_frames_that_it_holds),
		RECORDING_TEST(a_stack_that_was_walked_with_a_replaced_librarys_table_is_cut_there),
		RECORDING_TEST(on_a_kernel_that_can_freeze_only_real_frame_pointers_are_believed),
		RECORDING_TEST(a_file_that_cannot_be_opened_costs_only_its_own_stacks),
		RECORDING_TEST(a_truncated_file_costs_only_its_own_stacks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
