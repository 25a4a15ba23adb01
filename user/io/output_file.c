/*
 * ebprof runs as root and may write into folders that other users control. So the path is resolved one name
 * at a time, links that other users own are not followed, and an existing regular file is replaced, never
 * opened.
 */
#include "io/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/sudo.h"

#define MAX_LINKS 40
#define UNTRUSTED_PATH \
	EKEYREJECTED /* marks a link or FIFO that root must not trust; no file call returns this errno */

static bool is_trusted(const struct stat *status)
{
	struct invoking_user user;

	return geteuid() != 0 || status->st_uid == 0 ||
	       (sudo_invoking_user(&user) && status->st_uid == user.uid);
}

static bool is_in_procfs(int folder)
{
	struct statfs filesystem;

	return !fstatfs(folder, &filesystem) && filesystem.f_type == PROC_SUPER_MAGIC;
}

/* Replaces `*folder` by its entry `name`, which must be a folder or a link that may be followed to one. */
static int enter(int *folder, const char *name)
{
	AUTO_CLOSE int entry = openat(*folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat link, target;

	if (entry < 0 || fstat(entry, &link))
		return errno;
	if (S_ISLNK(link.st_mode)) {
		close_indirect(&entry);
		entry = openat(*folder, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
		if (entry < 0 || fstat(entry, &target))
			return errno;
		/*
		 * A link to a folder that the link's owner also owns is safe: that user can write there
		 * anyway.
		 */
		if (!is_trusted(&link) && link.st_uid != target.st_uid && !is_in_procfs(*folder))
			return UNTRUSTED_PATH;
	} else if (!S_ISDIR(link.st_mode)) {
		return ENOTDIR;
	}
	close_indirect(folder);
	*folder = take_fd(&entry);
	return 0;
}

/* Moves `*folder` to where the last name of `path` lies, and sets `*name` to that. */
static int walk(int *folder, const char *path, char **name)
{
	AUTO_FREE char *copy = xstrdup(path);
	char *rest = copy;
	int code = *path == '/' ? enter(folder, "/") : 0;

	while (!code && strchr(rest, '/')) {
		const char *step = strsep(&rest, "/");

		code = *step ? enter(folder, step) : 0;
	}
	free(*name);
	*name = xstrdup(*rest ? rest : ".");
	return code;
}

static int open_stream(struct output_file *file, int folder, const char *name, bool is_trial)
{
	bool is_descriptor = is_in_procfs(folder);
	struct stat status, own;

	if (fstatat(folder, name, &status, is_descriptor ? 0 : AT_SYMLINK_NOFOLLOW))
		return errno;
	if (S_ISDIR(status.st_mode))
		return EISDIR;
	if (!is_descriptor && !is_trusted(&status))
		return UNTRUSTED_PATH;

	/*
	 * If it were opened again, a redirected /dev/stdout would not share its file position with the shell.
	 */
	int number = is_descriptor && *name >= '0' && *name <= '9' ? (int)strtol(name, NULL, 10) : -1;

	if (number >= 0 && !fstat(number, &own) && own.st_dev == status.st_dev &&
	    own.st_ino == status.st_ino) {
		file->inherited_fd = number;
		file->fd = fcntl(number, F_DUPFD_CLOEXEC, 0);
		return file->fd < 0 ? errno : 0;
	}
	if (S_ISREG(status.st_mode) || S_ISBLK(status.st_mode) || S_ISSOCK(status.st_mode))
		return EOPNOTSUPP;
	if (is_trial)
		return faccessat(folder, name, W_OK, AT_EACCESS) ? errno : 0;
	file->fd = openat(folder, name, O_WRONLY | O_NOCTTY | O_CLOEXEC | (is_descriptor ? 0 : O_NOFOLLOW));
	if (file->fd < 0 || fstat(file->fd, &own))
		return errno;
	return own.st_dev == status.st_dev && own.st_ino == status.st_ino ? 0 : UNTRUSTED_PATH;
}

/* Follows the file's name while it is a link. If it ends at a stream, sets `*found` and opens that. */
static int find_stream(struct output_file *file, bool is_trial, bool *found)
{
	AUTO_CLOSE int folder = fcntl(file->folder, F_DUPFD_CLOEXEC, 0);
	AUTO_FREE char *name = xstrdup(file->name);

	for (int links = 0; links < MAX_LINKS; links++) {
		char target[PATH_MAX] = "";
		struct stat status;

		if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW))
			return errno == ENOENT || links ? 0 : errno;
		if (S_ISREG(status.st_mode))
			return 0;
		if (!S_ISLNK(status.st_mode) || is_in_procfs(folder)) {
			*found = true;
			return open_stream(file, folder, name, is_trial);
		}
		if (!is_trusted(&status) || readlinkat(folder, name, target, sizeof(target) - 1) < 0 ||
		    walk(&folder, target, &name))
			return 0;
	}
	return 0;
}

