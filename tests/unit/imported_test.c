/* The readers of other tools' files: what they make of each form, as people save it, and what they refuse. */
#include <math.h>

#include "io/input.h"
#include "sketch.h"

struct example {
	const char *file;
	const char *folded;
};

static struct profile *load(const char *bytes, size_t len)
{
	struct profile *profile = NULL;
	struct error *error = format_load_memory(bytes, len, &profile);

	if (error)
		fail_msg("%s, in:\n%s", error->message, bytes);
	return profile;
}

static void assert_reads_as(const char *bytes, size_t len, const char *folded)
{
	AUTO_PROFILE profile = load(bytes, len);
	AUTO_FREE char *actual = sketch_write(profile, "folded", 0);

	assert_string_equal(actual, folded);
}

static void assert_reads_with_line_ends(const struct example *example, const char *start,
					const char *line_end)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	CLEANUP(buffer_free) struct buffer wide = { 0 };

	buffer_puts(&text, start);
	for (const char *at = example->file; *at; at++) {
		if (*at == '\n')
			buffer_puts(&text, line_end);
		else
			buffer_putc(&text, *at);
	}
	assert_reads_as(text.data, text.len, example->folded);
	buffer_puts(&wide, "\xff\xfe");
	for (size_t i = input_bom_len(text.data, text.len); i < text.len; i++)
		buffer_append(&wide, (char[]){ text.data[i], 0 }, 2);
	assert_reads_as(wide.data, wide.len, example->folded);
}

static void assert_examples(const struct example *examples, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		assert_reads_with_line_ends(&examples[i], "", "\n");
		assert_reads_with_line_ends(&examples[i], "\xef\xbb\xbf", "\r\n");
		assert_reads_with_line_ends(&examples[i], "\n\n", " \r\r\n");
	}
}

#define HEADER "app 7 5.000001:    1000000 cpu-clock:pppH: \n"
#define LEAF "\t            1185 leaf+0xc (/bin/app)\n"
#define MAIN "\t            1221 main+0x30 (/bin/app)\n"
#define SAMPLE HEADER LEAF MAIN "\n"

