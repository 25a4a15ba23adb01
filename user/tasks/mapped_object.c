#include "tasks/mapped_object.h"

#include <elf.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/auxv.h>

#include "base/deadline.h"
#include "base/root_path.h"

/* Returns `fd` if it is the mapped file; else closes it and returns -1. */
static int verified(int fd, const struct mapped_file *file, bool by_path, struct stat *status)
{
	if (fd < 0)
		return -1;

	uint64_t mapped_unix_ns = clock_ns(CLOCK_REALTIME) - (monotonic_ns() - file->mapped_ns);

	/*
	 * overlayfs may put its layer's number in an inode's high bits. A path proves less than the kernel's
	 * link: an inode number is reused at once, so the file must also be unchanged since it was mapped.
	 */
	if (deadline_fstat(fd, status) || (uint32_t)status->st_ino != (uint32_t)file->inode ||
	    (by_path && file->mapped_ns && timespec_to_ns(status->st_ctim) > mapped_unix_ns))
		deadline_close(&fd);
	return fd;
}

static int open_link(uint32_t tid, const char *name, const struct mapped_file *file, struct stat *status)
{
	char path[128];

	snprintf(path, sizeof(path), "/proc/%u/%s", tid, name);
	return verified(root_path_open_host(path), file, false, status);
}

int mapped_file_open(struct processes *processes, struct process *process, const struct mapped_file *file,
		     struct stat *status)
{
	uint32_t tid = process->sampled_tid ?: process->pid;
	char range[64];

	snprintf(range, sizeof(range), "map_files/%" PRIx64 "-%" PRIx64, file->start, file->end);

	int fd = open_link(process->pid, range, file, status);

	if (fd < 0 && tid != process->pid)
		fd = open_link(tid, range, file, status);
	/* Following map_files takes a capability that this link does not. */
	if (fd < 0)
		fd = open_link(tid, "exe", file, status);
	if (fd >= 0 || file->path[0] != '/')
		return fd;

	const struct task_root *root = processes_root(processes, process);

	if (root)
		fd = verified(root_path_open(root->fd, file->path), file, true, status);
	/* For a process in a chroot, /proc spells paths from our own root. */
	return fd >= 0 ? fd : verified(root_path_open_host(file->path), file, true, status);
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
