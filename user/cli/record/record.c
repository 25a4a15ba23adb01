/* ebprof record, the default command: records a profile and writes it. */
#include "cli/command.h"

#include <poll.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/messages.h"
#include "cli/record/episodes.h"
#include "cli/record/files.h"
#include "cli/record/options.h"
#include "cli/record/push.h"
#include "cli/record/signals.h"
#include "cli/record/stats.h"
#include "cli/record/unsaved.h"
#include "cli/view_options.h"
#include "host/launch.h"
#include "record/hint.h"

#define COMMAND_FREQUENCY 999
#define DEFAULT_MAX_SAMPLES 1000000
#define PUSH_WINDOW_NS (10 * NS_PER_SECOND)
#define MIN_WINDOW_NS (10 * NS_PER_MS)
#define MAX_BACKLOG_BYTES (20 << 20)
#define PROGRESS_INTERVAL_MS 250
/* Ctrl-C reaches the command too, and it may need this long to end by itself. */
#define COMMAND_GRACE_MS 500

struct record {
	struct recording_options recording;
	struct record_files files;
	struct view view;
	struct push_settings push;
	const char *stats_path;
	size_t max_samples_plus_one; /* 0 for the default */
	uint64_t repeat;
	struct episodes episodes;
	bool as_root;

	char **command; /* or NULL */
	bool command_is_target;
	bool command_ended_first; /* before the recording did */
	struct launch_inheritance inherited;
	struct signal_watch signals;
	struct stats stats;
	struct unsaved_windows unsaved;
	bool has_sampled;
	bool has_no_reader; /* the recording was stopped for that */
};

static bool groups_by_cpu(const struct view *view)
{
	for (size_t i = 0; i < view->key_count; i++)
		if (view->keys[i] == GROUP_CPU)
			return true;
	return false;
}

/* Collects only what the outputs will show, because sample times and DWARF take most of the memory. */
static void fit_to_outputs(struct record *record)
{
	struct record_settings *settings = &record->recording.settings;
	const struct view *view = &record->view;
	bool saves_all = false;

	VEC_EACH(request, &record->files.outputs.requests)
		saves_all |= request->ignores_view;
	if (saves_all || view->has_time ||
	    (!view->collapse &&
	     (outputs_need_timeline(&record->files.outputs) || outputs_need_timeline(&record->files.aside))))
		settings->max_samples =
			record->max_samples_plus_one ? record->max_samples_plus_one - 1 : DEFAULT_MAX_SAMPLES;
	settings->keeps_cpus = groups_by_cpu(view);
	settings->symbols.wants_inlined = settings->symbols.wants_lines =
		saves_all || !view->no_inline || view->lines;
}

static struct error *check_series(struct record *record)
{
	struct record_settings *settings = &record->recording.settings;

	if (triggers_any(&record->episodes.triggers) && (settings->window_ns || record->repeat))
		return error_hint(error_usage("--trigger cannot be used with --every or --repeat"),
				  "it writes a profile for each episode");
	TRY(episodes_prepare(&record->episodes, &settings->window_ns));
	if (pushing_is_wanted(&record->push) && !settings->window_ns && !record->files.outputs.requests.len)
		settings->window_ns = PUSH_WINDOW_NS;
	if (settings->window_ns && settings->window_ns < MIN_WINDOW_NS)
		return error_hint(error_usage("--every: the window is too short"), "the minimum is 10ms");
	if (record->repeat > 1 && !record->command && !settings->duration_ns)
		return error_hint(error_usage("--repeat needs a duration or a command"),
				  "add -d TIME, or -- COMMAND");
	record->files.is_series = settings->window_ns || record->repeat > 1;
	return pushing_check_window(&record->push, settings->window_ns, settings->duration_ns);
}

static struct error *prepare(struct record *record)
{
	struct record_settings *settings = &record->recording.settings;

	record->inherited = launch_inherit();
	TRY(recording_check(&record->recording));
	TRY(recording_check_value(&record->recording, record->view.value));
	TRY(check_series(record));
	record->command_is_target = record->command && !recording_has_target(&record->recording);
	if (record->command_is_target && !settings->frequency && !settings->period)
		settings->frequency = COMMAND_FREQUENCY;
	TRY(record_files_prepare(&record->files, record->command, !pushing_is_wanted(&record->push)));
	if (record->stats_path)
		TRY(output_check(record->stats_path));
	fit_to_outputs(record);
	TRY(signals_watch(&record->signals, record->recording.debug.uses_debuginfod
						    ? &record->recording.debug.skips_downloads
						    : NULL));
	return pushing_start(&record->push);
}

/* The memory for windows that wait to be pushed, and the same again for those that no output has taken. */
static size_t backlog_bytes(const struct stats *stats)
{
	return stats->memory.limit_bytes ? MIN(stats->memory.limit_bytes / 16, MAX_BACKLOG_BYTES)
					 : MAX_BACKLOG_BYTES;
}

