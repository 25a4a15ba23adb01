#include "base/root_path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/deadline.h"

#define MAX_TRIES 8
#define MAX_LINKS 40 /* as in the kernel */
#define MAX_DEPTH 128

struct open_job {
	int root_fd; /* the job's own; -1 for the host's view */
	char *path;
	bool is_folder;
	int result;
};

struct walk {
	int fds[1 + MAX_DEPTH]; /* the root, which is borrowed, and each name below it */
	size_t depth;
	unsigned int links;
	char *path;
	char *rest; /* of the path; NULL once the last name has been taken */
};

static void go_up_to(struct walk *walk, size_t depth)
{
	while (walk->depth > depth)
		close(walk->fds[walk->depth--]);
}

static int follow_link(struct walk *walk, const char *target)
{
	struct statfs system;

	if (++walk->links > MAX_LINKS ||
	    (!fstatfs(walk->fds[walk->depth], &system) && system.f_type == PROC_SUPER_MAGIC))
		return ELOOP;

	char *path = walk->rest ? xasprintf("%s/%s", target, walk->rest) : xstrdup(target);

	free(walk->path);
	walk->path = walk->rest = path;
	if (*target == '/')
		go_up_to(walk, 0);
	return 0;
}

/* Returns 0 or an errno. */
static int take_name(struct walk *walk, const char *name)
{
	int folder = walk->fds[walk->depth];
	char target[PATH_MAX];

	if (!strcmp(name, "..") && walk->depth)
		go_up_to(walk, walk->depth - 1);
	if (!*name || !strcmp(name, ".") || !strcmp(name, ".."))
		return 0;

	ssize_t len = readlinkat(folder, name, target, sizeof(target) - 1);

	if (len >= 0) {
		target[len] = '\0';
		return follow_link(walk, target);
	}
	if (errno != EINVAL)
		return errno;
	if (walk->depth == MAX_DEPTH)
		return ENAMETOOLONG;

	int fd = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC | (walk->rest ? O_DIRECTORY : 0));

	if (fd < 0)
		return errno;
	walk->fds[++walk->depth] = fd;
	return 0;
}

int root_path_walk(int root_fd, const char *path)
{
	if (!*path || strlen(path) >= PATH_MAX)
		return *path ? -ENAMETOOLONG : -ENOENT;

	struct walk walk = { .fds = { root_fd }, .path = xstrdup(path) };
	int failure = 0;

	for (walk.rest = walk.path; walk.rest && !failure;)
		failure = take_name(&walk, strsep(&walk.rest, "/"));

	int fd = failure ? -1 : fcntl(walk.fds[walk.depth], F_DUPFD_CLOEXEC, 0);
	int result = fd < 0 ? -(failure ?: errno) : fd;

	go_up_to(&walk, 0);
	free(walk.path);
	return result;
}

/* An O_PATH descriptor names a file without opening it, so no device driver's open() runs. */
int root_path_locate(int root_fd, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int fd = -1;

	if (root_fd < 0)
		fd = open(path, O_PATH | O_CLOEXEC);
	/* EAGAIN: a rename or a mount anywhere on the host raced with a "..". */
	for (int tries = 0; root_fd >= 0 && tries < MAX_TRIES; tries++) {
		fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
		if (fd >= 0 || errno != EAGAIN)
			break;
	}
	/* Some seccomp profiles give EPERM for a call that they do not know. */
	if (root_fd >= 0 && fd < 0 && (errno == ENOSYS || errno == EPERM))
		return root_path_walk(root_fd, path);
	return fd < 0 ? -errno : fd;
}

/*
 * The files of these file systems look like regular files, but a read may block or consume data, as with
 * /proc/kmsg.
 */
static bool is_kernel_interface(int fd)
{
	struct statfs system;

	if (fstatfs(fd, &system))
		return false;
	return system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
	       system.f_type == DEBUGFS_MAGIC || system.f_type == TRACEFS_MAGIC;
}

int root_path_open_located(int place)
{
	struct stat status;
	char link[48];

	if (fstat(place, &status))
		return -errno;
	if (!S_ISREG(status.st_mode) || is_kernel_interface(place))
		return -EINVAL;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", place);
	/* O_NONBLOCK: do not wait for the holder of a lease. */
	int fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return fd < 0 ? -errno : fd;
}

static int open_checked(const struct open_job *job)
{
	AUTO_CLOSE int place = root_path_locate(job->root_fd, job->path);
	struct stat status;

	if (place < 0)
		return place;
	if (!job->is_folder)
		return root_path_open_located(place);
	if (fstat(place, &status))
		return -errno;
	return S_ISDIR(status.st_mode) ? take_fd(&place) : -EINVAL;
}

static void run_open(void *argument)
{
	struct open_job *job = argument;

	job->result = open_checked(job);
	close_indirect(&job->root_fd);
}

static void discard_open(void *argument)
{
	struct open_job *job = argument;

	close_indirect(&job->result);
	free(job->path);
	free(job);
}

static int open_in_time(int own_root_fd, const char *path, bool is_folder)
{
	struct open_job *job = NEW(struct open_job);

	*job = (struct open_job){ .root_fd = own_root_fd, .path = xstrdup(path), .is_folder = is_folder };
	if (!deadline_run(run_open, discard_open, job, deadline_file_timeout_ns()))
		return -ETIMEDOUT;
	int result = take_fd(&job->result);

	discard_open(job);
	return result;
}

static int open_below(int root_fd, const char *path, bool is_folder)
{
	int own_root_fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);

	return own_root_fd < 0 ? -errno : open_in_time(own_root_fd, path, is_folder);
}

int root_path_open(int root_fd, const char *path)
{
	return open_below(root_fd, path, false);
}

int root_path_open_folder(int root_fd, const char *path)
{
	return open_below(root_fd, path, true);
}

int root_path_open_host(const char *path)
{
	return open_in_time(-1, path, false);
}
