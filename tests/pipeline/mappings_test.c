/* Which file lay at an address at a sample's moment, when events are lost, late or very many. */
#include <inttypes.h>

#include "expect.h"
#include "script.h"

static struct fake_process *start_with_library(struct recording *recording, const char *library)
{
	struct fake_process *app = script_spawn(recording, 100, "app");

	script_map(recording, app, library, NULL);
	recording_start(recording);
	return app;
}

/* After this, BPF walks the stack alone. */
static void settle(struct recording *recording, const struct fake_process *process, const char *stack)
{
	script_sample(recording, process, stack);
	recording_advance(recording, 2 * TWO_DRAINS_NS);
	assert_true(script_sample(recording, process, stack));
}

static void a_library_that_came_and_went_unreported_lends_no_names(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = start_with_library(recording, "old");

	recording->has_layout_marks = true;
	settle(recording, app, "root;old:work");

	uint64_t gap = script_begin_gap(recording);

	script_map(recording, app, "new", "old");
	script_sample(recording, app, "root;new:sort");
	script_sample(recording, app, "root;parse");
	script_map(recording, app, "old", "new");
	script_end_gap(recording, gap);
	recording_advance(recording, TWO_DRAINS_NS);
	script_sample(recording, app, "root;old:work");
	recording_finish(recording);

	assert_stacks(recording, "app;root;old:work 3\napp;root;parse 1\napp;[incomplete];? 1\n");
	assert_incomplete(recording, "events_lost", 1);
}

static void lost_events_cost_nothing_to_a_process_whose_mappings_did_not_change(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = start_with_library(recording, "lib");

	recording->has_layout_marks = true;
	settle(recording, app, "root;lib:work");

	uint64_t gap = script_begin_gap(recording);

	script_spawn(recording, 200, "other");
	script_sample(recording, app, "root;lib:work");
	script_end_gap(recording, gap);
	script_sample(recording, app, "root;lib:work");
	recording_finish(recording);

	assert_stacks(recording, "app;root;lib:work 4\n");
	assert_int_equal(recording->stats.event_losses, 1);
}

static void the_closing_hint_speaks_for_all_windows(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = start_with_library(recording, "lib");

	for (int i = 0; i < 6; i++)
		script_write(recording, app,
			     (struct script_record){ .stack = "root;lib:work", .has_no_room = true });
	recording_cut(recording);
	script_write(recording, app, (struct script_record){ .stack = "root;work", .has_no_room = true });
	script_sample(recording, app, "root;work");
	recording_finish(recording);

	assert_non_null(strstr(recording->windows.items[1].stats.hint, "50% of stacks stop in app"));
	assert_non_null(strstr(recording->stats.hint, "75% of stacks stop in lib"));
}

static void a_library_that_is_replaced_before_proc_is_read_lends_no_names(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = script_spawn(recording, 100, "app");
	struct fake_process *other = script_spawn(recording, 101, "slow");

	script_map(recording, app, "old", NULL);
	fake_host_file(recording->host, "stalls", FILE_STALLS);
	script_map(recording, other, "stalls", NULL);
	recording_start(recording);
	script_sample(recording, other, "root;stalls:work");
	script_sample(recording, app, "root;old:work");
	recording_advance(recording, TWO_DRAINS_NS);
	script_map(recording, app, "new", "old");
	recording_end_stall(recording);
	script_sample(recording, app, "root;new:sort");
	recording_finish(recording);

	assert_stacks(recording, "slow;root;stalls:work 1\napp;[incomplete];? 1\napp;root;new:sort 1\n");
}

static void a_pid_that_is_reused_before_proc_is_read_lends_no_names(void **state)
{
	struct recording *recording = *state;
	struct fake_process *app = script_spawn(recording, 100, "app");
	struct fake_process *other = script_spawn(recording, 101, "slow");

	fake_host_file(recording->host, "stalls", FILE_STALLS);
	script_map(recording, other, "stalls", NULL);
	recording_start(recording);
	script_sample(recording, other, "root;stalls:work");
	script_sample(recording, app, "root;work");
	recording_advance(recording, TWO_DRAINS_NS);
	script_exit(recording, app);
	script_spawn(recording, 100, "stranger");
	recording_end_stall(recording);
	recording_finish(recording);

	assert_stacks(recording, "slow;root;stalls:work 1\napp;[incomplete];? 1\n");
}