/* Takes the window's profile. */
static void write_profile(struct record *record, struct recorded_window *window)
{
	if (record->push.pusher) {
		push_limit_queue(record->push.pusher, backlog_bytes(&window->stats));
		if (push_is_up_to_date(record->push.pusher))
			unsaved_clear(&record->unsaved);
	}
	pushing_submit(&record->push, window->profile, &record->view);
	if (record_files_write(&record->files, window->profile, &record->view)) {
		unsaved_clear(&record->unsaved);
		profile_free(window->profile);
	} else {
		unsaved_add(&record->unsaved, window->profile, backlog_bytes(&window->stats));
	}
}

/* Returns whether this was the last window. */
static bool take_window(struct record *record, struct recorded_window *window)
{
	stats_add(&record->stats, &window->stats);
	hint_choose(&record->stats);
	episodes_take_window(&record->episodes, window, backlog_bytes(&window->stats));
	if (!window->profile)
		return window->is_last;
	write_profile(record, window);
	if (record->episodes.count && record->files.last_path)
		message_note("wrote %s", record->files.last_path);
	return window->is_last;
}

/*
 * Stops a series, or a recording that has no end of its own, once nothing can receive it. Returns a
 * descriptor to watch until the next call, or -1.
 */
static int watch_readers(struct record *record, struct recorder *recorder)
{
	bool ends_by_itself = record->command || record->recording.settings.duration_ns;
	int watched_fd = -1;

	if (record->has_no_reader || pushing_is_wanted(&record->push) ||
	    (ends_by_itself && !record->files.is_series))
		return -1;
	record->has_no_reader = record_files_have_no_reader(&record->files, &watched_fd);
	if (record->has_no_reader) {
		message_note("stopping, because nothing reads the output any more");
		recorder_stop(recorder);
	}
	return watched_fd;
}

static void show_notices(struct recorder *recorder, bool shows_progress)
{
	for (char *notice; (notice = recorder_take_notice(recorder)); free(notice)) {
		if (shows_progress)
			progress_clear();
		message_note("%s", notice);
	}
}

/* Handles signals and windows until the last window is written. `launch` is zeroed if there is no command. */
static void follow(struct record *record, struct recorder *recorder, struct launch *launch)
{
	enum {
		SIGNALS,
		WINDOWS,
		COMMAND,
		OUTPUT
	};
	struct pollfd fds[] = {
		[SIGNALS] = { .fd = record->signals.fd, .events = POLLIN },
		[WINDOWS] = { .fd = recorder_fd(recorder), .events = POLLIN },
		[COMMAND] = { .fd = record->command ? launch->pidfd : -1, .events = POLLIN },
		[OUTPUT] = { .fd = -1 },
	};
	/* A progress line would mix with a command's own output. */
	bool shows_progress = !record->command && isatty(STDERR_FILENO);
	bool polls = shows_progress || record->recording.heap;
	struct recorded_window window;

	for (bool is_done = false; !is_done;) {
		struct record_progress progress = recorder_progress(recorder);

		if (shows_progress)
			progress_show(&progress, record->recording.settings.duration_ns);
		fds[OUTPUT].fd = watch_readers(record, recorder);
		poll(fds, ARRAY_LEN(fds),
		     episodes_timeout_ms(&record->episodes, polls ? PROGRESS_INTERVAL_MS : -1));
		show_notices(recorder, shows_progress);
		signals_clear(&record->signals);
		if (episodes_want_cut(&record->episodes, atomic_exchange(&record->signals.wants_cut, false)))
			recorder_cut(recorder);
		if (fds[COMMAND].revents)
			record->command_ended_first = !recorder_progress(recorder).has_stopped;
		if (record->signals.wants_stop || fds[COMMAND].revents) {
			recorder_stop(recorder);
			fds[COMMAND].fd = -1;
		}
		/* One in each turn: windows can come faster than they are written, for ever. */
		if (recorder_take(recorder, false, &window)) {
			if (shows_progress)
				progress_clear();
			show_notices(recorder, false);
			is_done = take_window(record, &window);
		}
	}
}

/* Ends the command if it still runs, and returns the exit status for ebprof. */
static int end_command(struct record *record, struct launch *launch)
{
	bool keeps_status = record->command_ended_first || record->signals.wants_stop;

	if (keeps_status)
		launch_wait(launch, COMMAND_GRACE_MS);
	launch_close(launch);
	record->command_ended_first = false;
	return keeps_status ? launch->status : STATUS_OK;
}

static struct error *begin(struct record *record, struct launch *launch, struct recorder **recorder)
{
	struct record_target *target = &record->recording.settings.target;

	if (record->command)
		TRY(launch_hold(launch, record->command, &record->inherited, record->as_root));
	if (record->command && record->command_is_target) {
		target->command_pid = launch->pid;
		target->command_name = record->command[0];
	}
	TRY(recording_open(&record->recording, recorder));
	TRY(episodes_watch(&record->episodes, *recorder));
	return recorder_start(*recorder);
}

