/* The summary of profiles whose right reading is known. */
#include "reports/readable.h"
#include "reports/stats_line.h"
#include "tests/unit/sketch.h"

#define SERVER_LOOP "_start;c:__libc_start_main;main;aeMain;aeProcessEvents;connSocketEventHandler;"
#define COMMAND SERVER_LOOP "readQueryFromClient;processInputBuffer;processCommand;call;"

static void test_a_slow_command_is_among_the_first_paths(void **state)
{
	AUTO_PROFILE profile = sketch_profile(1);
	thread_id thread = sketch_thread(profile, "redis-server", 7, 7, 0);

	(void)state;
	for (int i = 0; i < 30; i++) {
		AUTO_FREE char *stack = xasprintf(COMMAND "keysCommand;helper%d", i);

		sketch_samples(profile, thread, stack, 20);
	}
	sketch_samples(profile, thread, COMMAND "getCommand", 100);
	sketch_samples(profile, thread, SERVER_LOOP "writeToClient;c:write;k:do_syscall_64;k:ksys_write",
		       300);

	AUTO_FREE char *text = sketch_write(profile, "summary", 80);

	assert_line(text, "^a test: 1.00 s, 1 thread, 1.00 cores used");
	assert_line(text, "^Self time: 70.0% native, 30.0% kernel$");
	assert_line(text, "^=> CPU-bound: thread 7 ");
	assert_line(text, "^redis-server +1.00 s 100.0% +1  ksys_write \\(30%\\)$");
	assert_line(text, "^100.0%  redis-server > main > aeMain");
	assert_line(text, "^ 60.0%  : : keysCommand$");
	assert_line(text, "^ 30.0%  : writeToClient > write > ksys_write$");
	assert_line(text, "^ 10.0% +100 ms +10.0%  getCommand +app$");
}

static void test_the_slowest_files_of_a_build_are_named(void **state)
{
	static const char *const files[] = { "small", "parser", "lexer" };
	static const uint64_t samples[] = { 10, 900, 90 };
	AUTO_PROFILE profile = sketch_profile(1);

	(void)state;
	for (uint32_t i = 0; i < ARRAY_LEN(files); i++) {
		AUTO_FREE char *command = xasprintf("/usr/lib/cc1 -MMD out/%s.d src/%s.c -o /tmp/cc%u.s",
						    files[i], files[i], i);
		struct profile_process process = { .pid = i + 1,
						   profile_string(profile, "cc1"),
						   profile_string(profile, command) };
		struct profile_thread thread = { profile_process(profile, process), .tid = i + 1 };

		sketch_samples(profile, profile_thread(profile, thread), "main", samples[i]);
	}

	AUTO_FREE char *text = sketch_write(profile, "summary", 80);

	assert_line(text, "^  the slowest: parser.c 900 ms, lexer.c 90.0 ms, small.c 10.0 ms$");
}

static container_id add_container(struct profile *profile, const char *name, struct profile_container figures)
{
	figures.name = profile_string(profile, name);
	figures.has_cpu_figures = figures.has_pressure = true;
	return profile_container(profile, figures);
}

static void test_containers_get_rows_and_verdicts(void **state)
{
	AUTO_PROFILE profile = sketch_profile(3.1);
	container_id web = add_container(profile, "web",
					 (struct profile_container){ .usage_ns = 620 * NS_PER_MS,
								     .quota_millicores = 200,
								     .periods = 31,
								     .throttled_periods = 31,
								     .throttled_ns = 2480 * NS_PER_MS,
								     .pressure_ns = 2480 * NS_PER_MS });
	container_id db =
		add_container(profile, "db", (struct profile_container){ .pressure_ns = 1550 * NS_PER_MS });

	(void)state;
	sketch_samples(profile, sketch_thread(profile, "php", 1, 1, web), "main;render", 620);
	sketch_samples(profile, sketch_thread(profile, "pg", 2, 2, db), "main;scan", 775);
	sketch_samples(profile, sketch_thread(profile, "pg", 3, 3, db), "main;scan", 775);

	AUTO_FREE char *text = sketch_write(profile, "summary", 80);

	assert_line(text, "^=> web: throttled in 31 of 31 periods, quota 0.2 CPU$");
	assert_line(text, "^=> db: under CPU pressure.* 50%");
	assert_line(text, "^web +0.20 +0.2 +31/31 2.5s +80%  render \\(100%\\)$");
	assert_line(text, "^db +0.50 +- +- +50%  scan \\(100%\\)$");
	assert_line(text, "^pg +1.55 s +71.4% +2 ");
}