static void a_child_borrows_no_names_from_a_parent_whose_exec_was_lost(void **state)
{
	struct recording *recording = *state;
	struct fake_process *parent = script_spawn(recording, 100, "old");

	recording_start(recording);
	settle(recording, parent, "root;work");

	uint64_t gap = script_begin_gap(recording);

	script_exec(recording, parent, "new");
	script_end_gap(recording, gap);

	struct fake_process *child = script_fork(recording, parent, 200);

	script_sample(recording, child, "root;sort");
	script_exit(recording, child);
	recording_finish(recording);

	assert_stacks(recording, "old;root;work 2\nnew;root;sort 1\n");
}

static void the_same_if_the_parent_was_sampled_earlier_in_the_gap(void **state)
{
	struct recording *recording = *state;
	struct fake_process *parent = script_spawn(recording, 100, "old");

	recording_start(recording);
	settle(recording, parent, "root;work");

	uint64_t gap = script_begin_gap(recording);

	script_sample(recording, parent, "root;work");
	script_exec(recording, parent, "new");
	script_end_gap(recording, gap);
	recording_advance(recording, TWO_DRAINS_NS);
	script_sample(recording, script_fork(recording, parent, 200), "root;sort");
	recording_finish(recording);

	assert_stacks(recording, "old;root;work 3\nnew;root;sort 1\n");
}

static void a_scan_that_is_ahead_of_the_tracker_hides_no_gap(void **state)
{
	struct recording *recording = *state;
	struct fake_process *other = script_spawn(recording, 101, "slow");

	recording->settings.mode = MODE_WALL;
	fake_host_file(recording->host, "stalls", FILE_STALLS);
	script_map(recording, other, "stalls", NULL);

	struct fake_process *app = start_with_library(recording, "old");
	uint64_t begin_ns = recording->host->now_ns;

	settle(recording, app, "root;old:work");
	script_sample(recording, other, "root;stalls:work");
	recording_advance(recording, TWO_DRAINS_NS);

	uint64_t gap = script_begin_gap(recording);

	script_map(recording, app, "new", "old");
	script_end_gap(recording, gap);
	recording_advance(recording, TWO_DRAINS_NS);
	script_sleep_unseen(recording, app, "root;parse");
	/* The wait began long before the scan saw it. */
	((struct sample_record *)recording->tape->sleepers.data)->wait.begin_ns = begin_ns;
	hashmap_put(&recording->tape->waiting, app->pid, begin_ns);
	recording_end_stall(recording);
	recording_advance(recording, TWO_DRAINS_NS);
	script_sample(recording, app, "root;new:sort");
	recording_finish(recording);

	AUTO_FREE char *recorded = folded_windows(recording, 0, 1);

	assert_non_null(strstr(recorded, "root;parse;[sleeping]"));
	assert_non_null(strstr(recorded, "new:sort"));
}

static void report_pages(struct recording *recording, uint32_t pid, const char *name, uint64_t count)
{
	for (uint64_t i = 0; i < count; i++)
		tape_add_event(recording->tape, (struct task_event){ .type = EVENT_MAP,
								     .time_ns = recording_tick(recording),
								     .pid = pid,
								     .start = (1ULL << 46) + i * 8192,
								     .size = 4096,
								     .inode = name[0] != 0,
								     .name = name });
}

static void thousands_of_mappings_cut_no_stack(void **state)
{
	struct recording *recording = *state;

	recording_start(recording);

	struct fake_process *app = script_spawn(recording, 100, "app");

	script_map(recording, app, "lib", NULL);
	script_sample(recording, app, "root;lib:work");
	report_pages(recording, 100, "", 10000);
	recording_advance(recording, TWO_DRAINS_NS);
	script_sample(recording, app, "root;lib:work");
	recording_advance(recording, TWO_DRAINS_NS);
	report_pages(recording, 100, "/memfd:code", 10000);
	script_sample(recording, app, "root;lib:work");
	recording_finish(recording);

	assert_stacks(recording, "app;root;lib:work 3\n");
}

static void a_program_that_maps_thousands_of_files_at_once_keeps_its_own_frames(void **state)
{
	struct recording *recording = *state;

	recording_start(recording);

	struct fake_process *app = script_spawn(recording, 100, "app");

	script_sample(recording, app, "root;work");
	report_pages(recording, 100, "/memfd:code", 2000);
	recording_finish(recording);

	assert_stacks(recording, "app;root;work 1\n");
}

