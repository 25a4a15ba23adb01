/* Round trips through the readable formats, and what their readers take and refuse. */
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/input.h"
#include "io/output_file.h"
#include "profile/merge.h"
#include "random_profile.h"
#include "sketch.h"

#define ROUNDS 150

static void encode(const struct profile *profile, const char *format, bool gzip, struct buffer *bytes)
{
	struct output out;
	struct view view = { 0 };

	output_open_memory(&out, bytes, gzip);
	assert_null(format_named(format)->write(profile, &(struct write_options){ .view = &view }, &out));
	assert_null(output_commit(&out));
}

static struct profile *load(const char *bytes, size_t len)
{
	struct profile *profile = NULL;
	struct error *error = format_load_memory(bytes, len, &profile);

	if (error)
		fail_msg("%s", error->message);
	return profile;
}

static struct profile *through(const struct profile *profile, const char *format, bool gzip)
{
	CLEANUP(buffer_free) struct buffer bytes = { 0 };

	encode(profile, format, gzip, &bytes);
	return load(bytes.data, bytes.len);
}

static void firefox_json_loses_nothing(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < ROUNDS; seed++) {
		AUTO_PROFILE profile = random_profile(seed);
		AUTO_PROFILE copy = through(profile, "firefox", seed % 2);
		AUTO_FREE char *expected = canonical_text(profile);
		AUTO_FREE char *actual = canonical_text(copy);

		assert_string_equal(actual, expected);
	}
}

static void folded_stacks_keep_their_total_and_then_their_text(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < ROUNDS; seed++) {
		AUTO_PROFILE profile = random_profile(seed);
		AUTO_PROFILE once = through(profile, "folded", seed % 2);
		AUTO_PROFILE twice = through(once, "folded", false);
		AUTO_FREE char *expected = sketch_write(once, "folded", 0);
		AUTO_FREE char *actual = sketch_write(twice, "folded", 0);

		assert_true(fabs(profile_total_weight(once) - profile_total_weight(profile)) < 0.51);
		assert_string_equal(actual, expected);
	}
}

static void pprof_keeps_unit_total_and_stacks(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < ROUNDS; seed++) {
		AUTO_PROFILE profile = random_profile(seed);
		AUTO_PROFILE copy = through(profile, "pprof", seed % 2);
		AUTO_FREE char *expected = sketch_write(profile, "folded", 0);
		AUTO_FREE char *actual = sketch_write(copy, "folded", 0);

		assert_string_equal(profile_unit_name(copy), profile_unit_name(profile));
		assert_int_equal(copy->period_ns, profile->period_ns);
		assert_int_equal(copy->start_unix_ns, profile->start_unix_ns);
		assert_true(fabs(profile_total_weight(copy) - profile_total_weight(profile)) < 0.001);
		if (profile->unit != UNIT_MICROSECONDS)
			assert_string_equal(actual, expected);
	}
}

/* A sum over all samples of a hash of their labels, times their first extra value. pprof adds equal samples
 * up. */
static uint64_t labelled_sum(const struct profile *profile)
{
	uint64_t sum = 0;

	for (size_t i = 0; profile->extra_values.len && i < profile_entry_count(profile); i++) {
		uint64_t hash = 1;

		for (label_id id = profile_weight_at(profile, i).labels; id;
		     id = profile->labels.items[id].rest) {
			struct sample_label label = profile->labels.items[id];
			AUTO_FREE char *text = xasprintf("%s=%s %s", profile_text(profile, label.key),
							 profile_text(profile, label.text),
							 profile_text(profile, label.unit));
			AUTO_FREE char *clean = text_clean(text);

			hash = hash_bytes(clean, strlen(clean), hash + label.number);
		}
		sum += hash * (int64_t)profile_value_at(profile, i, 0);
	}
	return sum;
}

static void pprof_keeps_values_and_labels(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < ROUNDS; seed++) {
		AUTO_PROFILE profile = random_profile(seed);
		AUTO_PROFILE copy = through(profile, "pprof", false);

		assert_int_equal(copy->extra_values.len, profile->extra_values.len);
		VEC_EACH(value, &profile->extra_values) {
			const char *type = profile_text(profile, value->type);

			assert_true(sum_of_value(copy, type) == sum_of_value(profile, type));
		}
		assert_int_equal(labelled_sum(copy), labelled_sum(profile));
	}
}

