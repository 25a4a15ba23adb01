#include "cli/record/files.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/messages.h"
#include "io/output_file.h"

#define SAVED "ebprof.json.gz"
#define SAVED_PREVIOUS "ebprof.old.json.gz"
#define SAVED_SERIES "ebprof-%t.json.gz"

/* A test binary without tests takes a few samples to start and to end. */
#define MIN_CARGO_SAMPLES 20

static bool has_placeholder(const char *path)
{
	return strstr(path, "%n") || strstr(path, "%t");
}

/* "out/a.json.gz" becomes "out/a.7.json.gz". */
static char *numbered(const char *path, uint64_t number)
{
	const char *name = basename(path);
	size_t len = strlen(name) - (text_ends_with(name, ".gz") ? strlen(".gz") : 0);
	const char *extension = memrchr(name, '.', len) ?: name + len;

	return xasprintf("%.*s.%" PRIu64 "%s", (int)(extension - path), path, number, extension);
}

static void append_time(struct buffer *name, const struct record_files *files, uint64_t unix_ns)
{
	time_t second = (time_t)(unix_ns / NS_PER_SECOND);
	struct tm utc;
	char text[32];

	strftime(text, sizeof(text), "%Y%m%dT%H%M%S", gmtime_r(&second, &utc));
	buffer_puts(name, text);
	/* Microseconds go after the Z, so that names still sort by time. */
	buffer_putc(name, 'Z');
	if ((uint64_t)second == files->last_second)
		buffer_printf(name, "_%06" PRIu64, (uint64_t)(unix_ns % NS_PER_SECOND / NS_PER_US));
}

static char *window_path(const struct record_files *files, const char *pattern, uint64_t number,
			 uint64_t unix_ns)
{
	struct buffer name = { 0 };

	if (!has_placeholder(pattern))
		return files->is_series && !output_is_stream(pattern) ? numbered(pattern, number)
								      : xstrdup(pattern);
	for (const char *at = pattern; *at; at++) {
		if (at[0] == '%' && at[1] == 'n')
			buffer_printf(&name, "%" PRIu64, number);
		else if (at[0] == '%' && at[1] == 't')
			append_time(&name, files, unix_ns);
		else
			buffer_putc(&name, *at);
		at += at[0] == '%' && (at[1] == 'n' || at[1] == 't');
	}
	return buffer_take(&name);
}

static void add_defaults(struct record_files *files, bool has_command)
{
	struct outputs *outputs = &files->outputs;
	struct output_request screen = { .path = "-", .format = outputs->format ?: format_named("summary") };
	struct stat status;

	if (!has_command && !files->is_series && !fstat(STDOUT_FILENO, &status) && !S_ISCHR(status.st_mode)) {
		VEC_PUSH(&outputs->requests, (struct output_request){ .path = "-" });
		if (isatty(STDERR_FILENO))
			VEC_PUSH(&files->aside.requests,
				 (struct output_request){ "/dev/stderr", .format = format_named("summary") });
		return;
	}
	VEC_PUSH(&outputs->requests, (struct output_request){ .path = files->is_series ? SAVED_SERIES : SAVED,
							      .ignores_view = true });
	if (files->is_series)
		return;
	files->saves_default = true;
	VEC_PUSH(&outputs->requests, screen);
}

struct error *record_files_prepare(struct record_files *files, bool has_command, bool wants_default)
{
	if (!files->outputs.requests.len && wants_default)
		add_defaults(files, has_command);
	VEC_EACH(request, &files->outputs.requests)
		VEC_PUSH(&files->histories,
			 (struct output_history){ .descriptor = output_descriptor(request->path) });
	return outputs_check(&files->outputs);
}

static bool is_unchanged(const struct written_file *file)
{
	struct stat status;

	return !lstat(file->path, &status) && status.st_dev == file->device && status.st_ino == file->inode;
}

static bool has_hung_up(int descriptor)
{
	struct pollfd state = { .fd = descriptor };

	return poll(&state, 1, 0) > 0 && (state.revents & (POLLERR | POLLHUP));
}

bool record_files_have_no_reader(const struct record_files *files, int *watched_fd)
{
	*watched_fd = -1;
	VEC_EACH(history, &files->histories) {
		if (!has_hung_up(history->descriptor)) {
			*watched_fd = history->descriptor;
			return false;
		}
	}
	return files->histories.len > 0;
}

/* This run's file at that path, if it is still there. Only an output's latest file can have its next name. */
static struct written_file *find_written(const struct output_history *history, const char *path)
{
	struct written_file *latest =
		history->files.len ? &history->files.items[history->files.len - 1] : NULL;

