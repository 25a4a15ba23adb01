#include "tasks/mapped_object.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/deadline.h"
#include "object/file_proxy.h"
#include "tasks/proc_maps.h"

struct search {
	struct processes *processes;
	const struct host *host;
	struct process *process;
	uint32_t tid;
	const struct mapped_file *file;
	struct opened_file *opened;
	enum file_problem problem;
};

/*
 * These functions return true once the search is over, with a file or with a fault that any way would meet.
 */

static bool fail(struct search *search, enum file_problem problem)
{
	search->problem = MAX(search->problem, problem);
	return problem == FILE_STALLED || problem == FILE_NO_DESCRIPTORS;
}

/* overlayfs may put its layer's number in an inode's high bits. */
static bool is_same_inode(const struct mapped_file *file, const struct file_status *status)
{
	return (uint32_t)status->inode == (uint32_t)file->inode &&
	       (!status->generation || !file->inode_generation ||
		status->generation == file->inode_generation);
}

/* A short-lived process has usually run as the same user as its parent. */
static int open_by_proxy(struct search *search, int root_fd, const char *path)
{
	const struct host *host = search->host;
	struct task_status user;

	if ((!host->task_status(host, search->tid, &user) &&
	     !host->task_status(host, search->process->parent_pid, &user)) ||
	    !user.owner || user.owner == geteuid())
		return -EACCES;

	int fd = file_proxy_open(root_fd, path, user.owner, user.group, &search->opened->status);

	if (fd == -EPERM)
		fail(search, FILE_ONLY_FOR_USER);
	return fd;
}

/* `fd` is the host's answer for `path` below `root_fd`. */
static bool take(struct search *search, int fd, int root_fd, const char *path)
{
	struct opened_file *opened = search->opened;
	int failure = fd < 0 ? -fd : file_status_read(fd, &opened->status);

	if (fd == -EACCES) {
		fd = open_by_proxy(search, root_fd, path);
		failure = fd < 0 ? -fd : 0;
	}
	if (!failure && is_same_inode(search->file, &opened->status)) {
		opened->fd = fd;
		return true;
	}
	deadline_close(&fd);
	if (failure)
		return fail(search, file_problem_of(failure));
	/* A link to another file only means that the mapping has gone. */
	return !opened->is_by_link && fail(search, FILE_REPLACED);
}

static bool try_link(struct search *search, uint32_t tid, const char *name)
{
	AUTO_FREE char *path = xasprintf("/proc/%u/%s", tid, name);
	int fd = search->host->open_task_link(search->host, tid, name);

	search->opened->is_by_link = true;
	return fd == -EPERM ? fail(search, FILE_NO_CAPABILITY) : take(search, fd, -1, path);
}

static bool try_range(struct search *search, uint64_t start, uint64_t end)
{
	AUTO_FREE char *name = xasprintf("map_files/%" PRIx64 "-%" PRIx64, start, end);

	search->opened->start = start;
	search->opened->end = end;
	return try_link(search, search->process->pid, name) ||
	       (search->tid != search->process->pid && try_link(search, search->tid, name));
}

static bool try_path(struct search *search, int root_fd, const char *path)
{
	search->opened->is_by_link = false;
	return take(search, search->host->open_path(search->host, root_fd, path), root_fd, path);
}

static bool has_path(const struct mapped_file *file, const char *path)
{
	size_t len = mapped_path_len(file->path);

	return mapped_path_len(path) == len && !memcmp(path, file->path, len);
}

/* An inode number alone could be that of a library on another mount. */
static bool is_executable_of(const struct host *host, uint32_t tid, const struct mapped_file *file)
{
	AUTO_FREE char *path = host->read_task_link(host, tid, "exe");

	return path && has_path(file, path);
}

/* `path` as a process in a chroot would spell it, or NULL. */
static const char *path_in_chroot(const struct host *host, uint32_t tid, const char *path)
{
	AUTO_FREE char *root = host->read_task_link(host, tid, "root");
	size_t len = root ? strlen(root) : 0;

	return len > 1 && !strncmp(path, root, len) && path[len] == '/' ? path + len : NULL;
}

static bool try_paths(struct search *search)
{
	const struct mapped_file *file = search->file;
	const struct task_root *root = processes_root(search->processes, search->process);

	if (root && try_path(search, root->fd, file->path))
		return true;
	/* For a process in a chroot, /proc spells paths from the top of its mount namespace, which may be
	 * ours. */
	const char *inner_path =
		root && !file->mapped_ns ? path_in_chroot(search->host, search->tid, file->path) : NULL;

	return (inner_path && try_path(search, root->fd, inner_path)) ||
	       ((!root || !file->mapped_ns) && try_path(search, -1, file->path));
}