static void perf_script_is_read_with_any_fields(void **state)
{
	static const struct example examples[] = {
		{ SAMPLE SAMPLE, "app;main;leaf 2\n" },
		{ "# ========\n# cmdline : perf record -g\n#\n" SAMPLE, "app;main;leaf 1\n" },
		{ "db: wal 2  7/7  [003] U 5.000000001: cycles:u: \n" LEAF "\n", "db: wal 2;leaf 1\n" },
		{ "app 7 2026-01-02 10:11:12.000001 5.000001: cycles: \n" LEAF "\n", "app;leaf 1\n" },
		{ ":-1    -1 [000] 5.000001: cycles: \n" LEAF "\n", ":-1;leaf 1\n" },
		{ "worker 2     7 \n" LEAF "\nworker 2     7 \n" MAIN "\n",
		  "worker 2;leaf 1\nworker 2;main 1\n" },
		{ "worker 2 cpu-clock: \n" LEAF "\napp cpu-clock: \n" LEAF "\n",
		  "app;leaf 1\nworker 2;leaf 1\n" },
		{ "\n\t            1185 leaf\n\t            1221 main\n\n\n\t            1185 leaf\n\n",
		  "leaf 1\nmain;leaf 1\n" },
		/* Without call graphs. The first comm could be an address. */
		{ "             cc1     7 5.000001:        300 cycles:      55d000001185 leaf+0xc (/bin/cc1)\n"
		  "              dd     8 5.000002:         20 cycles:  ffffffff81000010 [unknown] ([unknown])\n",
		  "cc1;leaf 300\ndd;[unknown]_[k] 20\n" },
		{ "     55d000001185 leaf\n     55d000001185 leaf\n", "leaf 2\n" },
		{ "app 7 5.000001: 9 page-faults:     7f0000001000     55d000001185 leaf+0xc (/bin/app)\n",
		  "app;leaf 9\n" },
		{ "app 7 [000] 5.000001: wq:queue: work struct ffff888100000000 function flush\n",
		  "app 1\n" },
		{ "app 7 [000] 5.000001: raw_syscalls:sys_exit: NR 0 = 5\n", "app 1\n" },
		{ "app 7 [000] 5.000001: sched:sched_switch: prev_comm=app ==> next_pid=0\n" LEAF "\n",
		  "app;leaf 1\n" },
		/* Both kinds of core count, and a message is no sample. */
		{ "app 7 5.000001: 30 cpu_core/cycles/P: \n" LEAF
		  "\napp 7 5.000002: 12 cpu_atom/cycles/P: \n" LEAF "\n"
		  "app 7 5.000003: PERF_RECORD_LOST lost 4\n",
		  "app;leaf 42\n" },
		{ HEADER
		  "\tffffffff81000010 vfs_read+0x1 ([kernel.kallsyms])\n"
		  "\t 10 f<void (int)>(a const&)+0x1 (/opt/a (1)/lib.so (deleted))\n"
		  "\t 20 [unknown] (/lib/libz.so.1)\n\t 30 JS:*run /a.js:1:2+0x5 (/tmp/perf-7.map)\n\n",
		  "app;JS:*run /a.js:1:2_[j];[libz.so.1];f<void (int)>(a const&);vfs_read_[k] 1\n" },
		/* Modules that are no paths. */
		{ HEADER LEAF "\t 10 [unknown] (anon_inode:bpf-map)\n\t 20 [unknown] (other)\n" MAIN "\n",
		  "app;main;[other];[anon_inode:bpf-map];leaf 1\n" },
		{ SAMPLE HEADER "\tffffffffc0401000 [unknown] (bpf_prog_6deef7357e7b4530)\n"
				"\tffffffffc0402000 bpf_trampoline_64 (bpf_trampoline_64)\n" MAIN "\n",
		  "app;main;bpf_trampoline_64_[k];[bpf_prog_6deef7357e7b4530]_[k] 1\napp;main;leaf 1\n" },
		{ HEADER "\t 1185 add+0xc (inlined)\n" LEAF "\t 2000 start_impl+0x1 (inlined)\n" MAIN "\n",
		  "app;main;start_impl;leaf;add_[i] 1\n" },
		{ HEADER "\t 1185 add+0xc\n  sum.h:6 (inlined)\n" LEAF "  app.c:7\n" MAIN "  app[1221]\n\n",
		  "app;main;leaf;add_[i] 1\n" },
	};

	(void)state;
	assert_examples(examples, ARRAY_LEN(examples));
}

static void damage_to_perf_script_never_makes_a_wrong_stack(void **state)
{
	static const struct example examples[] = {
		{ "Warning:\nProcessed 9 events and lost 2 chunks!\n\n" HEADER LEAF
		  "no symbols found in /bin/x\n" MAIN "\n",
		  "app;main;leaf 1\n" },
		{ "app 7 5.000001: cycles:\n                    1185 leaf+0xc (/bin/app)\n\n 1221 main+0x30 (/bin/app)\n\n",
		  "app;main;leaf 1\n" },
		{ MAIN "\n" SAMPLE, "app;main;leaf 1\n" },
		{ SAMPLE HEADER LEAF MAIN, "app;main;leaf 2\n" },
		{ SAMPLE HEADER LEAF, "app;[incomplete];leaf 1\napp;main;leaf 1\n" },
		{ SAMPLE HEADER LEAF "\t            1221 ma", "app;[incomplete];leaf 1\napp;main;leaf 1\n" },
		{ SAMPLE HEADER LEAF "\t 1221 maWarning:\nin+0x30 (/bin/app)\n" MAIN "\n",
		  "app;[incomplete];leaf 1\napp;main;leaf 1\n" },
		{ SAMPLE "app 7 5.0Warning:\n" LEAF MAIN "\n", "app;main;leaf 1\n" },
		{ SAMPLE "app 7 5.000002:    100", "app;main;leaf 1\n" },
		{ "a 7 5.000001: 5 cycles:      55d000001185 leaf+0xc (/bin/a)\na 7 5.000002: 5 cycles:      55d000001185 le",
		  "a;[incomplete] 5\na;leaf 5\n" },
	};

	(void)state;
	assert_examples(examples, ARRAY_LEN(examples));
}

