#include "cli/record/options.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/messages.h"

#include "symbols/debuginfod.h"

#define DEFAULT_DEBUGINFOD_TIMEOUT_NS (30 * NS_PER_SECOND)
#define FIELD(name) .offset = offsetof(struct recording_options, name)

static struct error *parse_cpus(void *field, const char *text)
{
	return cpus_parse(field, text);
}

static struct error *parse_event(void *field, const char *text)
{
	return event_parse(field, text);
}

static struct error *parse_pid(void *field, const char *text)
{
	return text_parse_unsigned(text, 1, INT32_MAX, field);
}

static struct error *parse_frequency(void *field, const char *text)
{
	return text_parse_unsigned(text, 1, NS_PER_SECOND, field);
}

static struct error *parse_table_memory(void *field, const char *text)
{
	TRY(text_parse_size(text, field));
	if (*(uint64_t *)field < MIN_TABLE_BUDGET)
		return error_hint(error_usage("'%s' is too little", text), "the least is %lluM",
				  MIN_TABLE_BUDGET >> 20);
	return NULL;
}

static struct error *parse_debug_dir(void *field, const char *text)
{
	struct recording_options *options = field;
	struct stat status;

	if (stat(text, &status) || !S_ISDIR(status.st_mode))
		return error_usage("'%s' is not a folder", text);
	VEC_PUSH(&options->debug_dirs, text);
	return NULL;
}

static void release_target(void *settings)
{
	struct recording_options *options = settings;

	VEC_FREE(&options->settings.target.pids);
	VEC_FREE(&options->settings.target.tids);
}

static void release_naming(void *settings)
{
	struct recording_options *options = settings;

	VEC_FREE(&options->debug_dirs);
	if (options->settings.symbols.debuginfod)
		debuginfod_close(options->settings.symbols.debuginfod);
}

static const struct option_spec target_specs[] = {
	{ "all", 'a', NULL, "every task that ebprof can see (the default)", option_flag, FIELD(all) },
	{ "pid", 'p', "PID[,PID]", "these processes and their descendants, present and future",
	  option_numbers, FIELD(settings.target.pids) },
	{ "no-children", 0, NULL, "leave out the descendants", option_flag,
	  FIELD(settings.target.no_children) },
	{ "tid", 't', "TID[,TID]", "these threads", option_numbers, FIELD(settings.target.tids) },
	{ "cgroup", 0, "PATH", "this cgroup, v1 or v2, and all below it", option_text,
	  FIELD(settings.target.cgroup) },
	{ "cgroup-of", 0, "PID", "the cgroup of this process", parse_pid, FIELD(settings.target.cgroup_of) },
	{ "container", 0, "NAME|ID", "this container; a unique start of its id will do", option_text,
	  FIELD(settings.target.container) },
	{ "pod", 0, "[NAMESPACE/]NAME", "this Kubernetes pod", option_text, FIELD(settings.target.pod) },
	{ "cpu", 'C', "LIST", "only on these CPUs, such as 0-3,8", parse_cpus, FIELD(settings.cpus) },
	{ 0 },
};

static const struct option_spec sampling_specs[] = {
	{ "frequency", 'F', "HZ", "samples a second on each CPU (default: 99; 999 for a command)",
	  parse_frequency, FIELD(settings.frequency) },
	{ "event", 'e', "EVENT", "sample this perf event, such as page-faults (default: cpu-clock)",
	  parse_event, FIELD(settings.event) },
	{ "period", 'c', "PERIOD", "one sample every PERIOD events, in place of -F", option_positive,
	  FIELD(settings.period) },
	{ "off-cpu", 0, NULL, "the time that threads spend waiting, in microseconds", option_flag,
	  FIELD(off_cpu) },
	{ "wall", 0, NULL, "all their time, running and waiting, in microseconds", option_flag, FIELD(wall) },
	{ "wakers", 0, NULL, "with each wait, the stack that ended it", option_flag, FIELD(settings.wakers) },
	{ "user-only", 'U', NULL, "user frames only; kernel time goes to its caller", option_flag,
	  FIELD(settings.user_only) },
	{ "kernel-only", 'K', NULL, "kernel frames only", option_flag, FIELD(settings.kernel_only) },
	{ "idle", 0, NULL, "keep the samples of the idle loop", option_flag, FIELD(settings.keeps_idle) },
	{ "table-memory", 0, "SIZE", "most kernel memory for unwind tables (default: 256M)",
	  parse_table_memory, FIELD(settings.table_budget) },
	{ "risk-freeze", 0, NULL, "walk stacks in BPF even on a kernel that this can freeze", option_flag,
	  FIELD(settings.risks_freeze) },
	{ "verbose", 'v', NULL, "show the verifier's log if the kernel refuses the program", option_flag,
	  FIELD(verbose) },
	{ 0 },
};