/* A range loses its link when a part of it is protected, or is copied to anonymous memory. */
static bool try_other_range(struct search *search)
{
	CLEANUP(buffer_free) struct buffer maps = { 0 };
	struct mapping_report other = { 0 };
	maps_lines lines = { 0 };

	if (search->problem != FILE_DELETED || search->process->is_replaced ||
	    !search->host->read_task_file(search->host, search->tid, "maps", &maps))
		return false;
	proc_maps_parse(maps.data, &lines);
	VEC_EACH(line, &lines)
		if (line->report.inode == search->file->inode && has_path(search->file, line->report.path))
			other = line->report;
	VEC_FREE(&lines);
	return other.end && try_range(search, other.start, other.end);
}

enum file_problem mapped_file_open(struct processes *processes, struct process *process,
				   const struct mapped_file *file, struct opened_file *opened)
{
	uint32_t tid = process->sampled_tid ?: process->pid;
	struct search search = { processes, processes->host, process, tid, file, opened, FILE_DELETED };

	opened->fd = -1;
	/* Following map_files takes a capability that the link to the program does not. */
	if (!try_range(&search, file->start, file->end) && !try_other_range(&search) &&
	    !(is_executable_of(search.host, tid, file) && try_link(&search, tid, "exe")) &&
	    file->path[0] == '/')
		try_paths(&search);
	return opened->fd < 0 ? search.problem : FILE_OK;
}

/* /proc alone cannot tell: the pid may be another process's by now, and the range another mapping's. */
static bool is_still_mapped(struct processes *processes, const struct process *process,
			    const struct mapped_file *file, const struct opened_file *opened)
{
	const struct host *host = processes->host;
	/*
	 * Another range of a library may be the first of its next dlopen, which no event has announced yet.
	 */
	struct mapping_probe probe = { process->pid, process->sampled_tid ?: process->pid,
				       file->is_program ? opened->start : file->start,
				       file->is_program ? opened->end : file->end, true };

	host->probe_mappings(host, &(struct mapping_probe *){ &probe }, 1);

	uint64_t probed_ns = host_now_ns(host);

	if (!processes_confirm(processes, process) || probe.is_gone ||
	    processes_ran_until_ns(processes, process) < probed_ns)
		return false;

	const struct mapping *mapping = address_space_find(&process->space, file->start, probed_ns);

	return file->is_program || (mapping && mapping->file == file);
}

/* The latest Unix time at which the mapping is known to have had the bytes that were sampled. */
static uint64_t last_use_unix_ns(const struct processes *processes, const struct process *process,
				 const struct mapped_file *file)
{
	uint64_t used_ns = MAX(file->mapped_ns, file->sampled_ns) ?: host_now_ns(processes->host);

	/* The kernel lets nobody write to a program while it runs. */
	if (file->is_program)
		used_ns = MAX(used_ns, processes_ran_until_ns(processes, process));
	return host_unix_ns(processes->host, used_ns);
}

/*
 * While a file is mapped, no other file gets its inode number. So a file with that number whose last change
 * came before a moment at which the mapping was in use has the bytes that ran then.
 */
bool mapped_file_is_proven(struct processes *processes, const struct process *process,
			   const struct mapped_file *file, const struct opened_file *opened)
{
	const struct file_status *status = &opened->status;
	/* Deleting a file sets its ctime too. */
	uint64_t stamp_ns =
		status->is_deleted ? MIN(status->modified_ns, status->changed_ns) : status->changed_ns;

	if (status->is_in_image ||
	    file_stamp_latest_ns(stamp_ns) <= last_use_unix_ns(processes, process, file))
		return true;
	/* The stamps of a server or an image whose clock is ahead say nothing either way. */
	if (file_stamp_is_foreign(stamp_ns, processes->host->clock_ns(processes->host, CLOCK_REALTIME)))
		return opened->is_by_link || !file->mapped_ns;

	/* This also brings the time of the program's exit. */
	bool is_mapped = is_still_mapped(processes, process, file, opened);

	return (is_mapped ? stamp_ns : file_stamp_latest_ns(stamp_ns)) <=
	       last_use_unix_ns(processes, process, file);
}

struct object *vdso_open(void)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	struct object *object = NULL;

	if (header)
		error_free(object_open_image(
			header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize, &object));
	return object;
}
