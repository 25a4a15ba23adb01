#include "tasks/mapped_object.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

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

/* An inode number alone could be that of a library on another mount. */
static bool is_executable_of(uint32_t tid, const struct mapped_file *file)
{
	AUTO_FREE char *link = xasprintf("/proc/%u/exe", tid);
	char path[PATH_MAX] = { 0 };
	size_t len = mapped_path_len(file->path);

	return readlink(link, path, sizeof(path) - 1) > 0 && mapped_path_len(path) == len &&
	       !memcmp(path, file->path, len);
}

/* `path` as a process in a chroot would spell it, or NULL. */
static const char *path_in_chroot(uint32_t tid, const char *path)
{
	AUTO_FREE char *link = xasprintf("/proc/%u/root", tid);
	char root[PATH_MAX];
	ssize_t len = readlink(link, root, sizeof(root));

	return len > 1 && !strncmp(path, root, len) && path[len] == '/' ? path + len : NULL;
}

static void name_range(char *name, size_t size, uint64_t start, uint64_t end)
{
	snprintf(name, size, "map_files/%" PRIx64 "-%" PRIx64, start, end);
}

int mapped_file_open(struct processes *processes, struct process *process, const struct mapped_file *file,
		     struct stat *status)
{
	uint32_t tid = process->sampled_tid ?: process->pid;
	char range[64];

	name_range(range, sizeof(range), file->start, file->end);

	int fd = open_link(process->pid, range, file, status);

	if (fd < 0 && tid != process->pid)
		fd = open_link(tid, range, file, status);
	/* Following map_files takes a capability that this link does not. */
	if (fd < 0 && is_executable_of(tid, file))
		fd = open_link(tid, "exe", file, status);
	if (fd >= 0 || file->path[0] != '/')
		return fd;

	const struct task_root *root = processes_root(processes, process);

	if (root)
		fd = verified(root_path_open(root->fd, file->path), file, true, status);
	/* For a process in a chroot, /proc spells paths from the top of its mount namespace, which may be
	 * ours. */
	const char *inner_path = fd < 0 && root && !file->mapped_ns ? path_in_chroot(tid, file->path) : NULL;

	if (inner_path)
		fd = verified(root_path_open(root->fd, inner_path), file, true, status);
	if (fd < 0 && (!root || !file->mapped_ns))
		fd = verified(root_path_open_host(file->path), file, true, status);
	return fd;
}

struct probe_job {
	size_t count;
	struct mapping_probe probes[];
};

static bool range_exists(uint32_t tid, const struct mapping_probe *probe)
{
	char range[64];
	char path[128];
	struct stat status;

	name_range(range, sizeof(range), probe->start, probe->end);
	snprintf(path, sizeof(path), "/proc/%u/%s", tid, range);
	return !lstat(path, &status) || (errno != ENOENT && errno != ESRCH);
}

static void run_probe_job(void *context)
{
	struct probe_job *job = context;

	for (struct mapping_probe *probe = job->probes; probe < job->probes + job->count; probe++)
		probe->is_gone = !range_exists(probe->pid, probe) &&
				 (probe->tid == probe->pid || !range_exists(probe->tid, probe));
}

void mapping_probes_check(struct mapping_probe *const *probes, size_t count)
{
	struct probe_job *job = xmalloc(sizeof(*job) + count * sizeof(*job->probes));

	job->count = count;
	for (size_t i = 0; i < count; i++)
		job->probes[i] = *probes[i];
	/* The kernel takes each process's memory lock for this. */
	if (!deadline_run(run_probe_job, free, job, deadline_file_timeout_ns()))
		return;
	for (size_t i = 0; i < count; i++)
		probes[i]->is_gone = job->probes[i].is_gone;
	free(job);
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