static char *new_temporary_name(void)
{
	return xasprintf(".ebprof-%d-%llx.tmp", gettid(), (unsigned long long)monotonic_ns());
}

/* In a sticky folder, only root and the two owners may replace a file. */
static bool may_replace(int folder, const struct stat *old)
{
	struct stat status;

	return geteuid() == 0 || old->st_uid == geteuid() || fstat(folder, &status) ||
	       !(status.st_mode & S_ISVTX) || status.st_uid == geteuid();
}

static int open_replacement(struct output_file *file)
{
	struct invoking_user user;
	struct stat old;
	bool replaces = !fstatat(file->folder, file->name, &old, AT_SYMLINK_NOFOLLOW);
	mode_t mode = replaces && S_ISREG(old.st_mode) ? (old.st_mode & 0666) | 0600 : 0666;

	if (replaces && !may_replace(file->folder, &old))
		return EPERM;
	/* A file without a name can be given one only through /proc. */
	if (!access("/proc/self/fd", F_OK))
		file->fd = openat(file->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
	if (file->fd < 0) {
		AUTO_FREE char *name = new_temporary_name();

		file->fd = openat(file->folder, name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
		if (file->fd < 0)
			return errno;
		file->temporary_name = TAKE(name);
	}
	/*
	 * Some file systems have no owners, so a failed chown is ignored unless it means that the user's
	 * quota is full.
	 */
	if (sudo_invoking_user(&user) && fchown(file->fd, user.uid, user.gid) && errno == EDQUOT)
		return errno;
	return 0;
}

/* Finds the folder and the name. If the path leads to a stream, sets `*is_stream` and opens that. */
static int resolve_path(struct output_file *file, const char *path, bool is_trial, bool *is_stream)
{
	if (!*path)
		return ENOENT;
	file->folder = open(*path == '/' ? "/" : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);

	int code = file->folder < 0 ? errno : walk(&file->folder, path, &file->name);

	return code ?: find_stream(file, is_trial, is_stream);
}

static int open_path(struct output_file *file, const char *path, bool is_trial)
{
	bool is_stream = false;
	int code = resolve_path(file, path, is_trial, &is_stream);

	if (is_stream)
		close_indirect(&file->folder);
	return code || is_stream ? code : open_replacement(file);
}

static struct output_file *new_file(void)
{
	struct output_file *file = NEW(struct output_file);

	file->fd = file->folder = file->inherited_fd = -1;
	return file;
}

bool output_is_stream(const char *path)
{
	struct output_file *file = new_file();
	bool is_stream = !strcmp(path, "-");

	if (!is_stream && resolve_path(file, path, true, &is_stream) == EISDIR)
		is_stream = false;
	output_file_free(file);
	return is_stream;
}

int output_descriptor(const char *path)
{
	if (!strcmp(path, "-"))
		return STDOUT_FILENO;

	struct output_file *file = new_file();
	bool is_stream = false;
	int fd = resolve_path(file, path, true, &is_stream) ? -1 : file->inherited_fd;

	output_file_free(file);
	return fd;
}

struct error *output_file_open(const char *path, bool is_trial, struct output_file **opened)
{
	struct output_file *file = new_file();
	bool is_standard = !strcmp(path, "-");
	int code;

	file->label = xstrdup(is_standard ? "standard output" : path);
	if (is_standard) {
		file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
		code = file->fd < 0 ? errno : 0;
	} else {
		code = open_path(file, path, is_trial);
	}
	if (code) {
		struct error *error = output_file_error(file, code);

		output_file_free(file);
		return error;
	}
	*opened = file;
	return NULL;
}

static int write_all(int fd, const char *bytes, size_t size)
{
	while (size) {
		ssize_t written = write(fd, bytes, size);

		if (written >= 0) {
			bytes += written;
			size -= written;
		} else if (errno == EAGAIN) {
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		} else if (errno != EINTR) {
			return errno;
		}
	}
	return 0;
}

int output_file_write(struct output_file *file, const void *bytes, size_t size)
{
	sigset_t fatal, before;

	sigemptyset(&fatal);
	sigaddset(&fatal, SIGPIPE);
	sigaddset(&fatal, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &fatal, &before);

	int code = write_all(file->fd, bytes, size);

	if (code == EPIPE || code == EFBIG)
		sigtimedwait(&fatal, NULL, &(struct timespec){ 0 });
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return code;
}

static int link_as(const struct output_file *file, const char *name)
{
	AUTO_FREE char *self = xasprintf("/proc/self/fd/%d", file->fd);

	return linkat(AT_FDCWD, self, file->folder, name, AT_SYMLINK_FOLLOW) ? errno : 0;
}

/* Some file systems cannot sync, and say so with EINVAL. */
static int sync_to_disk(int fd)
{
	return fsync(fd) && errno != EINVAL ? errno : 0;
}

/* A folder that may be written but not read cannot be opened. Most file systems sync a new name with its
 * file. */
static int sync_folder(const struct output_file *file)
{
	AUTO_CLOSE int folder = openat(file->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return sync_to_disk(folder >= 0 ? folder : file->fd);
}

static int rename_in_folder(const struct output_file *file, const char *from, const char *to)
{
	return renameat(file->folder, from, file->folder, to) ? errno : 0;
}

/* Moves the file from its temporary name to its own. */
static int replace(struct output_file *file)
{
	/* Setting the previous file aside deletes an older one, so the new file's name must be on the disk
	 * first. */
	if (file->previous_name) {
		int code = sync_folder(file) ?: rename_in_folder(file, file->name, file->previous_name);

		if (code && code != ENOENT)
			return code;
	}

	int code = rename_in_folder(file, file->temporary_name, file->name);

	if (!code)
		free(TAKE(file->temporary_name));
	return code;
}

static int give_name(struct output_file *file)
{
	if (file->temporary_name)
		return replace(file);

	AUTO_FREE char *name = new_temporary_name();
	int code = link_as(file, file->name);

	if (code != EEXIST)
		return code;
	code = link_as(file, name);
	if (code)
		return code;
	file->temporary_name = TAKE(name);
	return replace(file);
}

int output_file_publish(struct output_file *file)
{
	if (file->folder < 0)
		return 0;
	/* A network file system or a thin volume may report a full disk only at the sync. */
	return sync_to_disk(file->fd) ?: give_name(file) ?: sync_folder(file);
}

struct error *output_file_error(const struct output_file *file, int code)
{
	if (code == UNTRUSTED_PATH)
		return error_hint(
			error_new("cannot write %s: it leads through a link or FIFO of another user",
				  file->label),
			"as root, ebprof does not write through other users' links or FIFOs; give the real path");

	struct error *error = error_errno(code, "cannot write %s", file->label);

	switch (code) {
	case ENOENT:
		return error_hint(error, "create its folder first, or choose another path");
	case ENOSPC:
	case EDQUOT:
		return error_hint(error, "free some space, or write to another disk");
	case EFBIG:
		return error_hint(error, "raise the limit with ulimit -f, or write to another disk");
	case EACCES:
	case EPERM:
	case EROFS:
		return error_hint(error, "choose a folder that you may write to");
	case EISDIR:
		return error_hint(error, "name a file in it");
	default:
		return error;
	}
}

void output_file_free(struct output_file *file)
{
	if (!file)
		return;
	if (file->temporary_name)
		unlinkat(file->folder, file->temporary_name, 0);
	close_indirect(&file->fd);
	close_indirect(&file->folder);
	free(file->label);
	free(file->name);
	free(file->temporary_name);
	free(file->previous_name);
	free(file);
}