/* Each library has its own function, and each program too, so a borrowed name shows as a wrong pair. */
static const char *const libraries[] = { "liba", "libb" };
static const char *const library_frames[] = { "liba:work", "libb:sort" };
static const char *const programs[] = { "server", "client" };

static void load_program(struct recording *recording, struct fake_process *process, uint64_t *random)
{
	script_exec(recording, process, programs[seeded_below(random, 2)]);
	script_map(recording, process, libraries[seeded_below(random, 2)], NULL);
}

static void take_step(struct recording *recording, struct fake_process **slot, uint64_t *random)
{
	struct fake_process *process = *slot;
	size_t library = text_ends_with(process->mappings.items[1].file->path, "b");
	uint64_t choice = seeded_below(random, 16);

	if (choice == 0) {
		load_program(recording, process, random);
	} else if (choice == 1) {
		script_exit(recording, process);
		*slot = script_fork(recording, NULL, process->pid);
		load_program(recording, *slot, random);
	} else if (choice == 4) {
		struct fake_process *child =
			script_fork(recording, process, 1000 + recording->host->processes.len);

		script_sample(recording, child, "root;work");
		if (seeded_below(random, 2))
			script_exit(recording, child);
	} else if (choice <= 3) {
		script_map(recording, process, libraries[!library], libraries[library]);
	} else {
		AUTO_FREE char *stack =
			xasprintf("root;%s;%s", strcmp(process->name, "server") ? "framed" : "parse",
				  library_frames[library]);

		script_sample(recording, process, stack);
	}
}

static void assert_only_real_frames(const struct recording *recording)
{
	AUTO_FREE char *recorded = folded_windows(recording, 0, recording->windows.len);

	assert_null(strstr(recorded, "liba:sort"));
	assert_null(strstr(recorded, "libb:work"));
	assert_null(strstr(recorded, "server:"));
	assert_null(strstr(recorded, "client:"));
	assert_true(recording->stats.stops[STOP_ROOT] > recording->stats.samples / 3);
	assert_true(recording->stats.stops[STOP_EVENTS_LOST] > 0);
}

static void no_frame_is_borrowed_whichever_events_are_lost(void **state)
{
	for (uint64_t seed = 0; seed < 12; seed++) {
		struct recording *recording = *state;
		struct fake_process *processes[3];
		uint64_t random = seed * 1000000;

		print_message("# seed %" PRIu64 "\n", seed);
		recording->has_layout_marks = seed % 2;
		for (size_t i = 0; i < ARRAY_LEN(processes); i++) {
			processes[i] = script_fork(recording, NULL, 100 + i);
			load_program(recording, processes[i], &random);
		}
		recording_start(recording);
		for (int round = 0; round < 40; round++) {
			uint64_t gap = seeded_below(&random, 4) ? 0 : script_begin_gap(recording);

			for (int step = 0; step < 12; step++)
				take_step(recording, &processes[seeded_below(&random, ARRAY_LEN(processes))],
					  &random);
			if (gap)
				script_end_gap(recording, gap);
			if (seeded_below(&random, 3))
				recording_cut(recording);
		}
		recording_finish(recording);
		assert_only_real_frames(recording);
		recording_teardown(state);
		recording_setup(state);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RECORDING_TEST(a_library_that_came_and_went_unreported_lends_no_names),
		RECORDING_TEST(lost_events_cost_nothing_to_a_process_whose_mappings_did_not_change),
		RECORDING_TEST(the_closing_hint_speaks_for_all_windows),
		RECORDING_TEST(a_library_that_is_replaced_before_proc_is_read_lends_no_names),
		RECORDING_TEST(a_pid_that_is_reused_before_proc_is_read_lends_no_names),
		RECORDING_TEST(a_child_borrows_no_names_from_a_parent_whose_exec_was_lost),
		RECORDING_TEST(the_same_if_the_parent_was_sampled_earlier_in_the_gap),
		RECORDING_TEST(a_scan_that_is_ahead_of_the_tracker_hides_no_gap),
		RECORDING_TEST(thousands_of_mappings_cut_no_stack),
		RECORDING_TEST(a_program_that_maps_thousands_of_files_at_once_keeps_its_own_frames),
		RECORDING_TEST(no_frame_is_borrowed_whichever_events_are_lost),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