static int record_once(struct record *record)
{
	struct launch launch = { 0 };
	struct recorder *recorder = NULL;
	int status = message_error(begin(record, &launch, &recorder));

	if (status == STATUS_OK && record->command && message_error(launch_release(&launch)))
		status = launch.status;
	if (status == STATUS_OK) {
		record->has_sampled = true;
		follow(record, recorder, &launch);

		struct record_progress progress = recorder_progress(recorder);

		if (progress.target_has_gone)
			message_note("%s ended after %.1f s", progress.target,
				     ns_to_seconds(progress.elapsed_ns));
		if (record->command)
			status = end_command(record, &launch);
	}
	episodes_close(&record->episodes);
	recorder_close(recorder);
	launch_close(&launch);
	return status;
}

/* Returns an exit status. */
static int close_stats(struct record *record, const struct push_counts *pushed)
{
	int status = STATUS_OK;

	stats_measure_self(&record->stats);
	if (record->stats_path)
		status = message_error(stats_save(&record->stats,
						  pushing_is_wanted(&record->push) ? pushed : NULL,
						  record->stats_path));
	stats_print(&record->stats, &record->recording.settings,
		    record->files.has_shown_summary && record->files.windows == 1 &&
			    !record->files.is_series && isatty(STDERR_FILENO));
	return status;
}

static int run(void *settings, const struct arguments *arguments)
{
	struct record *record = settings;

	record->command = arguments->command;

	int status = message_error(prepare(record));

	for (uint64_t done = 0; status == STATUS_OK && done < MAX(record->repeat, 1); done++)
		if (!done || !(record->signals.wants_stop || record->has_no_reader))
			status = record_once(record);

	struct push_counts pushed = pushing_finish(&record->push);

	if (!pushed.is_up_to_date)
		unsaved_save(&record->unsaved);
	unsaved_clear(&record->unsaved);
	if (pushed.dropped && !pushed.sent && !record->files.outputs.requests.len)
		status = message_error(error_new("no window could be pushed"));
	if (record->has_sampled && close_stats(record, &pushed) != STATUS_OK)
		status = STATUS_FAILED;
	signals_close(&record->signals);
	record_files_free(&record->files);
	return record->files.has_failed ? STATUS_FAILED : status;
}

#define FIELD(name) .offset = offsetof(struct record, name)

static const struct option_spec run_specs[] = {
	{ "duration", 'd', "TIME",
	  "stop after this time, such as 30, 500ms or 2m (default: at Ctrl-C, or when the target exits)",
	  option_time, FIELD(recording.settings.duration_ns), .is_common = true },
	{ "every", 0, "TIME",
	  "write a profile for each window of this length; in a file name, %n is the window's number and %t its start time",
	  option_time, FIELD(recording.settings.window_ns) },
	{ "trigger", 0, "CONDITION",
	  "write a profile only for each episode of cpu=CORES, pressure=PERCENT, throttled, rss=SIZE or oom (can be repeated)",
	  triggers_parse, FIELD(episodes.triggers) },
	{ "before", 0, "TIME", "start each episode's profile this long before the trigger (default: 10s)",
	  option_time, FIELD(episodes.flight.before_ns) },
	{ "keep", 0, "N", "delete all but the last N windows of this run", option_positive,
	  FIELD(files.keep) },
	{ "repeat", 0, "N", "record N times and write N profiles, for ebprof diff", option_positive,
	  FIELD(repeat) },
	{ "max-samples", 0, "N",
	  "keep the times of at most N samples; later samples are still counted (default: 1000000)",
	  option_count_plus_one, FIELD(max_samples_plus_one) },
	{ "stats", 0, "FILE", "write statistics about the recording, as JSON", option_text,
	  FIELD(stats_path) },
	{ "as-root", 0, NULL, "under sudo, run COMMAND as root instead of as you", option_flag,
	  FIELD(as_root) },
	{ 0 },
};

static const struct option_group run_options = { "Run", run_specs, NULL };

static const struct option_use uses[] = {
	{ &target_options, offsetof(struct record, recording) },
	{ &run_options, 0 },
	{ &sampling_options, offsetof(struct record, recording) },
	{ &output_options, offsetof(struct record, files.outputs) },
	{ &view_options, offsetof(struct record, view) },
	{ &symbol_options, offsetof(struct record, recording) },
	{ &debug_file_options, offsetof(struct record, recording.debug) },
	{ &push_options, offsetof(struct record, push) },
	{ 0 },
};

const struct command record_command = {
	.name = "record",
	.usage = "[TARGET] [OPTIONS] [-- COMMAND ...]",
	.summary = "record a profile (the default command)",
	.description = "Shows where programs spend their time. Without -o, it prints a summary and saves\n"
		       "ebprof.json.gz; if the output is a pipe or a file, it writes folded stacks.\n"
		       "\n"
		       "  sudo ebprof -p 4242 -d 30\n"
		       "  sudo ebprof -o flame.html -- make -j8\n"
		       "  sudo ebprof --container web --wall -d 10\n",
	.options = uses,
	.settings_size = sizeof(struct record),
	.writes_all_formats = true,
	.takes_command = true,
	.run = run,
};
