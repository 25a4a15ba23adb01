/* Which unwind tables are in the kernel: under a budget, and as programs come and go. */
#include <stdio.h>

#include "expect.h"
#include "script.h"

#define MAX_LIBRARIES 500

/* Samples a stack through the library `index`, and returns whether the kernel walked it. */
static bool sample_library(struct recording *recording, const struct fake_process *process, int index,
			   struct buffer *expected)
{
	AUTO_FREE char *stack = xasprintf("root;lib%d:work;sort", index);

	buffer_printf(expected, "%s;%s 1\n", process->name, stack);
	return script_sample(recording, process, stack);
}

/* Maps libraries until one gets no table. Returns that one's index. */
static int fill_table_space(struct recording *recording, struct fake_process *process,
			    struct buffer *expected)
{
	for (int index = 0; index < MAX_LIBRARIES; index++) {
		AUTO_FREE char *name = xasprintf("lib%d", index);

		script_map(recording, process, name, NULL);
		assert_false(sample_library(recording, process, index, expected));
		recording_advance(recording, TWO_DRAINS_NS);
		if (!sample_library(recording, process, index, expected))
			return index;
	}
	fail_msg("every table was accepted");
	return 0;
}

static void assert_one_table_refused(struct recording *recording)
{
	struct fake_process *app = script_spawn(recording, 100, "app");
	CLEANUP(buffer_free) struct buffer expected = { 0 };

	recording_start(recording);
	assert_true(fill_table_space(recording, app, &expected) > 0);
	assert_true(sample_library(recording, app, 0, &expected));
	recording_finish(recording);

	assert_stacks(recording, expected.data);
	assert_int_equal(recording->stats.tables_refused, 1);
	assert_int_equal(recording->stats.bpf_bytes, CHUNK_SIZE);
	assert_string_equal(
		recording->stats.hint,
		"some unwind tables did not fit; raise --table-memory to make their samples cheaper");
}

static void past_the_budget_stacks_are_copied_and_stay_whole(void **state)
{
	struct recording *recording = *state;

	recording->settings.table_budget = MIN_TABLE_BUDGET;
	assert_one_table_refused(recording);
}

static void without_kernel_memory_stacks_are_copied_and_stay_whole(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = script_spawn(recording, 100, "app");

	recording->tape->max_chunks = 0;
	recording_start(recording);
	for (int i = 0; i < 2; i++) {
		assert_false(script_sample(recording, app, "root;work"));
		recording_advance(recording, TWO_DRAINS_NS);
	}
	recording_finish(recording);

	assert_stacks(recording, "app;root;work 2\n");
	assert_int_equal(recording->stats.tables_refused, 1);
}

static void the_tables_of_an_exited_process_make_room_for_a_refused_one(void **state)
{
	struct recording *recording = *state;
	struct fake_process *hog = script_spawn(recording, 100, "app");
	struct fake_process *late = script_spawn(recording, 101, "app");
	CLEANUP(buffer_free) struct buffer expected = { 0 };

	recording->settings.table_budget = MIN_TABLE_BUDGET;
	recording_start(recording);

	int refused = fill_table_space(recording, hog, &expected);
	AUTO_FREE char *name = xasprintf("lib%d", refused);

	script_map(recording, late, name, NULL);
	assert_false(sample_library(recording, late, refused, &expected));
	script_exit(recording, hog);
	recording_advance(recording, 15 * NS_PER_SECOND);
	assert_false(sample_library(recording, late, refused, &expected));
	recording_advance(recording, TWO_DRAINS_NS);
	assert_true(sample_library(recording, late, refused, &expected));
	recording_finish(recording);

	assert_stacks(recording, expected.data);
}

/* Runs the program once, and returns how many tables that took. */
static uint64_t run_compiler(struct recording *recording, uint32_t pid)
{
	struct fake_process *compiler = script_spawn(recording, pid, "cc");

	script_sample(recording, compiler, "root;parse");
	recording_advance(recording, TWO_DRAINS_NS);
	assert_true(script_sample(recording, compiler, "root;sort"));
	script_exit(recording, compiler);
	recording_cut(recording);
	assert_window_stacks(recording, recording->windows.len - 1, "cc;root;parse 1\ncc;root;sort 1\n");
	return VEC_LAST(&recording->windows).stats.tables_built;
}

static void a_table_outlasts_its_process_for_a_while(void **state)
{
	struct recording *recording = *state;

	recording_start(recording);
	assert_int_equal(run_compiler(recording, 100), 1);
	recording_advance(recording, 5 * NS_PER_SECOND);
	assert_int_equal(run_compiler(recording, 101), 0);
	recording_advance(recording, 15 * NS_PER_SECOND);
	assert_int_equal(run_compiler(recording, 102), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RECORDING_TEST(past_the_budget_stacks_are_copied_and_stay_whole),
		RECORDING_TEST(without_kernel_memory_stacks_are_copied_and_stay_whole),
		RECORDING_TEST(the_tables_of_an_exited_process_make_room_for_a_refused_one),
		RECORDING_TEST(a_table_outlasts_its_process_for_a_while),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