	return latest && !strcmp(latest->path, path) && is_unchanged(latest) ? latest : NULL;
}

static struct output_place place_window(const struct record_files *files, size_t index, uint64_t unix_ns)
{
	const struct output_history *history = &files->histories.items[index];
	const char *pattern = files->outputs.requests.items[index].path;

	if (history->is_abandoned)
		return (struct output_place){ 0 };

	char *path = window_path(files, pattern, files->windows, unix_ns);
	const struct written_file *previous = find_written(history, path);

	/* A name without a placeholder holds the latest window. The previous window gets a numbered name. */
	if (previous)
		return (struct output_place){ path, numbered(basename(path), previous->window), false };
	if (files->saves_default && !strcmp(path, SAVED))
		return (struct output_place){ path, xstrdup(SAVED_PREVIOUS), false };
	return (struct output_place){ .path = path };
}

static void note_written(struct output_history *history, const struct output_place *place, uint64_t window)
{
	struct stat status;

	VEC_EACH(file, &history->files) {
		if (place->previous_name && !strcmp(file->path, place->path)) {
			free(file->path);
			file->path = numbered(place->path, file->window);
		}
	}
	if (!output_is_stream(place->path) && !lstat(place->path, &status))
		VEC_PUSH(&history->files,
			 (struct written_file){ xstrdup(place->path), window, status.st_dev, status.st_ino });
}

/* Each output counts the windows that it really has, so one on a full disk keeps its last ones. */
static void drop_oldest_window(struct output_history *history, uint64_t keep)
{
	struct written_file *oldest = history->files.items;

	if (history->files.len <= MAX(keep, 1))
		return;
	if (keep && is_unchanged(oldest) && unlink(oldest->path))
		message_nonfatal(error_errno(errno, "cannot remove %s", oldest->path));
	free(oldest->path);
	memmove(oldest, oldest + 1, --history->files.len * sizeof(*oldest));
}

/* cargo starts its runner once for each test binary, and the last ones often have no tests. */
static bool would_replace_useful_profile(const struct record_files *files, const struct profile *profile)
{
	return files->saves_default && getenv("CARGO_MANIFEST_DIR") && profile->unit == UNIT_SAMPLES &&
	       profile_total_weight(profile) < MIN_CARGO_SAMPLES && !access(SAVED, F_OK);
}

bool record_files_write(struct record_files *files, const struct profile *profile, const struct view *view)
{
	size_t count = files->outputs.requests.len;
	AUTO_FREE struct output_place *places = xcalloc(count, sizeof(*places));
	struct output_job job = { .profile = profile, .view = view, .places = places };
	bool all_written = count > 0, can_be_read_back = false;

	if (would_replace_useful_profile(files, profile)) {
		message_note("this run is too short to profile, so " SAVED " still holds the previous one");
		return true;
	}
	files->windows++;
	for (size_t i = 0; i < count; i++)
		places[i] = place_window(files, i, profile->start_unix_ns);
	files->last_second = profile->start_unix_ns / NS_PER_SECOND;
	if (files->saves_default)
		job.next_command = "ebprof report -o flame.html " SAVED "   (or: ebprof view)";
	files->has_failed |= outputs_write(&files->outputs, &job) != STATUS_OK;
	job.places = NULL;
	files->has_shown_summary =
		files->aside.requests.len && outputs_write(&files->aside, &job) == STATUS_OK;
	free(TAKE(files->last_path));
	for (size_t i = 0; i < count; i++) {
		struct output_history *history = &files->histories.items[i];
		const struct format *format = files->outputs.requests.items[i].format;

		if (places[i].is_written) {
			files->has_shown_summary |=
				format == format_named("summary") && outputs_is_terminal(places[i].path);
			if (!files->last_path && !output_is_stream(places[i].path))
				files->last_path = xstrdup(places[i].path);
			note_written(history, &places[i], files->windows);
			drop_oldest_window(history, files->keep);
			can_be_read_back |= format->is_readable;
		} else {
			history->is_abandoned = has_hung_up(history->descriptor);
			all_written = false;
		}
		free(places[i].path);
		free(places[i].previous_name);
	}
	return all_written || can_be_read_back;
}

void record_files_free(struct record_files *files)
{
	VEC_EACH(history, &files->histories) {
		VEC_EACH(file, &history->files)
			free(file->path);
		VEC_FREE(&history->files);
	}
	VEC_FREE(&files->histories);
	VEC_FREE(&files->aside.requests);
	free(TAKE(files->last_path));
}
