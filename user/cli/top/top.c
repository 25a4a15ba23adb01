/* ebprof top: records in short slices, and shows the sum of the newest ones. */
#include "cli/command.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/messages.h"
#include "cli/record/options.h"
#include "cli/top/screen.h"
#include "cli/view_options.h"
#include "formats/format.h"
#include "profile/merge.h"

#define DEFAULT_WINDOW_NS (10 * NS_PER_SECOND)
#define MIN_REFRESH_NS (100 * NS_PER_MS)
#define MAX_SLICES 600
#define MAX_TIMED_SAMPLES 100000 /* in the whole window */

struct top_settings {
	struct recording_options recording;
	struct view view;
	uint64_t window_ns;
	uint64_t refresh_ns;
};

struct top {
	const struct top_settings *settings;
	struct recorder *recorder;
	VEC(struct profile *) slices; /* oldest first */
	size_t max_slices;
	struct profile *window; /* what the screen shows, before any filter */
	bool is_stale;          /* slices have come since the window was made */
	bool has_ended;
	bool is_done;
	struct top_state state;
	size_t page;
	VEC(char *) saved_paths;
};

static void top_free(struct top *top)
{
	recorder_close(top->recorder);
	VEC_EACH(slice, &top->slices)
		profile_free(*slice);
	VEC_EACH(path, &top->saved_paths)
		free(*path);
	VEC_FREE(&top->slices);
	VEC_FREE(&top->saved_paths);
	profile_free(top->window);
	top_state_free(&top->state);
}

static void set_notice(struct top *top, char *notice)
{
	free(top->state.notice);
	top->state.notice = notice;
}

static void take_slices(struct top *top)
{
	struct recorded_window slice;

	while (!top->has_ended && recorder_take(top->recorder, false, &slice)) {
		if (top->slices.len == top->max_slices) {
			profile_free(top->slices.items[0]);
			memmove(top->slices.items, top->slices.items + 1,
				--top->slices.len * sizeof(struct profile *));
		}
		VEC_PUSH(&top->slices, slice.profile);
		top->is_stale = true;
		top->has_ended = slice.is_last;
	}
	if (top->has_ended && recorder_progress(top->recorder).target_has_gone)
		set_notice(top, xstrdup("The target has exited; this is its last window.  s save  q quit"));
	else
		top->is_done = top->has_ended;
}

/* The window is rebuilt each time, so that it keeps nothing from the slices that were dropped. */
static struct error *show_newest_window(struct top *top)
{
	struct view view = top->settings->view;
	CLEANUP(merger_free) struct merger merger;

	profile_free(top->window);
	top->window = profile_new();
	merger_init(&merger, top->window);
	VEC_EACH(slice, &top->slices)
		TRY(merger_add(&merger, *slice));
	merger_finish(&merger);
	view.collapse = true;
	top_state_show(&top->state, view_filter(top->window, &view));
	top->is_stale = false;
	return NULL;
}

static char *unused_path(void)
{
	time_t now = time(NULL);
	struct tm local;
	char stamp[32];

	strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime_r(&now, &local));

	char *path = xasprintf("ebprof-%s.json.gz", stamp);

	for (unsigned int number = 2; access(path, F_OK) == 0; number++) {
		free(path);
		path = xasprintf("ebprof-%s-%u.json.gz", stamp, number);
	}
	return path;
}

static void save_window(struct top *top)
{
	AUTO_FREE char *path = unused_path();
	static const struct view unfiltered;
	struct write_options options = { .view = &unfiltered };
	struct error *error = top->window ? format_save(format_named("firefox"), top->window, &options, path)
					  : error_new("nothing to save yet");

	set_notice(top, error ? xstrdup(error->message) : xasprintf("Saved %s", path));
	if (!error)
		VEC_PUSH(&top->saved_paths, TAKE(path));
	error_free(error);
}

static void take_keys(struct top *top)
{
	for (int key; !top->is_done && (key = top_screen_key()) >= 0;) {
		enum top_request request = top_state_press(&top->state, key, top->page);

		if (request == TOP_SAVE)
			save_window(top);
		top->is_done = request == TOP_QUIT;
	}
}

static void take_signal(struct top *top, int signal_fd)
{
	struct signalfd_siginfo info;

	if (read(signal_fd, &info, sizeof(info)) != sizeof(info))
		return;
	if (info.ssi_signo == SIGTSTP) {
		top_screen_close();
		raise(SIGSTOP);
	}
	if (info.ssi_signo == SIGTSTP || info.ssi_signo == SIGWINCH)
		top_screen_resize();
	else
		top->is_done = true;
}

/* The recorder keeps the time of -d, unless it has ended with its target. -1 is no limit. */
static int poll_timeout_ms(const struct top *top, uint64_t start_ns)
{
	uint64_t duration_ns = top->settings->recording.settings.duration_ns;
	uint64_t left_ns = duration_ns - MIN(monotonic_ns() - start_ns, duration_ns);

	return top->has_ended && duration_ns ? (int)MIN(left_ns / NS_PER_MS, INT_MAX) : -1;
}

static struct error *interact(struct top *top, int signal_fd)
{
	uint64_t start_ns = monotonic_ns();