/* pprof's addresses lead to offsets in the file, and those are what the reader keeps. */
static void pprof_keeps_where_a_frame_lies_in_its_file(void **state)
{
	AUTO_PROFILE profile = sketch_profile(1);
	struct profile_module module = { .path = profile_string(profile, "/bin/app") };
	struct profile_function function = { profile_string(profile, "f"),
					     .module = profile_module(profile, module) };
	struct profile_frame frame = { 0x2a40, profile_function(profile, function),
				       .mapping = profile_mapping(
					       profile, (struct profile_mapping){ 0x2000, 0x5000, 0x1000 }) };
	struct sample_key key = { sketch_thread(profile, "app", 1, 1, 0),
				  profile_stack(profile, 0, profile_frame(profile, frame)), .cpu = NO_CPU };

	(void)state;
	profile_add_sample(profile, (struct profile_sample){ key, .weight = 1 });

	AUTO_PROFILE copy = through(profile, "pprof", false);
	struct profile_mapping expected = { 0x1000, 0x4000, 0x1000 };

	assert_int_equal(copy->frames.len, 1);
	assert_int_equal(copy->frames.items[0].address, 0x1a40);
	assert_memory_equal(&copy->mappings.items[copy->frames.items[0].mapping], &expected,
			    sizeof(expected));
}

static void assert_reads_as(const char *bytes, size_t len, const char *expected)
{
	AUTO_PROFILE profile = load(bytes, len);
	AUTO_FREE char *actual = sketch_write(profile, "folded", 0);

	assert_string_equal(actual, expected);
}

static void folded_files_as_saved_read_like_clean_ones(void **state)
{
	static const char *const texts[] = {
		"a;b c 3\nd 2\n",
		"a;b c 3\r\nd 2\r\n",
		"a;b c 3\rd 2\r",
		"\357\273\277a;b c 3\n\357\273\277d 2",
		"\n# total 5\n\na;b c\t3\n  \n#d 9\n  d   2  \n",
		"a;b c; 3\nd;2\n",
		"a;b c 1\nd 2\na;b c 2\ne 0\n",
		"a;b c 1.25\na;b c 1.75\nd 0.2e1\n",
		";a;;b c 3\nd\302\2402\n",
	};
	static const char wide[] = "\xff\xfe\xe9\0;\0\x3d\xd8\0\xde \0"
				   "7\0\r\0\n\0";

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		assert_reads_as(texts[i], strlen(texts[i]), "a;b c 3\nd 2\n");
	assert_reads_as(wide, sizeof(wide) - 1, "é;😀 7\n");
}