static void cpu_time_is_the_weight_and_other_events_are_values(void **state)
{
	static const char file[] = "app 7 [001] 5.000000: 3 page-faults:u: \n" MAIN
				   "\napp 7 [001] 5.000000: 4 page-faults:u: \n" LEAF MAIN "\n" SAMPLE;
	AUTO_PROFILE profile = load(file, strlen(file));

	(void)state;
	assert_int_equal(profile->period_ns, NS_PER_MS);
	assert_string_equal(profile_text(profile, profile->event), "cpu-clock");
	assert_int_equal(profile->samples.len, 1);
	assert_int_equal(profile->extra_values.len, 1);
	assert_string_equal(profile_text(profile, profile->extra_values.items[0].type), "page-faults");
	assert_true(profile_value_at(profile, 1, 0) == 3 && profile_value_at(profile, 2, 0) == 4);
}

#define KERNEL_STACK "\n    vfs_read+1\n    entry_SYSCALL_64_after_hwframe+118\n"
#define USER_STACK "\n    read+12\n    main+20\n"
#define JOINED "main;read;entry_SYSCALL_64_after_hwframe_[k];vfs_read_[k]"

static void bpftrace_maps_are_read_in_any_order_of_keys(void **state)
{
	static const struct example examples[] = {
		{ "Attaching 1 probe...\n^C\n\n@[" USER_STACK "]: 40\n@[]: 2\n",
		  "[no frames] 2\nmain;read 40\n" },
		{ "@[" KERNEL_STACK ", " USER_STACK ", my app]: 3\n", "my app;" JOINED " 3\n" },
		{ "@cpu[app, 7, " USER_STACK ", " KERNEL_STACK "]: 3\n", "app;7;" JOINED " 3\n" },
		{ "@[, " USER_STACK ", app]: 3\n@[, , app]: 1\n@start[7]: 99\n@n: 5\n",
		  "app 1\napp;main;read 3\n" },
		{ "@[\n\t55d0 read+12 (/lib/libc.so.6)\n\t7f00 0x7f00 ([unknown])\n]: 3\n",
		  "[unknown];read 3\n" },
		{ "@[\n    operator+(a, b)+4\n    0x7f00\n]: 3\n", "[unknown];operator+(a, b) 3\n" },
		{ "@[\n    read+12\nWARNING: lost\n    main+20\n]: 3\n@[\n    cut+1\n", "main;read 3\n" },
	};

	(void)state;
	assert_examples(examples, ARRAY_LEN(examples));
}

#define BCC_STACK \
	"    vfs_read\n    entry_SYSCALL_64_after_hwframe\n    read\n    main\n    -                my app (7)\n        40\n\n"

