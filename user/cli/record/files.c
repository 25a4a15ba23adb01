#include "cli/record/files.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/messages.h"
#include "io/output_file.h"

#define SAVED "ebprof.json.gz"
#define SAVED_PREVIOUS "ebprof.old.json.gz"
#define SAVED_SERIES "ebprof-%t.json.gz"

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
	return outputs_check(&files->outputs);
}

static bool is_unchanged(const struct written_file *file)
{
	struct stat status;

	return !lstat(file->path, &status) && status.st_dev == file->device && status.st_ino == file->inode;
}

/* A name without a placeholder holds the latest window. The previous window gets a numbered name. */
static void rename_previous_window(struct record_files *files, const char *path)
{
	VEC_EACH(file, &files->written) {
		if (strcmp(file->path, path) != 0 || !is_unchanged(file))
			continue;

		char *aside = numbered(path, file->window);

		if (rename(path, aside))
			message_nonfatal(
				error_errno(errno, "cannot rename the previous window to %s", aside));
		free(file->path);
		file->path = aside;
	}
}

static void note_written(struct record_files *files, char *path)
{
	struct stat status;

	if (output_is_stream(path) || lstat(path, &status))
		free(path);
	else
		VEC_PUSH(&files->written,
			 (struct written_file){ path, files->windows, status.st_dev, status.st_ino });
}

static void drop_old_windows(struct record_files *files)
{
	size_t kept = 0;

	VEC_EACH(file, &files->written) {
		if (file->window + MAX(files->keep, 1) > files->windows) {
			files->written.items[kept++] = *file;
			continue;
		}
		if (files->keep && is_unchanged(file) && unlink(file->path))
			message_nonfatal(error_errno(errno, "cannot remove %s", file->path));
		free(file->path);
	}
	files->written.len = kept;
}

int record_files_write(struct record_files *files, const struct profile *profile, const struct view *view)
{
	size_t count = files->outputs.requests.len;
	AUTO_FREE char **paths = xcalloc(count, sizeof(*paths));
	AUTO_FREE bool *written = xcalloc(count, sizeof(*written));
	struct output_job job = { .profile = profile, .view = view, .paths = paths, .written = written };
	bool any_written = false;

	files->windows++;
	for (size_t i = 0; i < count; i++) {
		paths[i] = window_path(files, files->outputs.requests.items[i].path, files->windows,
				       profile->start_unix_ns);
		rename_previous_window(files, paths[i]);
	}
	files->last_second = profile->start_unix_ns / NS_PER_SECOND;
	if (files->saves_default) {
		job.next_command = "ebprof report -o flame.html " SAVED "   (or: ebprof view)";
		if (files->windows == 1 && rename(SAVED, SAVED_PREVIOUS) && errno != ENOENT)
			message_nonfatal(
				error_errno(errno, "cannot rename the previous profile to " SAVED_PREVIOUS));
	}

	int status = count ? outputs_write(&files->outputs, &job) : STATUS_OK;

	for (size_t i = 0; i < count; i++) {
		any_written |= written[i];
		if (written[i])
			note_written(files, paths[i]);
		else
			free(paths[i]);
	}
	/* If nothing could be written, as on a full disk, the old windows must stay. */
	if (any_written)
		drop_old_windows(files);
	return status;
}

void record_files_free(struct record_files *files)
{
	VEC_EACH(file, &files->written)
		free(file->path);
	VEC_FREE(&files->written);
}