static void folded_names_and_counts_survive(void **state)
{
	static const char *const cases[][2] = {
		{ "", "" },
		{ "a 0.1\na 0.2\nb 1e-3\n", "a 0.3\nb 0.001\n" },
		{ "{main};f 1\n", "{main};f 1\n" },
		{ "#<lambda>;f 1\n", "#<lambda>;f 1\n" },
		{ "pool 1;job 2 5\nf 1\n", "f 1\npool 1;job_2 5\n" },
		{ "job 2 ;;5\n", "job_2  5\n" },
		{ "a_[j];b_[i];c_[k] 1\n", "a_[j];b_[i];c_[k] 1\n" },
		{ "a\033[2J\xff 1\n", "a\\x1b[2J\\xff 1\n" },
		{ "a_[0];b_[1] 1\na_[j];b_[j] 2\n", "a_[j];b_[j] 3\n" },
		{ "php;\001 1\n", "php;\\x01 1\n" },
		{ " 4\n", "[no frames] 4\n" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_reads_as(cases[i][0], strlen(cases[i][0]), cases[i][1]);
}

static void a_first_frame_that_looks_like_other_content_is_read_back(void **state)
{
	static const char *const cases[][2] = {
		{ ";PERFILE2! 2\n", "PERFILE2! 2\n" },
		{ ";<?xml;f 2\n", "<?xml;f 2\n" },
		{ ";BZh91AY 1e-3\n", "BZh91AY 0.001\n" },
		{ ";{};f 2\n", "\\x7b};f 2\n" },
		{ ";{\"a\": 2\n", "\\x7b\"a\": 2\n" },
		{ ";#f 2\n", "\\x23f 2\n" },
		{ "; #f 2\n", " \\x23f 2\n" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_PROFILE copy = load(cases[i][1], strlen(cases[i][1]));

		assert_reads_as(cases[i][0], strlen(cases[i][0]), cases[i][1]);
		assert_true(profile_total_weight(copy) > 0);
	}
}

static void assert_refused(const char *bytes, size_t len, const char *pattern)
{
	struct profile *profile = NULL;
	struct error *error = format_load_memory(bytes, len, &profile);

	if (!error)
		fail_msg("expected /%s/", pattern);
	else
		assert_line(error->message, pattern);
	error_free(error);
}

#define V66 "{\"meta\":{\"preprocessedProfileVersion\":66},"
#define TABLES(offsets)                                                                                       \
	V66 "\"shared\":{\"stringArray\":[\"f\"],\"funcTable\":{\"name\":[0]},\"frameTable\":{\"func\":[0]}," \
	    "\"stackTable\":{\"frame\":[0],\"prefixOffset\":" offsets "}},"
#define SAMPLES(columns) TABLES("[0]") "\"threads\":[{\"samples\":{" columns "}}]}"

#define SAVED(facts, frame_columns, extras)                                                                           \
	"{\"meta\":{\"preprocessedProfileVersion\":66,\"ebprof\":{\"unit\":\"samples\"," facts "}},"                  \
	"\"shared\":{\"stringArray\":[\"f\"],\"funcTable\":{\"name\":[0]},\"frameTable\":{\"func\":[0]" frame_columns \
	"},"                                                                                                          \
	"\"stackTable\":{\"frame\":[0],\"prefixOffset\":[0]}},"                                                       \
	"\"threads\":[{\"samples\":{\"stack\":[0],\"time\":[0],\"ebprof\":{\"length\":1" extras "}}}]}"

static void broken_input_is_refused_with_its_place_and_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "a 1\r\nb\r\n", ":2: the line ends in 'b', not in a count" },
		{ "a 1\n\nb -1\n", ":3: .* is negative" },
		{ "a 1,234\n", ":1: .* is ambiguous" },
		{ "a 5\nb 1 050\n", ":2: .* grouped digits" },
		{ "# diff\na 1 2\nb 3 4\n", ":2: every line ends in two numbers" },
		{ "a nan\n", ":1: .* not in a count" },
		{ "a 1e400\n", ":1: .* too large" },
		{ "12\n", ":1: there is a count but no stack" },
		{ "PERFILE2", "perf.data" },
		{ "<?xml version 1\n<svg>\n", "^profile: it is XML" },
		{ "PERFILE2;f 1\ng 1e20\n", "perf.data.* in line 2: .* too large" },
		{ "{\"a\":1}", "not a Firefox profile" },
		{ "{\n\"meta\":\n{]", ":3: broken JSON" },
		{ "{\"meta\":{\"preprocessedProfileVersion\":\"66\",\"version\":24},\"threads\":[]}",
		  "missing or not a number" },
		{ V66, "cut short" },
		{ "{\"meta\":{\"preprocessedProfileVersion\":78}}", "version 78, and ebprof reads 48 to 77" },
		{ "{\"meta\":{\"preprocessedProfileVersion\":66,\"ebprof\":{\"version\":2}}}",
		  "later ebprof" },
		{ TABLES("[1]") "\"threads\":[]}", "stackTable.prefixOffset\\[0\\] is out of range" },
		{ SAMPLES("\"stack\":[1],\"time\":[0]"),
		  "threads\\[0\\]: samples.stack\\[0\\] is out of range" },
		{ SAMPLES("\"stack\":[0,0],\"time\":[0,1],\"length\":1"), "samples.length is 1" },
		{ SAMPLES("\"stack\":[0,0],\"time\":[0]"), "samples.time\\[1\\] is not a time" },
		{ SAMPLES("\"stack\":[0,0],\"time\":[0,1],\"weight\":[1]"), "weight\\[1\\] is not a number" },
		{ SAMPLES("\"stack\":[0],\"time\":[0],\"weight\":[-1]"), "is negative" },
		{ SAVED("\"labels\":[{},{\"rest\":1}]", "", ""), "labels\\[1\\].rest is out of range" },
		{ SAVED("\"labels\":[{}]", "", ",\"labels\":[1]"), "labels\\[0\\] is out of range" },
		{ SAVED("\"mappings\":[{}]", ",\"ebprofMapping\":[1]", ""),
		  "ebprofMapping\\[0\\] is out of range" },
		{ SAVED("\"values\":[{}]", "", ""),
		  "values\\[0\\] does not have one number for each sample" },
		{ SAVED("\"values\":[{}]", "", ",\"values\":[[-1e20]]"),
		  "values\\[0\\] has a value that is too large" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_refused(cases[i][0], strlen(cases[i][0]), cases[i][1]);
	assert_refused("a 1\nb\0c 2\n", 10, ":2: .*NUL");
}

static void assert_repeat_refused(const char *start, const char *piece, size_t count, const char *end,
				  const char *pattern)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	buffer_puts(&text, start);
	while (count--)
		buffer_puts(&text, piece);
	buffer_puts(&text, end);
	assert_refused(text.data, text.len, pattern);
}

static void a_saved_thread_without_its_own_fields_is_read_as_foreign(void **state)
{
	static const char text[] =
		"{\"meta\":{\"preprocessedProfileVersion\":66,\"ebprof\":{\"unit\":\"samples\"}},"
		"\"threads\":[{\"pid\":7,\"name\":\"app\",\"samples\":{\"stack\":[null],\"time\":[0]}}]}";
	AUTO_PROFILE profile = NULL;

	(void)state;
	assert_null(format_load_memory(text, strlen(text), &profile));
	assert_string_equal(profile_text(profile, profile->processes.items[0].name), "app");
}

static void limits_are_stated(void **state)
{
	(void)state;
	assert_repeat_refused("{\"markers\":", "[", 100, "", "limit of 64 levels");
	assert_repeat_refused("{\"a\":\"", "0123456789, abcd", 600000, "\"}", "limit of 8 MiB");
	assert_repeat_refused("", "f;", INPUT_MAX_FRAMES, "g 1", ":1: .*limit of 65536 frames");
	assert_repeat_refused("", "0123456789abcdef", 1100000, " 1", ":1: .*limit of 16 MiB");
}

static void assert_written_but_refused(const struct profile *profile, const char *pattern)
{
	static const char *const formats[] = { "firefox", "pprof" };

	for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
		CLEANUP(buffer_free) struct buffer bytes = { 0 };

		encode(profile, formats[i], false, &bytes);
		assert_refused(bytes.data, bytes.len, pattern);
	}
}

