#include "cli/record/options.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "cli/messages.h"
#include "cli/record/process_names.h"
#include "profile/values.h"

#define FIELD(name) .offset = offsetof(struct recording_options, name)

static struct error *parse_cpus(void *field, const char *text)
{
	return cpus_parse(field, text);
}

static struct error *parse_event(void *field, const char *text)
{
	return event_parse(field, text);
}

static struct error *parse_overhead(void *field, const char *text)
{
	AUTO_FREE char *number = xstrndup(text, strlen(text) - text_ends_with(text, "%"));
	double percent = INFINITY;
	struct error *error = strcmp(text, "none") != 0 ? text_parse_real(number, &percent) : NULL;
	bool is_valid = !error && percent > 0;

	error_free(error);
	*(double *)field = percent / 100;
	return is_valid ? NULL
			: error_hint(error_usage("'%s' is not a slowdown", text),
				     "give a percentage such as 50, or none");
}

static struct error *parse_backend(void *field, const char *text)
{
	struct recording_options *options = field;

	options->has_backend = true;
	for (enum backend_kind kind = BACKEND_AUTO; kind <= BACKEND_PERF; kind++) {
		if (!strcmp(text, backend_name(kind))) {
			options->settings.backend = kind;
			return NULL;
		}
	}
	return error_hint(error_usage("'%s' is not a backend", text), "choose auto, bpf or perf");
}

static struct error *parse_pid(void *field, const char *text)
{
	return text_parse_unsigned(text, 1, INT32_MAX, field);
}

static struct error *parse_frequency(void *field, const char *text)
{
	return text_parse_unsigned(text, 1, NS_PER_SECOND, field);
}

static struct error *parse_size_from(uint64_t *size, const char *text, uint64_t min)
{
	TRY(text_parse_size(text, size));
	if (*size < min)
		return error_hint(error_usage("'%s' is too small", text), "the minimum is %" PRIu64 "M",
				  min >> 20);
	return NULL;
}

static struct error *parse_table_memory(void *field, const char *text)
{
	return parse_size_from(field, text, MIN_TABLE_BUDGET);
}

static struct error *parse_max_memory(void *field, const char *text)
{
	return parse_size_from(field, text, MIN_MAX_MEMORY);
}

static void release_target(void *settings)
{
	struct recording_options *options = settings;

	VEC_FREE(&options->settings.target.pids);
	VEC_FREE(&options->settings.target.tids);
}

static const struct option_spec target_specs[] = {
	{ "all", 'a', NULL, "profile all processes (the default)", option_flag, FIELD(all),
	  .is_common = true },
	{ "pid", 'p', "PID|NAME", "profile these processes and all their children", option_processes,
	  FIELD(settings.target.pids), .is_common = true, .takes_more_numbers = true },
	{ "no-children", 0, NULL, "do not profile child processes", option_flag,
	  FIELD(settings.target.no_children) },
	{ "tid", 't', "TID[,TID]", "profile these threads", option_numbers, FIELD(settings.target.tids) },
	{ "cgroup", 0, "PATH", "profile this cgroup (v1 or v2) and all below it", option_text,
	  FIELD(settings.target.cgroup) },
	{ "cgroup-of", 0, "PID", "profile the cgroup that this process is in", parse_pid,
	  FIELD(settings.target.cgroup_of) },
	{ "container", 0, "NAME|ID", "profile this container; the ID may be shortened", option_text,
	  FIELD(settings.target.container), .is_common = true },
	{ "pod", 0, "[NAMESPACE/]NAME", "profile this Kubernetes pod", option_text,
	  FIELD(settings.target.pod) },
	{ "cpu", 'C', "LIST", "sample only on these CPUs, such as 0-3,8", parse_cpus, FIELD(settings.cpus) },
	{ 0 },
};