static void bcc_stacks_are_read_with_their_unit(void **state)
{
	static const char sampled[] =
		"Sampling at 50 Hertz of PID 7 by user + kernel stack for 5 secs.\n\n" BCC_STACK;
	static const char waited[] =
		"Tracing off-CPU time (us) of PID 7 by user + kernel stack... Hit Ctrl-C to end.\n" BCC_STACK;
	static const struct example examples[] = {
		{ sampled, "my app;" JOINED " 40\n" },
		{ BCC_STACK "WARNING: 1 stack traces could not be displayed.\n    cut\n",
		  "my app;" JOINED " 40\n" },
		{ "    b'schedule'\n    --\n    b'main'\n    -   app (7)\n        2\n",
		  "app;main;schedule_[k] 2\n" },
		{ "    schedule\n    [Missed User Stack]\n    -   app (7)\n        2\n",
		  "app;[incomplete];schedule 2\n" },
		{ "Tracing 1 functions for \"f\"... Hit Ctrl-C to end.\n  f+0x1\n  main\n    app [7]\n    5\n\n  55d0  g\n    1\n\nDetaching...\n",
		  "app;main;f 5\ng 1\n" },
	};
	AUTO_PROFILE samples = load(sampled, strlen(sampled));
	AUTO_PROFILE waits = load(waited, strlen(waited));
	AUTO_PROFILE bare_waits = load("    schedule\n" BCC_STACK, strlen("    schedule\n" BCC_STACK));
	AUTO_PROFILE bare_samples = load(BCC_STACK, strlen(BCC_STACK));

	(void)state;
	assert_examples(examples, ARRAY_LEN(examples));
	assert_int_equal(samples->period_ns, 20 * NS_PER_MS);
	assert_int_equal(waits->unit, UNIT_MICROSECONDS);
	assert_int_equal(bare_waits->unit, UNIT_MICROSECONDS);
	assert_int_equal(bare_samples->unit, UNIT_SAMPLES);
}

#define NODE(id, name, rest) "{\"id\":" #id ",\"callFrame\":{\"functionName\":\"" name "\"}" rest "}"
#define NODES                                                                                                                                                                                                                     \
	"\"nodes\":[\n" NODE(1, "(root)", ",\"children\":[5,3]") "," NODE(3, "(idle)", ",\"hitCount\":4") ",\n{\"id\":9,\"parent\":5,\"callFrame\":{\"functionName\":\"\",\"url\":\"file:///srv/a.js\",\"lineNumber\":5}}," NODE( \
		5, "run", "") "]"
#define SPEEDSCOPE(threads) \
	"{\"profiles\":[\n" threads "],\"shared\":{\"frames\":[{\"name\":\"main\"},{\"name\":\"f\"}]}}\n"
#define SAMPLED(unit, samples, weights) \
	"{\"type\":\"sampled\",\"unit\":\"" unit "\",\"samples\":" samples ",\"weights\":" weights "}"
#define EVENTED(events) \
	"{\"type\":\"evented\",\"unit\":\"milliseconds\",\"endValue\":9,\"events\":[" events "]}"
#define EVENT(type, frame, at) "{\"type\":\"" #type "\",\"frame\":" #frame ",\"at\":" #at "}"

static void json_is_told_apart_by_its_members(void **state)
{
	static const struct example examples[] = {
		{ "{\"samples\":[9,3,9],\"timeDeltas\":[900,-1,2001]," NODES "}",
		  "(idle) 1\nrun;(anonymous) a.js:6_[j] 2\n" },
		{ "{\"profile\":{" NODES "}}", "(idle) 4\n" },
		{ SPEEDSCOPE(SAMPLED("none", "[[0,1],[0],[0,1]]", "[1,2,3]")), "main 2\nmain;f 4\n" },
		{ SPEEDSCOPE(SAMPLED("seconds", "[[0]]", "[0.01]") "," SAMPLED("nanoseconds", "[[1]]",
									       "[5000]")),
		  "f 5\nmain 10000\n" },
		{ SPEEDSCOPE(EVENTED(EVENT(O, 0, 1) "," EVENT(O, 1, 1.1) "," EVENT(C, 1, 1.4))),
		  "main 7700\nmain;f 300\n" },
		/* The cells that the flags rule out are not indices. */
		{ "{\"meta\":{\"preprocessedProfileVersion\":77,\"categories\":[{\"name\":\"Kernel\"}]},\"libs\":[],\"shared\":{"
		  "\"stringArray\":[\"main\",\"f\",\"js\"],\"funcTable\":{\"name\":[0,1,2],\"flags\":[0,0,1],\"source\":[0,0,0]},"
		  "\"frameTable\":{\"func\":[0,1,2,1],\"flags\":[0,1,0,4],\"lib\":[0,0,0,0],\"category\":[0,0,0,0]},"
		  "\"stackTable\":{\"frame\":[0,1,2,3],\"prefixOffset\":[0,1,1,1]}},"
		  "\"threads\":[{\"samples\":{\"stack\":[3],\"time\":[0]}}]}",
		  "main;f_[i];js_[j];f_[k] 1\n" },
	};

	(void)state;
	assert_examples(examples, ARRAY_LEN(examples));
}