static void too_many_labels_or_values_are_refused(void **state)
{
	AUTO_PROFILE labelled = sketch_profile(1);
	AUTO_PROFILE wide = sketch_profile(1);
	struct profile_total total = { .key.thread = sketch_thread(labelled, "app", 1, 1, 0),
				       .count = 1,
				       .weight = 1 };

	(void)state;
	for (int i = 0; i <= MAX_SAMPLE_LABELS; i++)
		total.labels = profile_sample_label(
			labelled, (struct sample_label){ .number = i, .rest = total.labels });
	profile_add_total(labelled, total);
	assert_written_but_refused(labelled, "limit of 256 labels");
	for (int i = 0; i <= MAX_EXTRA_VALUES; i++)
		profile_add_extra_value(wide, profile_string(wide, "objects"), 0);
	assert_written_but_refused(wide, "limit of 64 extra values");
}

static void lines_may_straddle_the_pieces_of_a_stream(void **state)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	(void)state;
	for (int i = 0; i < 400000; i++)
		buffer_puts(&text, "a;b 1\r\n");
	assert_reads_as(text.data, text.len, "a;b 400000\n");
	buffer_puts(&text, "c\r\n");
	assert_refused(text.data, text.len, ":400001: ");
}

static void a_truncated_file_is_never_read_as_whole(void **state)
{
	static const char *const formats[] = { "firefox", "pprof", "folded" };
	AUTO_PROFILE profile = random_profile(4);

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
		CLEANUP(buffer_free) struct buffer bytes = { 0 };

		encode(profile, formats[i], true, &bytes);
		for (size_t len = 2; len < bytes.len; len += 97)
			assert_refused(bytes.data, len, "cut short");
	}
}