static const struct option_spec sampling_specs[] = {
	{ "frequency", 'F', "HZ",
	  "samples per second on each CPU (default: 99, or 999 when profiling a COMMAND)", parse_frequency,
	  FIELD(settings.frequency), .is_common = true },
	{ "event", 'e', "EVENT",
	  "sample this event: page-faults, a tracepoint such as block:block_rq_issue, uprobe:FILE:FUNCTION, usdt:FILE:PROVIDER:NAME, kprobe:FUNCTION (default: cpu-clock)",
	  parse_event, FIELD(settings.event) },
	{ "period", 'c', "PERIOD",
	  "take one sample every PERIOD events, instead of -F (default: 1 for a probe, 4096 bytes for --heap, 131072 for --rss)",
	  option_positive, FIELD(settings.period) },
	{ "off-cpu", 0, NULL, "record the time that threads spend waiting", option_flag, FIELD(off_cpu),
	  .is_common = true },
	{ "wall", 0, NULL, "record both running time and waiting time", option_flag, FIELD(wall),
	  .is_common = true },
	{ "async", 0, NULL, "record where goroutines and asyncio tasks wait", option_flag,
	  FIELD(settings.reads_tasks), .is_common = true },
	{ "wakers", 0, NULL, "for each wait, also record the stack that ended it", option_flag,
	  FIELD(settings.wakers) },
	{ "rss", 0, NULL, "record which code makes resident memory grow", option_flag, FIELD(rss),
	  .is_common = true },
	{ "heap", 0, NULL, "record what malloc and new allocate, and what is still live; slows each call",
	  option_flag, FIELD(heap) },
	{ "max-overhead", 0, "PERCENT",
	  "end --heap when it slows the target by more than this, or never with 'none' (default: 20)",
	  parse_overhead, FIELD(settings.max_overhead) },
	{ "user-only", 'U', NULL, "record only user frames; kernel time goes to the calling function",
	  option_flag, FIELD(settings.user_only) },
	{ "kernel-only", 'K', NULL, "record only kernel frames", option_flag, FIELD(settings.kernel_only) },
	{ "idle", 0, NULL, "keep samples of the kernel's idle loop", option_flag,
	  FIELD(settings.keeps_idle) },
	{ "backend", 0, "auto|bpf|perf",
	  "unwind in the kernel with BPF, or copy stacks with perf events, which needs no root (default: $EBPROF_BACKEND, or auto: the best that works)",
	  .parse = parse_backend },
	{ "max-memory", 0, "SIZE",
	  "drop detail to stay within this much memory (default: the limit of ebprof's own cgroup)",
	  parse_max_memory, FIELD(settings.max_memory) },
	{ "table-memory", 0, "SIZE", "limit the kernel memory used for unwind tables (default: 256M)",
	  parse_table_memory, FIELD(settings.table_budget) },
	{ "risk-freeze", 0, NULL, "unwind in BPF even on a kernel version where that can freeze the host",
	  option_flag, FIELD(settings.risks_freeze) },
	{ "verbose", 'v', NULL, "show the verifier's log if the kernel rejects the BPF program", option_flag,
	  FIELD(verbose) },
	{ 0 },
};

static const struct option_spec symbol_specs[] = {
	{ "parameters", 0, NULL, "show the parameter lists of C++ functions", option_flag,
	  FIELD(settings.symbols.keeps_parameters) },
	{ 0 },
};

const struct option_group target_options = { "Target", target_specs, release_target };
const struct option_group sampling_options = { "Sampling", sampling_specs, NULL };
const struct option_group symbol_options = { "Symbols", symbol_specs, NULL };

struct flag {
	const char *name; /* NULL ends a list */
	bool is_given;
};

/* Stores the names of the first two that were given, and returns how many it stored. */
static size_t first_two_given(const struct flag *flags, const char *names[2])
{
	size_t count = 0;

	for (; flags->name && count < 2; flags++)
		if (flags->is_given)
			names[count++] = flags->name;
	return count;
}

static size_t given_targets(const struct recording_options *options, const char *flags[2])
{
	const struct record_target *target = &options->settings.target;
	const struct flag kinds[] = {
		{ "-a", options->all },
		{ "-p", target->pids.len },
		{ "-t", target->tids.len },
		{ "--cgroup", target->cgroup },
		{ "--cgroup-of", target->cgroup_of },
		{ "--container", target->container },
		{ "--pod", target->pod },
		{ 0 },
	};

	return first_two_given(kinds, flags);
}

bool recording_has_target(const struct recording_options *options)
{
	const char *flags[2];

	return given_targets(options, flags);
}

static struct error *conflict(const char *first, const char *second, const char *fix)
{
	return error_hint(error_usage("%s and %s cannot be used together", first, second), "%s", fix);
}

static struct error *take_default_backend(struct recording_options *options)
{
	const char *name = getenv("EBPROF_BACKEND");

	if (options->has_backend || !name || !*name)
		return NULL;
	return error_wrap(parse_backend(options, name), "EBPROF_BACKEND");
}