static void assert_refused(const char *bytes, size_t len, const char *pattern)
{
	struct profile *profile = NULL;
	struct error *error = format_load_memory(bytes, len, &profile);
	AUTO_FREE char *text =
		error ? xasprintf("%s: %s", error->message, error->hint ?: "") : xstrdup("it was read");

	assert_line(text, pattern);
	error_free(error);
}

#define ASSERT_REFUSED(bytes, pattern) assert_refused(bytes, sizeof(bytes) - 1, pattern)

static void broken_files_are_refused_with_the_cause(void **state)
{
	(void)state;
	ASSERT_REFUSED("Attaching 1 probe...\n@[app]: 3\n", "bpftrace.* none of its maps has stacks");
	ASSERT_REFUSED("@[" USER_STACK "]: \n[2, 4)  8 |@@|\n", "histograms");
	ASSERT_REFUSED("@[" USER_STACK, "cut short");
	ASSERT_REFUSED("    waker:  a 1\n    f\n    target:  b 2\n        5\n", "offwaketime.* -f");
	ASSERT_REFUSED("    f\n    99999999999999999999999\n" BCC_STACK, ":2: .* too large");
	ASSERT_REFUSED(SAMPLE "\0\0\0", "damaged");
	ASSERT_REFUSED("{" NODES ",\"samples\":[2]}", "samples\\[0\\]: there is no node 2");
	ASSERT_REFUSED("{" NODES ",\"samples\":[3,3],\"timeDeltas\":[1]}", "timeDeltas\\[1\\] is not a time");
	ASSERT_REFUSED("{\"nodes\":[" NODE(1, "f", ",\"parent\":1") "]}", "cycle");
	ASSERT_REFUSED("{\"nodes\":[" NODE(1, "f", "") "," NODE(1, "g", "") "]}",
		       "nodes\\[1\\] has no id of its own");
	ASSERT_REFUSED("{" NODES, "cut short");
	ASSERT_REFUSED("Wrote the profile\n{" NODES "}", "text before its JSON.* before line 2");
	ASSERT_REFUSED(SPEEDSCOPE(SAMPLED("none", "[[2]]", "[1]")),
		       "profiles\\[0\\]: samples\\[0\\]: .* not there");
	ASSERT_REFUSED(SPEEDSCOPE(SAMPLED("none", "[[0],0]", "[1,1]")), "not a list of frames");
	ASSERT_REFUSED(SPEEDSCOPE(SAMPLED("none", "[[0]]", "[]")), "1 samples, but 0 weights");
	ASSERT_REFUSED(SPEEDSCOPE(SAMPLED("none", "[[0]]", "[-1]")), "negative");
	ASSERT_REFUSED(SPEEDSCOPE(SAMPLED("ells", "[]", "[]")), "unit 'ells' is unknown");
	ASSERT_REFUSED(SPEEDSCOPE(EVENTED(EVENT(O, 0, 1) "," EVENT(C, 1, 2))),
		       "events\\[1\\]: it closes a frame");
	ASSERT_REFUSED(SPEEDSCOPE(EVENTED(EVENT(O, 0, 1) "," EVENT(C, 0, 0))), "earlier");
}