static void a_wait_is_drawn_as_idle(void **state)
{
	AUTO_PROFILE profile = sketch_profile(0.1);
	struct sample_key running = { sketch_thread(profile, "app", 1, 1, 0), sketch_stack(profile, "f"), 0,
				      0, 0 };
	struct sample_key waiting = { running.thread, sketch_stack(profile, "f;[sleeping]"), 0,
				      STATE_SLEEPING, 0 };

	(void)state;
	profile->unit = UNIT_MICROSECONDS;
	profile_add_sample(profile, (struct profile_sample){ running, 1, 1 * NS_PER_MS, 1000 });
	profile_add_sample(profile, (struct profile_sample){ running, 1, 77500 * NS_PER_US, 1000 });
	profile_add_sample(profile, (struct profile_sample){ waiting, 1, 2 * NS_PER_MS, 75000 });
	profile_add_sample(profile, (struct profile_sample){ waiting, 1, 78 * NS_PER_MS, 100 });

	AUTO_FREE char *json = sketch_write(profile, "firefox", 0);

	assert_non_null(strstr(json, "\"timeDeltas\":[1,1,75,0.5,0.5],\"weight\":[1,75,0,1,0.1],"
				     "\"threadCPUDelta\":[1000,0,0,500,500]"));
}

static void only_what_is_written_in_place_is_a_stream(void **state)
{
	char folder[] = "/tmp/ebprof-streams-XXXXXX";

	(void)state;
	assert_non_null(mkdtemp(folder));

	AUTO_FREE char *fifo = xasprintf("%s/fifo", folder), *link = xasprintf("%s/link", folder);

	assert_false(output_is_stream(folder));
	assert_false(output_is_stream(fifo));
	assert_int_equal(mkfifo(fifo, 0600) | symlink("fifo", link), 0);
	assert_true(output_is_stream(fifo) && output_is_stream(link));
	assert_int_equal(unlink(fifo) | mknod(fifo, S_IFREG | 0600, 0), 0);
	assert_false(output_is_stream(fifo) || output_is_stream(link));
	assert_true(output_is_stream("-") && output_is_stream("/dev/null") &&
		    output_is_stream("/proc/self/fd/1"));
	assert_int_equal(unlink(fifo) | unlink(link) | rmdir(folder), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(firefox_json_loses_nothing),
		cmocka_unit_test(folded_stacks_keep_their_total_and_then_their_text),
		cmocka_unit_test(pprof_keeps_unit_total_and_stacks),
		cmocka_unit_test(pprof_keeps_values_and_labels),
		cmocka_unit_test(pprof_keeps_where_a_frame_lies_in_its_file),
		cmocka_unit_test(folded_files_as_saved_read_like_clean_ones),
		cmocka_unit_test(folded_names_and_counts_survive),
		cmocka_unit_test(a_first_frame_that_looks_like_other_content_is_read_back),
		cmocka_unit_test(broken_input_is_refused_with_its_place_and_cause),
		cmocka_unit_test(a_saved_thread_without_its_own_fields_is_read_as_foreign),
		cmocka_unit_test(limits_are_stated),
		cmocka_unit_test(too_many_labels_or_values_are_refused),
		cmocka_unit_test(lines_may_straddle_the_pieces_of_a_stream),
		cmocka_unit_test(a_truncated_file_is_never_read_as_whole),
		cmocka_unit_test(a_wait_is_drawn_as_idle),
		cmocka_unit_test(only_what_is_written_in_place_is_a_stream),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
