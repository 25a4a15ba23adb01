/* Bounded reads of state files and directories, none of which leaves its root. */
#include "containers/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/deadline.h"
#include "base/root_path.h"

#define MAX_STATE_BYTES (8 << 20)
#define MAX_LISTED 20000

enum {
	PASSWD_NAME,
	PASSWD_PASSWORD,
	PASSWD_UID,
	PASSWD_GID,
	PASSWD_COMMENT,
	PASSWD_HOME,
	PASSWD_FIELDS
};

static bool read_whole(int fd, const struct stat *status, struct buffer *text)
{
	if (status->st_size > MAX_STATE_BYTES)
		return false;

	ssize_t len = deadline_pread(fd, buffer_extend(text, status->st_size), status->st_size, 0);

	buffer_truncate(text, MAX(len, 0));
	return len >= 0;
}

static bool is_unchanged(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       timespec_to_ns(a->st_ctim) == timespec_to_ns(b->st_ctim);
}

bool state_document_load(struct state_document *document, int root_fd, const char *path_format, ...)
{
	CLEANUP(buffer_free) struct buffer path = { 0 };
	CLEANUP(buffer_free) struct buffer text = { 0 };
	struct stat status;
	va_list args;

	va_start(args, path_format);
	buffer_vprintf(&path, path_format, args);
	va_end(args);

	CLEANUP(deadline_close) int fd = root_path_open(root_fd, buffer_text(&path));

	if (fd < 0 || deadline_fstat(fd, &status) != 0)
		return false;
	if (is_unchanged(&status, &document->source))
		return true;
	if (!read_whole(fd, &status, &text))
		return false;
	json_strings_free(&document->json);
	json_strings_parse(&document->json, buffer_text(&text), text.len);
	document->source = status;
	return true;
}

void state_document_free(struct state_document *document)
{
	json_strings_free(&document->json);
}

struct state_listing state_list(int root_fd, const char *path)
{
	AUTO_CLOSE int place = root_fd < 0 ? -1 : root_path_locate(root_fd, path);
	int fd = place < 0 ? -1 : openat(place, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	struct state_listing listing = { 0 };

	if (!dir) {
		close_indirect(&fd);
		return listing;
	}
	for (const struct dirent *entry; listing.names.len < MAX_LISTED && (entry = readdir(dir));) {
		if (entry->d_name[0] != '.')
			VEC_PUSH(&listing.names,
				 arena_copy(&listing.arena, entry->d_name, strlen(entry->d_name)));
	}
	closedir(dir);
	return listing;
}

void state_listing_free(struct state_listing *listing)
{
	VEC_FREE(&listing->names);
	arena_free(&listing->arena);
}

static char *home_in_passwd(char *text, uid_t uid)
{
	for (char *line; (line = strsep(&text, "\n"));) {
		const char *fields[PASSWD_FIELDS];

		for (size_t i = 0; i < PASSWD_FIELDS; i++)
			fields[i] = strsep(&line, ":");
		if (fields[PASSWD_HOME] && strtoul(fields[PASSWD_UID], NULL, 10) == uid)
			return xstrdup(fields[PASSWD_HOME]);
	}
	return NULL;
}

char *state_home_of(int root_fd, uid_t uid)
{
	CLEANUP(deadline_close) int fd = root_path_open(root_fd, "/etc/passwd");
	CLEANUP(buffer_free) struct buffer text = { 0 };
	struct stat status;

	if (fd < 0 || deadline_fstat(fd, &status) != 0 || !read_whole(fd, &status, &text))
		return NULL;
	return home_in_passwd(text.data, uid);
}