static void test_only_a_blocked_target_is_sent_to_wall(void **state)
{
	AUTO_PROFILE profile = sketch_profile(10);

	(void)state;
	sketch_samples(profile, sketch_thread(profile, "app", 1, 1, 0), "main", 200);

	AUTO_FREE char *blocked = sketch_write(profile, "summary", 80);

	profile->stats.samples = 9000;

	AUTO_FREE char *filtered = sketch_write(profile, "summary", 80);

	assert_line(blocked, "^=> mostly blocked: try --wall");
	assert_false(sketch_has_line(filtered, "blocked"));
}

static bool is_called_starved(const struct profile *profile, const struct view *view)
{
	AUTO_PROFILE part = view_filter(profile, view);
	AUTO_FREE char *text = sketch_write_view(part, view, "summary", 100);

	assert_line(text, "^=> (short of CPU|mostly blocked)");
	return strstr(text, "short of CPU");
}

static void test_the_wait_for_a_cpu_obeys_the_filters(void **state)
{
	AUTO_PROFILE profile = sketch_profile(10);
	CLEANUP(view_free) struct view other = { 0 };

	(void)state;
	for (uint64_t ms = 0; ms < 10000; ms += 10) {
		struct sample_key key = { sketch_thread(profile, "app", 1, 1 + ms % 20 / 10, 0),
					  sketch_stack(profile, "main"), .cpu = NO_CPU };

		profile_add_sample(profile, (struct profile_sample){ key, 1, ms * NS_PER_MS, 1 });
	}
	profile->stats.queued_ns = 3 * NS_PER_SECOND;
	profile_add_spell(profile, (struct queue_spell){ 1, 0, 4 * NS_PER_SECOND, 3 * NS_PER_SECOND });
	VEC_PUSH(&other.tids, 2);
	assert_true(is_called_starved(profile, &(struct view){ 0 }));
	assert_true(
		is_called_starved(profile, &(struct view){ .has_time = true, .to_ns = 2 * NS_PER_SECOND }));
	assert_false(is_called_starved(
		profile,
		&(struct view){ .has_time = true, .from_ns = 4 * NS_PER_SECOND, .to_ns = UINT64_MAX }));
	assert_false(is_called_starved(profile, &other));
}

static void append_odd_name(struct buffer *name, uint64_t *seed)
{
	static const char *const pieces[] = { "f", "parse_", "\033[2J", "\n",      "\xff", "\xe6\xbc\xa2",
					      "<", ">",      "(",       ") const", "::",   " " };

	for (uint64_t left = 1 + sketch_random(seed, sketch_random(seed, 5) ? 4 : 150); left; left--)
		buffer_puts(name, pieces[sketch_random(seed, ARRAY_LEN(pieces))]);
}