/* Each of these chooses what a profile measures. The clock is what --wall samples anyway. */
static struct error *check_one_measure(const struct recording_options *options)
{
	const struct record_settings *settings = &options->settings;
	const char *waits = options->wall           ? "--wall"
			    : options->off_cpu      ? "--off-cpu"
			    : settings->reads_tasks ? "--async"
			    : settings->wakers      ? "--wakers"
						    : NULL;
	const struct flag measures[] = {
		{ "--heap", options->heap },
		{ "--rss", options->rss },
		{ "-e", settings->event.name[0] && !(waits && settings->event.is_clock) },
		{ waits, waits },
		{ 0 },
	};
	const char *given[2];

	if (options->off_cpu && options->wall)
		return conflict("--off-cpu", "--wall", "--wall already includes off-CPU time");
	if (first_two_given(measures, given) > 1)
		return conflict(given[0], given[1],
				"a profile has one unit, so make a separate recording for each");
	return NULL;
}

static void choose_measure(struct recording_options *options)
{
	struct record_settings *settings = &options->settings;

	if (options->wall || (settings->reads_tasks && !options->off_cpu))
		settings->mode = MODE_WALL;
	else if (options->off_cpu || settings->wakers)
		settings->mode = MODE_OFF_CPU;
	settings->memory = options->heap ? MEMORY_HEAP : options->rss ? MEMORY_RESIDENT : MEMORY_NONE;
	if (options->heap)
		settings->event = HEAP_EVENT;
}

/* What the chosen measure has no use for. */
static struct error *check_measure(const struct recording_options *options)
{
	const struct record_settings *settings = &options->settings;
	const char *counted = options->rss ? "--rss" : options->heap ? "--heap" : settings->event.name;
	const struct flag of_threads[] = {
		{ "--wakers", settings->wakers },
		{ "-K", settings->kernel_only },
		{ "-t", settings->target.tids.len },
		{ "-C", cpus_count(&settings->cpus) },
		{ 0 },
	};
	const char *given[2];

	if (settings->reads_tasks && first_two_given(of_threads, given))
		return conflict("--async", given[0],
				"a waiting task is on no thread and no CPU, so leave out one of the two");
	if (settings->max_overhead && !options->heap)
		return error_usage("--max-overhead needs --heap");
	if (settings->frequency && (settings->memory || settings->event.probe))
		return conflict(counted, "-F",
				settings->memory ? "-c BYTES sets the distance between its samples"
						 : "give a period with -c");
	if (settings->kernel_only && (settings->memory || settings->event.probe >= PROBE_UPROBE))
		return conflict(counted, "-K", "what it records has no kernel frames");
	return NULL;
}

struct error *recording_check(struct recording_options *options)
{
	struct record_settings *settings = &options->settings;
	const char *flags[2];

	if (given_targets(options, flags) > 1)
		return conflict(flags[0], flags[1], "give only one target");
	if (settings->user_only && settings->kernel_only)
		return conflict("-U", "-K", "leave both out to get user and kernel frames");
	if (settings->frequency && settings->period)
		return conflict("-F", "-c", "give either a frequency or a period");
	TRY(check_one_measure(options));
	choose_measure(options);
	TRY(check_measure(options));
	return take_default_backend(options);
}

struct error *recording_check_value(const struct recording_options *options, const char *value)
{
	enum memory_kind memory = options->settings.memory;

	if (!value || (memory && (!strcmp(value, VALUE_INUSE_SPACE) || !strcmp(value, VALUE_ALLOC_SPACE))) ||
	    (memory == MEMORY_HEAP &&
	     (!strcmp(value, VALUE_INUSE_OBJECTS) || !strcmp(value, VALUE_ALLOC_OBJECTS))))
		return NULL;
	return error_hint(
		error_usage("--value: the recording will have no value '%.200s'", value),
		"--rss has inuse_space and alloc_space; --heap also has inuse_objects and alloc_objects");
}

struct error *recording_open(struct recording_options *options, struct recorder **recorder)
{
	CLEANUP(buffer_free) struct buffer log = { 0 };

	TRY(debug_options_apply(&options->debug, &options->settings.symbols));
	options->settings.kernel_log = options->verbose ? &log : NULL;
	struct error *error = recorder_open(&options->settings, recorder);

	options->settings.kernel_log = NULL;
	fputs(buffer_text(&log), stderr);
	for (struct error *warning; !error && (warning = recorder_take_warning(*recorder));)
		message_nonfatal(warning);
	return error;
}
