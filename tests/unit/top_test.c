/* Drilling through top's panes, on a profile with containers. */
#include "tests/unit/sketch.h"

#include "cli/top/state.h"

static struct profile *two_containers(uint64_t db_samples)
{
	struct profile *profile = sketch_profile(1);
	struct profile_container web = { .name = profile_string(profile, "web"),
					 .periods = 10,
					 .throttled_periods = 9 };
	struct profile_container db = { .name = profile_string(profile, "db") };
	container_id web_id = profile_container(profile, web);

	sketch_samples(profile, sketch_thread(profile, "php", 1, 1, web_id), "main;render;copy", 300);
	sketch_samples(profile, sketch_thread(profile, "php", 1, 1, web_id), "main;parse;copy;copy", 100);
	sketch_samples(profile, sketch_thread(profile, "php", 2, 2, web_id), "main;idle", 50);
	sketch_samples(profile, sketch_thread(profile, "pg", 3, 3, profile_container(profile, db)),
		       "main;scan;copy", db_samples);
	return profile;
}

static void press(struct top_state *top, const char *keys)
{
	for (; *keys; keys++)
		assert_int_equal(top_state_press(top, *keys, 10), TOP_REDRAW);
}

static void assert_pane(const struct top_state *top, enum top_pane pane, const char *expected)
{
	CLEANUP(buffer_free) struct buffer rows = { 0 };

	VEC_EACH(row, &top->rows.panes[pane])
		buffer_printf(&rows, "%s%s%s=%g", rows.len ? " " : "",
			      pane == top->pane && row == &top->rows.panes[pane].items[top->cursor] ? ">"
												    : "",
			      row->name, row->self);
	assert_string_equal(buffer_text(&rows), expected);
}

static void test_drilling_narrows_to_callers_and_back(void **state)
{
	CLEANUP(top_state_free) struct top_state top = { 0 };

	(void)state;
	press(&top, "j\n\033\t");
	top_state_show(&top, two_containers(200));

	assert_pane(&top, PANE_CONTAINERS, ">web=450 db=200");
	assert_non_null(strstr(top.rows.panes[PANE_CONTAINERS].items[0].detail, "throttled 9/10"));
	press(&top, "\n");
	assert_pane(&top, PANE_PROCESSES, ">php=400 php=50");
	press(&top, "\n");
	assert_pane(&top, PANE_FUNCTIONS, ">copy=400 main=0 render=0 parse=0");
	press(&top, "\n");
	assert_pane(&top, PANE_CALLERS, ">render=300 parse=100");
	press(&top, "j\n");
	assert_pane(&top, PANE_CALLERS, ">main=100");
	press(&top, "\033");
	assert_pane(&top, PANE_CALLERS, "render=300 >parse=100");
	press(&top, "\033\033n");
	assert_pane(&top, PANE_PROCESSES, ">php=450");
}

static void test_a_removed_cgroup_is_not_the_host(void **state)
{
	CLEANUP(top_state_free) struct top_state top = { 0 };
	struct profile *profile = two_containers(200);

	(void)state;
	VEC_EACH(process, &profile->processes) {
		if (process->pid != 3)
			continue;
		process->container = 0;
		process->cgroup = profile_string(profile, UNKNOWN_CGROUP_NAME);
	}
	top_state_show(&top, profile);
	assert_pane(&top, PANE_CONTAINERS, ">web=450 [unknown]=200");
}

static void test_keys_replace_the_processes_and_min_drops_rows(void **state)
{
	CLEANUP(top_state_free) struct top_state top = { 0 };

	(void)state;
	assert_null(view_set_group_by(&top.query.shape, "process,tid"));
	top.query.shape.min_percent = 20;
	top_state_show(&top, two_containers(200));
	assert_pane(&top, PANE_PROCESSES, "php / 1=400 pg / 3=200");
	assert_pane(&top, PANE_FUNCTIONS, "copy=600 main=0 render=0 scan=0");
	press(&top, "\tj\n");
	assert_pane(&top, PANE_FUNCTIONS, ">copy=200 main=0 scan=0");
}

static void test_lines_split_a_function(void **state)
{
	CLEANUP(top_state_free) struct top_state top = { .query.shape.lines = true };
	struct profile *profile = sketch_profile(1);
	struct profile_function add = { profile_string(profile, "add"),
					.file = profile_string(profile, "/src/a.c") };
	thread_id thread = sketch_thread(profile, "app", 1, 1, 0);

	(void)state;
	for (uint32_t line = 1; line <= 2; line++) {
		frame_id frame = profile_frame(
			profile,
			(struct profile_frame){ NO_ADDRESS, profile_function(profile, add), .line = line });
		stack_id stack =
			profile_stack(profile, sketch_stack(profile, line == 1 ? "first" : "second"), frame);

		profile_add_sample(profile,
				   (struct profile_sample){ { thread, .stack = stack }, .weight = line });
	}
	top_state_show(&top, profile);
	assert_pane(&top, PANE_FUNCTIONS, "add (a.c:2)=2 add (a.c:1)=1 second=0 first=0");
	press(&top, "\t\n");
	assert_pane(&top, PANE_CALLERS, ">second=2");
}

static void test_a_moved_cursor_follows_its_row(void **state)
{
	CLEANUP(top_state_free) struct top_state top = { 0 };

	(void)state;
	top_state_show(&top, two_containers(200));
	press(&top, "j");
	top_state_show(&top, two_containers(900));
	assert_pane(&top, PANE_CONTAINERS, ">db=900 web=450");
}

static void test_a_search_takes_command_keys_as_text(void **state)
{
	CLEANUP(top_state_free) struct top_state top = { 0 };

	(void)state;
	top_state_show(&top, two_containers(200));
	press(&top, "/Scq\ban\n");
	assert_pane(&top, PANE_FUNCTIONS, ">scan=0");
	assert_int_equal(top_state_press(&top, 'q', 10), TOP_QUIT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_drilling_narrows_to_callers_and_back),
		cmocka_unit_test(test_a_removed_cgroup_is_not_the_host),
		cmocka_unit_test(test_keys_replace_the_processes_and_min_drops_rows),
		cmocka_unit_test(test_lines_split_a_function),
		cmocka_unit_test(test_a_moved_cursor_follows_its_row),
		cmocka_unit_test(test_a_search_takes_command_keys_as_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