	while (!top->is_done) {
		struct pollfd fds[] = { { STDIN_FILENO, POLLIN, 0 },
					{ signal_fd, POLLIN, 0 },
					{ top->has_ended ? -1 : recorder_fd(top->recorder), POLLIN, 0 } };

		if (top->is_stale && !top->state.is_paused)
			TRY(show_newest_window(top));
		top->page = top_screen_draw(&top->state);

		int ready = poll(fds, ARRAY_LEN(fds), poll_timeout_ms(top, start_ns));

		if (ready < 0 && errno != EINTR)
			return error_errno(errno, "cannot wait for a key");
		top->is_done = !ready;
		if (fds[2].revents)
			take_slices(top);
		if (fds[0].revents & (POLLHUP | POLLERR | POLLNVAL))
			top->is_done = true;
		else if (fds[0].revents)
			take_keys(top);
		if (fds[1].revents)
			take_signal(top, signal_fd);
	}
	return NULL;
}

static struct error *plan(struct top_settings *settings, struct top *top)
{
	struct record_settings *record = &settings->recording.settings;
	uint64_t window_ns = settings->window_ns ?: DEFAULT_WINDOW_NS;

	record->window_ns = settings->refresh_ns ?: NS_PER_SECOND;
	top->max_slices = MAX(window_ns / record->window_ns, 1);
	if (record->window_ns < MIN_REFRESH_NS)
		return error_usage("--refresh must be at least 100ms");
	if (top->max_slices > MAX_SLICES)
		return error_hint(error_usage("--window can be at most %d times --refresh", MAX_SLICES),
				  "shorten it, or raise --refresh");
	record->max_samples = MAX_TIMED_SAMPLES / top->max_slices;
	record->symbols.wants_inlined = !settings->view.no_inline;
	record->symbols.wants_lines |= settings->view.lines;
	record->keeps_cpus = view_groups_by(&settings->view, GROUP_CPU);
	top->state.query.shape = settings->view;
	TRY(recording_check(&settings->recording));
	TRY(recording_check_value(&settings->recording, settings->view.value));
	return top_screen_check();
}

/* Before the recorder makes its threads, so that they inherit the mask. */
static int take_over_signals(void)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH, SIGTSTP };
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
		sigaddset(&signals, numbers[i]);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* There is no closing line to say what perf events leave out, and why they are used. */
static void announce_backend(struct top *top)
{
	const struct backend_choice *backend = recorder_backend(top->recorder);
	CLEANUP(buffer_free) struct buffer text = { 0 };

	if (backend->kind != BACKEND_PERF)
		return;
	backend_describe(backend, &text);
	message_note("%s", buffer_text(&text));
	set_notice(top, buffer_take(&text));
}

static struct error *watch(struct top_settings *settings, struct top *top)
{
	TRY(plan(settings, top));

	AUTO_CLOSE int signal_fd = take_over_signals();

	if (signal_fd < 0)
		return error_errno(errno, "cannot wait for signals");
	TRY(recording_open(&settings->recording, &top->recorder));
	TRY(recorder_start(top->recorder));
	announce_backend(top);
	if (settings->view.invert)
		set_notice(top, xstrdup("--invert changes nothing here: Enter lists a function's callers"));
	TRY(top_screen_open());

	struct error *error = interact(top, signal_fd);

	top_screen_close();
	settings->recording.debug.skips_downloads = true;
	return error;
}

static int run(void *settings, const struct arguments *arguments)
{
	CLEANUP(top_free) struct top top = { .settings = settings };
	struct error *error = watch(settings, &top);

	(void)arguments;
	VEC_EACH(path, &top.saved_paths)
		message_note("saved %s", *path);
	return message_error(error);
}

static const struct option_spec specs[] = {
	{ "window", 0, "TIME", "how much of the past to show (default: 10s)", .parse = option_time,
	  .offset = offsetof(struct top_settings, window_ns), .is_common = true },
	{ "refresh", 0, "TIME", "how often to update the screen (default: 1s)", .parse = option_time,
	  .offset = offsetof(struct top_settings, refresh_ns), .is_common = true },
	{ "duration", 'd', "TIME", "quit after this time", .parse = option_time,
	  .offset = offsetof(struct top_settings, recording.settings.duration_ns) },
	{ 0 },
};

static const struct option_group screen_options = { "Screen", specs, NULL };

static const struct option_use uses[] = {
	{ &screen_options, 0 },
	{ &target_options, offsetof(struct top_settings, recording) },
	{ &sampling_options, offsetof(struct top_settings, recording) },
	{ &symbol_options, offsetof(struct top_settings, recording) },
	{ &debug_file_options, offsetof(struct top_settings, recording.debug) },
	{ &view_options, offsetof(struct top_settings, view) },
	{ 0 },
};

const struct command top_command = {
	.name = "top",
	.usage = "[TARGET] [OPTIONS]",
	.summary = "watch containers, processes and hot functions live",
	.description = "Shows the busiest containers, processes and functions of the last few seconds.\n"
		       "\n"
		       "  Up, Down, Tab   select a row, or go to the next pane\n"
		       "  Enter, Esc      open the row (for a function, list its callers); go back\n"
		       "  /               search\n"
		       "  t               sort functions by total time, including what they call\n"
		       "  n               combine processes that have the same name\n"
		       "  p, s, q         pause; save what is shown as a profile; quit\n",
	.options = uses,
	.settings_size = sizeof(struct top_settings),
	.run = run,
};
