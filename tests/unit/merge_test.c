/* The figures of merged profiles, and of profiles whose time is not CPU time. */
#include "formats/pprof/schema.h"
#include "io/protobuf.h"
#include "profile/merge.h"
#include "tests/unit/sketch.h"

#define EPOCH_SECONDS 1700000000

/* Four seconds in which one thread in a container never leaves its CPU. */
struct busy {
	uint64_t start_seconds;
	const char *host;
	uint32_t pid;
	const char *container;
};

static struct profile *busy_window(struct busy busy)
{
	struct profile *profile = sketch_profile(4);
	struct profile_container container = { .name = profile_string(profile, busy.container),
					       .host = profile_string(profile, busy.host),
					       .usage_ns = 4 * NS_PER_SECOND,
					       .pressure_ns = NS_PER_SECOND,
					       .has_cpu_figures = true,
					       .has_pressure = true };
	struct profile_process process = { .pid = busy.pid,
					   .name = profile_string(profile, "app"),
					   .host = container.host,
					   .container = busy.container ? profile_container(profile, container)
								       : 0 };
	struct profile_thread thread = { profile_process(profile, process), busy.pid, process.name };
	struct sample_key key = { profile_thread(profile, thread), sketch_stack(profile, "main"),
				  .cpu = NO_CPU };

	profile->start_unix_ns = (EPOCH_SECONDS + busy.start_seconds) * NS_PER_SECOND;
	for (uint64_t ms = 0; ms < 4000; ms += 100)
		profile_add_sample(profile, (struct profile_sample){ key, 1, ms * NS_PER_MS, 100 });
	return profile;
}

static struct profile *reopened(const struct profile *profile, const char *format)
{
	CLEANUP(buffer_free) struct buffer bytes = { 0 };
	struct output out = { 0 };
	struct view view = { 0 };
	struct profile *copy = NULL;

	output_open_memory(&out, &bytes, false);
	assert_null(format_named(format)->write(profile, &(struct write_options){ .view = &view }, &out));
	assert_null(output_commit(&out));
	assert_null(format_load_memory(bytes.data, bytes.len, &copy));
	return copy;
}

/* The list ends with { 0 }. */
static struct profile *merged(const struct busy *windows, uint64_t *repeated_ns)
{
	struct profile *sum = profile_new();
	CLEANUP(merger_free) struct merger merger;

	merger_init(&merger, sum);
	for (; windows->pid; windows++) {
		AUTO_PROFILE window = busy_window(*windows);

		assert_null(merger_add(&merger, window));
	}
	merger_finish(&merger);
	*repeated_ns = merger.repeated_ns;
	return sum;
}

static void assert_summary(const struct profile *profile, const char *pattern)
{
	AUTO_FREE char *text = sketch_write(profile, "summary", 160);

	assert_line(text, pattern);
}