static const struct option_spec naming_specs[] = {
	{ "debug-dir", 0, "DIR", "also look for debug files here; repeatable", .parse = parse_debug_dir },
	{ "debuginfod", 0, NULL, "fetch debug files from the servers in $DEBUGINFOD_URLS", option_flag,
	  FIELD(debuginfod) },
	{ "debuginfod-timeout", 0, "TIME", "give up on one file after this (default: 30)", option_time,
	  FIELD(debuginfod_timeout_ns) },
	{ "parameters", 0, NULL, "keep the parameter lists of C++ functions", option_flag,
	  FIELD(settings.symbols.keeps_parameters) },
	{ 0 },
};

const struct option_group target_options = { "Target", target_specs, release_target };
const struct option_group sampling_options = { "Sampling", sampling_specs, NULL };
const struct option_group naming_options = { "Names", naming_specs, release_naming };

/* Stores the flags of the first two targets that were given, and returns how many there are. */
static size_t given_targets(const struct recording_options *options, const char *flags[2])
{
	const struct record_target *target = &options->settings.target;
	const struct {
		const char *flag;
		bool is_given;
	} kinds[] = {
		{ "-a", options->all },
		{ "-p", target->pids.len },
		{ "-t", target->tids.len },
		{ "--cgroup", target->cgroup },
		{ "--cgroup-of", target->cgroup_of },
		{ "--container", target->container },
		{ "--pod", target->pod },
	};
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_LEN(kinds) && count < 2; i++)
		if (kinds[i].is_given)
			flags[count++] = kinds[i].flag;
	return count;
}

bool recording_has_target(const struct recording_options *options)
{
	const char *flags[2];

	return given_targets(options, flags);
}

static struct error *clash(const char *first, const char *second, const char *fix)
{
	return error_hint(error_usage("%s and %s exclude each other", first, second), "%s", fix);
}

struct error *recording_check(struct recording_options *options)
{
	struct record_settings *settings = &options->settings;
	const char *flags[2];

	if (given_targets(options, flags) > 1)
		return clash(flags[0], flags[1], "give one target");
	if (settings->user_only && settings->kernel_only)
		return clash("-U", "-K", "with neither, stacks have both kinds of frame");
	if (settings->frequency && settings->period)
		return clash("-F", "-c", "give a rate or a period");
	if (options->off_cpu && options->wall)
		return clash("--off-cpu", "--wall", "--wall includes the time off the CPU");
	if (options->wall)
		settings->mode = MODE_WALL;
	else if (options->off_cpu || settings->wakers)
		settings->mode = MODE_OFF_CPU;
	if (settings->mode != MODE_ON_CPU && settings->event.name[0] && !settings->event.is_clock)
		return clash("-e", options->wall ? "--wall" : "--off-cpu",
			     "a profile has one unit: record them one after the other");
	return NULL;
}

static bool show_download(void *context, const char *path, uint64_t done_bytes, uint64_t total_bytes)
{
	const struct recording_options *options = context;
	AUTO_FREE char *name = text_clean(strrchr(path, '/') ? strrchr(path, '/') + 1 : path);

	if (isatty(STDERR_FILENO))
		fprintf(stderr,
			"\r\033[Kebprof: fetching the debug file of %.30s: %" PRIu64 " of %" PRIu64 " KB\r",
			name, done_bytes / 1024, total_bytes / 1024);
	return !options->skips_downloads;
}

struct error *recording_open(struct recording_options *options, struct recorder **recorder)
{
	struct symbol_settings *symbols = &options->settings.symbols;
	CLEANUP(buffer_free) struct buffer log = { 0 };
	struct debuginfod_settings downloads = {
		.timeout_ns = options->debuginfod_timeout_ns ?: DEFAULT_DEBUGINFOD_TIMEOUT_NS,
		.progress = show_download,
		.context = options,
	};

	symbols->debug_dirs = options->debug_dirs.items;
	symbols->debug_dir_count = options->debug_dirs.len;
	if (options->debuginfod && !symbols->debuginfod)
		TRY(debuginfod_open(&downloads, &symbols->debuginfod));

	options->settings.kernel_log = options->verbose ? &log : NULL;
	struct error *error = recorder_open(&options->settings, recorder);

	options->settings.kernel_log = NULL;
	fputs(buffer_text(&log), stderr);
	for (struct error *warning; !error && (warning = recorder_take_warning(*recorder));)
		message_nonfatal(warning);
	return error;
}