static void add_odd_entry(struct profile *profile, uint64_t *seed)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };
	CLEANUP(buffer_free) struct buffer stack = { 0 };
	bool waits = profile->unit == UNIT_MICROSECONDS && sketch_random(seed, 2);

	append_odd_name(&name, seed);
	for (uint64_t depth = sketch_random(seed, 12); depth; depth--) {
		append_odd_name(&stack, seed);
		buffer_putc(&stack, ';');
	}
	buffer_printf(&stack, waits ? "[sleeping];[woken by %s];%s" : "%s%s", name.data, name.data);

	container_id container = add_container(
		profile, name.data, (struct profile_container){ .periods = 300, .throttled_periods = 200 });
	struct sample_key key = { sketch_thread(profile, name.data, 1, 1, container),
				  sketch_stack(profile, stack.data), NO_CPU, waits,
				  waits && !sketch_random(seed, 3) };

	profile->target = profile->stats.hint = profile_string(profile, name.data);
	profile_add_total(profile,
			  (struct profile_total){ key, .count = 5, (double)sketch_random(seed, 100000), 9 });
}

static void test_any_names_fit_the_width_and_stay_inert(void **state)
{
	(void)state;
	for (uint64_t round = 0; round < 300; round++) {
		AUTO_PROFILE profile = sketch_profile(5);
		uint64_t seed = round << 32;
		unsigned int width = 80 + round % 41;

		profile->unit = round % 3;
		for (uint64_t left = sketch_random(&seed, 20); left; left--)
			add_odd_entry(profile, &seed);

		AUTO_FREE char *text = sketch_write(profile, "summary", width);

		for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
			if (readable_width(line) > width)
				fail_msg("wider than %u: %s", width, line);
			for (uint32_t code_point; *line; line += text_decode(line, &code_point))
				assert_true(text_decode(line, &code_point) && code_point >= ' ');
		}
	}
}

static void assert_shortened(const char *name, size_t columns, const char *expected)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	readable_append_name(&text, name, columns);
	assert_string_equal(buffer_text(&text), expected);
}

static void test_long_names_keep_what_tells_them_apart(void **state)
{
	const char *name = "std::map<int, std::vector<int> >::find(int const&) const";

	(void)state;
	assert_shortened(name, 60, name);
	assert_shortened(name, 40, "std::map<int, std::vector<int> >::find");
	assert_shortened(name, 20, "std::map<>::find");
	assert_shortened(name, 11, "std::map<..");
	assert_shortened("<Vec<T> as Drop>::drop", 21, "<Vec<> as Drop>::drop");
	assert_shortened("<shop::Invoice<T> as core::future::Future>::poll", 30, "shop::Invoice<>::poll");
	assert_shortened("main.(*Server).handle", 14, "main..).handle");
}

static void the_stats_line_has_a_form_for_scripts_and_one_for_people(void **state)
{
	struct profile_stats stats = { .samples = 10000,
				       .lost = 2,
				       .incomplete = 1,
				       .frames = 7,
				       .named_frames = 7,
				       .own_cpu_ns = 75 * NS_PER_MS + 1 };
	CLEANUP(buffer_free) struct buffer fixed = { 0 }, plain = { 0 };

	(void)state;
	stats_line_append(&fixed, &stats, STATS_FOR_SCRIPTS);
	stats_line_append(&plain, &stats, STATS_FOR_PEOPLE);
	assert_string_equal(
		fixed.data,
		"10000 samples, 2 lost, 99.9% of stacks complete, 100.0% of frames named; ebprof used 0.08 s of CPU");
	assert_string_equal(
		plain.data,
		"10,000 samples, 2 lost, 99.9% of stacks complete, 100% of frames named; ebprof used 75.0 ms of CPU");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_stats_line_has_a_form_for_scripts_and_one_for_people),
		cmocka_unit_test(test_a_slow_command_is_among_the_first_paths),
		cmocka_unit_test(test_the_slowest_files_of_a_build_are_named),
		cmocka_unit_test(test_the_wait_for_a_cpu_obeys_the_filters),
		cmocka_unit_test(test_containers_get_rows_and_verdicts),
		cmocka_unit_test(test_only_a_blocked_target_is_sent_to_wall),
		cmocka_unit_test(test_any_names_fit_the_width_and_stay_inert),
		cmocka_unit_test(test_long_names_keep_what_tells_them_apart),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