static void rates_are_over_the_time_that_was_recorded(void **state)
{
	static const struct {
		struct busy windows[4];
		const char *title;
		const char *container;
		uint64_t repeated_seconds;
	} cases[] = {
		{ { { 0, "a", 7, "web" }, { 4, "a", 7, "web" } },
		  ": 8.00 s, .* 1.00 cores",
		  "1.00 .* 25%",
		  0 },
		{ { { 96, "a", 7, "web" }, { 0, "a", 7, "web" }, { 50, "a", 7, "web" } },
		  ": 12.0 s recorded over 100 s, .* 1.00 cores",
		  "1.00 .* 25%",
		  0 },
		/* Two hosts, or two processes, at once; then one after the other. */
		{ { { 0, "a", 7, "web" }, { 0, "b", 7, "db" } },
		  ": 4.00 s, .* 2.00 cores",
		  "1.00 .* 25%",
		  0 },
		{ { { 0, "a", 7, "web" }, { 0, "a", 8, "db" } },
		  ": 4.00 s, .* 2.00 cores",
		  "1.00 .* 25%",
		  0 },
		{ { { 0, "a", 7, "web" }, { 9, "b", 7, "db" } }, " 1.00 cores", "1.00 .* 25%", 0 },
		/* One process, recorded twice. */
		{ { { 0, "a", 7, "web" }, { 1, "a", 7, "web" } }, " 1.00 cores", "1.00 .* 25%", 3 },
		{ { { 0, "a", 7, "web" }, { 0, "a", 7, "web" }, { 0, "a", 7, "web" } },
		  " 1.00 cores",
		  "1.00 .* 25%",
		  8 },
		/* A series of windows, in one of which the container was idle. */
		{ { { 0, "a", 7, "web" }, { 4, "a", 8, NULL } }, " 1.00 cores", "0.50 .* 12%", 0 },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		uint64_t repeated_ns;
		AUTO_PROFILE sum = merged(cases[i].windows, &repeated_ns);
		AUTO_PROFILE saved = reopened(sum, "firefox");
		AUTO_PROFILE pprof = reopened(sum, "pprof");
		AUTO_FREE char *row = xasprintf("^web +%s", cases[i].container);

		assert_int_equal(repeated_ns, cases[i].repeated_seconds * NS_PER_SECOND);
		assert_summary(sum, cases[i].title);
		assert_summary(sum, row);
		assert_summary(saved, cases[i].title);
		assert_summary(saved, row);
		assert_int_equal(profile_recorded_ns(pprof), profile_recorded_ns(sum));
	}
}

static void a_saved_sum_can_be_merged_and_cut_again(void **state)
{
	uint64_t repeated_ns;
	AUTO_PROFILE sum =
		merged((struct busy[]){ { 0, "a", 7, "web" }, { 60, "a", 7, "web" }, { 0 } }, &repeated_ns);
	AUTO_PROFILE saved = reopened(sum, "firefox");
	AUTO_PROFILE between = busy_window((struct busy){ 30, "a", 7, "web" });

	(void)state;
	assert_null(profile_merge(saved, between));
	assert_summary(saved, ": 12.0 s recorded over 64.0 s, 1 thread, 1.00 cores");
	assert_summary(saved, "^=> CPU-bound: thread 7 ");

	AUTO_PROFILE part = view_filter(saved, &(struct view){ .has_time = true,
							       .from_ns = 3 * NS_PER_SECOND,
							       .to_ns = 32 * NS_PER_SECOND });

	assert_summary(part, ": 3.00 s recorded over 29.0 s, 1 thread, 1.00 cores");
	assert_summary(part, "^web +1.00 .* 25%");
}

static void an_input_without_a_duration_leaves_no_rate(void **state)
{
	AUTO_PROFILE sum = busy_window((struct busy){ 0, "a", 7, NULL });
	AUTO_PROFILE folded = reopened(sum, "folded");

	(void)state;
	assert_null(profile_merge(sum, folded));

	AUTO_PROFILE saved = reopened(sum, "firefox");

	assert_summary(saved, "^a test: 1 thread, 8.00 s of CPU$");
}

/* One sample of 2,000,000,000, in a profile of two seconds. */
static struct profile *foreign_pprof(const char *type, const char *unit, const char *period_type)
{
	const char *strings[] = { "", type, unit, period_type, "nanoseconds" };
	CLEANUP(buffer_free) struct buffer file = { 0 };
	CLEANUP(buffer_free) struct buffer message = { 0 };
	struct profile *profile = NULL;

	for (unsigned int i = 0; i < 2; i++) {
		protobuf_put_number(&message, VALUE_TYPE_NAME, 1 + 2 * i);
		protobuf_put_number(&message, VALUE_TYPE_UNIT, 2 + 2 * i);
		protobuf_put_message(&file, i ? PPROF_PERIOD_TYPE : PPROF_SAMPLE_TYPE, &message);
	}
	protobuf_put_number(&message, SAMPLE_VALUES, strcmp(unit, "count") ? 2 * NS_PER_SECOND : 2000);
	protobuf_put_message(&file, PPROF_SAMPLE, &message);
	protobuf_put_number(&file, PPROF_PERIOD, NS_PER_MS);
	protobuf_put_number(&file, PPROF_DURATION_NS, 2 * NS_PER_SECOND);
	for (size_t i = 0; i < ARRAY_LEN(strings); i++)
		protobuf_put_bytes(&file, PPROF_STRING, strings[i], strlen(strings[i]));
	assert_null(format_load_memory(file.data, file.len, &profile));
	return profile;
}

