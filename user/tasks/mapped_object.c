#include "tasks/mapped_object.h"

#include <elf.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/auxv.h>

#include "base/deadline.h"

/* Returns `fd` if it is the mapped file; else closes it and returns -1. */
static int verified(const struct host *host, int fd, const struct mapped_file *file, bool by_path,
		    struct stat *status)
{
	if (fd < 0)
		return -1;

	uint64_t mapped_unix_ns = host_unix_ns(host, file->mapped_ns);

	/*
	 * overlayfs may put its layer's number in an inode's high bits. A path proves less than the kernel's
	 * link: an inode number is reused at once, so the file must also be unchanged since it was mapped.
	 */
	if (deadline_fstat(fd, status) || (uint32_t)status->st_ino != (uint32_t)file->inode ||
	    (by_path && file->mapped_ns && timespec_to_ns(status->st_ctim) > mapped_unix_ns))
		deadline_close(&fd);
	return fd;
}

static int open_link(const struct host *host, uint32_t tid, const char *name, const struct mapped_file *file,
		     struct stat *status)
{
	return verified(host, host->open_task_link(host, tid, name), file, false, status);
}

static int open_path(const struct host *host, int root_fd, const char *path, const struct mapped_file *file,
		     struct stat *status)
{
	return verified(host, host->open_path(host, root_fd, path), file, true, status);
}

/* An inode number alone could be that of a library on another mount. */
static bool is_executable_of(const struct host *host, uint32_t tid, const struct mapped_file *file)
{
	AUTO_FREE char *path = host->read_task_link(host, tid, "exe");
	size_t len = mapped_path_len(file->path);

	return path && mapped_path_len(path) == len && !memcmp(path, file->path, len);
}

/* `path` as a process in a chroot would spell it, or NULL. */
static const char *path_in_chroot(const struct host *host, uint32_t tid, const char *path)
{
	AUTO_FREE char *root = host->read_task_link(host, tid, "root");
	size_t len = root ? strlen(root) : 0;

	return len > 1 && !strncmp(path, root, len) && path[len] == '/' ? path + len : NULL;
}

int mapped_file_open(struct processes *processes, struct process *process, const struct mapped_file *file,
		     struct stat *status)
{
	const struct host *host = processes->host;
	uint32_t tid = process->sampled_tid ?: process->pid;
	char range[64];

	snprintf(range, sizeof(range), "map_files/%" PRIx64 "-%" PRIx64, file->start, file->end);

	int fd = open_link(host, process->pid, range, file, status);

	if (fd < 0 && tid != process->pid)
		fd = open_link(host, tid, range, file, status);
	/* Following map_files takes a capability that this link does not. */
	if (fd < 0 && is_executable_of(host, tid, file))
		fd = open_link(host, tid, "exe", file, status);
	if (fd >= 0 || file->path[0] != '/')
		return fd;

	const struct task_root *root = processes_root(processes, process);

	if (root)
		fd = open_path(host, root->fd, file->path, file, status);
	/* For a process in a chroot, /proc spells paths from the top of its mount namespace, which may be
	 * ours. */
	const char *inner_path =
		fd < 0 && root && !file->mapped_ns ? path_in_chroot(host, tid, file->path) : NULL;

	if (inner_path)
		fd = open_path(host, root->fd, inner_path, file, status);
	if (fd < 0 && (!root || !file->mapped_ns))
		fd = open_path(host, -1, file->path, file, status);
	return fd;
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