static void other_formats_are_named_with_their_converter(void **state)
{
	(void)state;
	ASSERT_REFUSED("PERFILE2h\0\0", "perf.data.*perf script");
	ASSERT_REFUSED("FLR\0\0\2\0\1", "JFR.*jfrconv");
	ASSERT_REFUSED("\xdc\xdfJSLB\1\0", "JSLB.*profiler-edit");
	ASSERT_REFUSED("# callgrind format\nversion: 1\ncreator: callgrind-3.19.0\n",
		       "callgrind.*speedscope");
	ASSERT_REFUSED("version: 1\ncreator: xdebug 3.2.0 (PHP 8.2.7)\n", "callgrind.*speedscope");
	ASSERT_REFUSED("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x10\x27", "legacy.*pprof -proto");
	ASSERT_REFUSED("goroutine profile: total 4\n1 @ 0x43a 0x44b\n", "legacy.*pprof -proto");
	ASSERT_REFUSED("{\"traceEvents\":[]}", "Chrome trace");
}

static void folded_stacks_that_resemble_other_text_stay_folded(void **state)
{
	static const char *const files[] = { "@[ 3\n", "Attaching 1 probe... 3\n", "app 7 5.000001: x;f 3\n",
					     "abc def 3\n" };

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(files); i++)
		assert_reads_as(files[i], strlen(files[i]), files[i]);
}

static struct profile *through(const struct profile *profile, const char *format)
{
	CLEANUP(buffer_free) struct buffer bytes = { 0 };
	struct output out;

	output_open_memory(&out, &bytes, false);
	assert_null(format_named(format)->write(
		profile, &(struct write_options){ .view = &(struct view){ 0 } }, &out));
	assert_null(output_commit(&out));
	return load(bytes.data, bytes.len);
}

/* With a heavy stack, the light ones may be raised to 1. Without it, they keep their fractions. */
static void assert_no_stack_is_lost(struct profile *profile, double heavy)
{
	static const char *const formats[] = { "folded", "pprof", "firefox" };
	thread_id thread = sketch_thread(profile, "app", 1, 1, 0);

	for (int i = 0; i < 200; i++) {
		AUTO_FREE char *name = xasprintf("f%d", i);
		struct sample_key key = { thread, profile_stack(profile, 0, profile_label(profile, name)),
					  .cpu = NO_CPU };

		profile_add_total(profile,
				  (struct profile_total){ key, .count = 1, .weight = i == 7 ? heavy : 0.01 });
	}
	for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
		AUTO_PROFILE copy = through(profile, formats[i]);

		assert_int_equal(profile_weight_count(copy), 200);
		assert_true(fabs(profile_total_weight(copy) / profile_total_weight(profile) - 1) <= 0.001);
	}
}

static void converting_never_rounds_a_stack_away(void **state)
{
	static const struct {
		enum weight_unit unit;
		uint64_t period_ns;
	} kinds[] = { { UNIT_SAMPLES, NS_PER_SECOND },
		      { UNIT_SAMPLES, 0 },
		      { UNIT_MICROSECONDS, 0 },
		      { UNIT_EVENTS, 0 } };

	(void)state;
	for (size_t i = 0; i < 2 * ARRAY_LEN(kinds); i++) {
		AUTO_PROFILE profile = sketch_profile(1);

		profile->unit = kinds[i / 2].unit;
		profile->period_ns = kinds[i / 2].period_ns;
		assert_no_stack_is_lost(profile, i % 2 ? 1e6 : 0.01);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(perf_script_is_read_with_any_fields),
		cmocka_unit_test(damage_to_perf_script_never_makes_a_wrong_stack),
		cmocka_unit_test(cpu_time_is_the_weight_and_other_events_are_values),
		cmocka_unit_test(bpftrace_maps_are_read_in_any_order_of_keys),
		cmocka_unit_test(bcc_stacks_are_read_with_their_unit),
		cmocka_unit_test(json_is_told_apart_by_its_members),
		cmocka_unit_test(broken_files_are_refused_with_the_cause),
		cmocka_unit_test(other_formats_are_named_with_their_converter),
		cmocka_unit_test(folded_stacks_that_resemble_other_text_stay_folded),
		cmocka_unit_test(converting_never_rounds_a_stack_away),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