static void only_cpu_time_is_called_cpu_time(void **state)
{
	static const char *const cases[][4] = {
		{ "cpu", "nanoseconds", "cpu", "1.00 cores used" },
		{ "samples", "count", "cpu", "1.00 cores used" },
		{ "delay", "nanoseconds", "contentions", "2.00 s of delay$" },
		{ "wall", "nanoseconds", "wall", "2.00 s of wall time " },
		{ "time", "nanoseconds", "wallclock", "2.00 s of elapsed time$" },
		{ "samples", "count", "wall", "2.00 s of wall time " },
		{ "gpu", "nanoseconds", "gpu", "2.00 s of gpu$" },
		{ "goroutine", "count", "goroutine", "2,000 goroutine$" },
		{ "inuse_space", "bytes", "space", "1.86 GB allocated and still live$" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_PROFILE profile = foreign_pprof(cases[i][0], cases[i][1], cases[i][2]);
		AUTO_PROFILE saved = reopened(profile, "firefox");
		AUTO_PROFILE pprof = reopened(profile, "pprof");
		AUTO_PROFILE cpu = foreign_pprof("cpu", "nanoseconds", "cpu");
		AUTO_FREE char *text = sketch_write(profile, "summary", 100);
		struct error *refusal = profile_merge(cpu, profile);
		bool is_cpu = !strcmp(cases[i][2], "cpu");

		assert_line(text, cases[i][3]);
		assert_summary(saved, cases[i][3]);
		assert_summary(pprof, cases[i][3]);
		assert_int_equal(sketch_has_line(text, "CPU|cores"), is_cpu);
		assert_int_equal(!refusal, is_cpu);
		error_free(refusal);
	}
}

static void wall_time_and_off_cpu_time_are_not_added(void **state)
{
	AUTO_PROFILE wall = sketch_profile(1);
	AUTO_PROFILE off_cpu = sketch_profile(1);

	(void)state;
	wall->unit = off_cpu->unit = UNIT_MICROSECONDS;
	wall->event = profile_string(wall, "wall");
	off_cpu->event = profile_string(off_cpu, "off-cpu");

	struct error *error = profile_merge(wall, off_cpu);

	assert_string_equal(error ? error->message : "", "cannot add off-CPU time to wall time");
	error_free(error);
}

static void a_value_that_some_input_lacks_is_named(void **state)
{
	AUTO_PROFILE sum = sketch_profile(1);
	AUTO_PROFILE other = sketch_profile(1);
	CLEANUP(merger_free) struct merger merger;

	(void)state;
	profile_add_extra_value(sum, profile_string(sum, "first"), 0);
	profile_add_extra_value(sum, profile_string(sum, "both"), 0);
	profile_add_extra_value(other, profile_string(other, "both"), 0);
	profile_add_extra_value(other, profile_string(other, "second"), 0);
	merger_init(&merger, sum);
	assert_null(merger_add(&merger, other));
	assert_int_equal(sum->extra_values.len, 1);
	assert_int_equal(merger.dropped_values.len, 2);
	assert_string_equal(profile_text(sum, merger.dropped_values.items[0]), "first");
	assert_string_equal(profile_text(sum, merger.dropped_values.items[1]), "second");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rates_are_over_the_time_that_was_recorded),
		cmocka_unit_test(a_saved_sum_can_be_merged_and_cut_again),
		cmocka_unit_test(an_input_without_a_duration_leaves_no_rate),
		cmocka_unit_test(only_cpu_time_is_called_cpu_time),
		cmocka_unit_test(wall_time_and_off_cpu_time_are_not_added),
		cmocka_unit_test(a_value_that_some_input_lacks_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
