#include "object/file_status.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>

#include "base/deadline.h"

/* Linux's headers have it from 5.17 on. */
#ifndef FUSE_SUPER_MAGIC
#define FUSE_SUPER_MAGIC 0x65735546
#endif

/*
 * The coarse clock is up to two timer ticks behind. If a hypervisor stops the CPU that advances it, another
 * CPU steps in after five more.
 */
#define STAMP_LAG_TICKS 8
/* The unit of FAT's timestamps. Other file systems without fractions count whole seconds. */
#define WHOLE_SECONDS_LAG_NS (2 * NS_PER_SECOND)

uint64_t file_stamp_latest_ns(uint64_t stamp_ns)
{
	struct timespec tick = { 0 };

	clock_getres(CLOCK_REALTIME_COARSE, &tick);
	return stamp_ns + STAMP_LAG_TICKS * timespec_to_ns(tick) +
	       (stamp_ns % NS_PER_SECOND ? 0 : WHOLE_SECONDS_LAG_NS);
}

bool file_stamp_is_foreign(uint64_t stamp_ns, uint64_t unix_ns)
{
	return stamp_ns > unix_ns + NS_PER_SECOND;
}

static uint64_t stamp_to_ns(struct statx_timestamp stamp)
{
	return (uint64_t)stamp.tv_sec * NS_PER_SECOND + stamp.tv_nsec;
}

static int read_basics(int fd, int sync, struct file_status *status)
{
	uint64_t before_ns = clock_ns(CLOCK_REALTIME);
	struct statx facts;

	if (statx(fd, "", AT_EMPTY_PATH | sync, STATX_BASIC_STATS, &facts))
		return errno;

	uint64_t changed_ns = stamp_to_ns(facts.stx_ctime);

	*status = (struct file_status){
		.device = (uint64_t)facts.stx_dev_major << 32 | facts.stx_dev_minor,
		.inode = facts.stx_ino,
		.size = facts.stx_size,
		.modified_ns = stamp_to_ns(facts.stx_mtime),
		.changed_ns = changed_ns,
		.is_regular = S_ISREG(facts.stx_mode),
		.is_deleted = !facts.stx_nlink,
		.is_settled = file_stamp_latest_ns(changed_ns) <= before_ns ||
			      file_stamp_is_foreign(changed_ns, before_ns),
	};
	return 0;
}

int file_status_read_cached(int fd, struct file_status *status)
{
	return read_basics(fd, AT_STATX_DONT_SYNC, status);
}

/* tmpfs has no ioctl for it, but its file handles begin with it. */
static uint32_t generation_in_handle(int fd)
{
	_Alignas(struct file_handle) uint8_t space[sizeof(struct file_handle) + MAX_HANDLE_SZ];
	struct file_handle *handle = (struct file_handle *)space;
	uint32_t generation = 0;
	int mount_id;

	handle->handle_bytes = MAX_HANDLE_SZ;
	if (!name_to_handle_at(fd, "", handle, &mount_id, AT_EMPTY_PATH))
		memcpy(&generation, handle->f_handle, sizeof(generation));
	return generation;
}

/* Only file systems whose answer is known to be the number that perf reports for a mapping. */
static uint32_t generation_of(int fd, uint32_t file_system)
{
	/* The request's number promises a long, and these file systems write an int. */
	uint32_t answer[2] = { 0 };

	switch (file_system) {
	case EXT4_SUPER_MAGIC:
	case XFS_SUPER_MAGIC:
	case BTRFS_SUPER_MAGIC:
	case F2FS_SUPER_MAGIC:
		return ioctl(fd, FS_IOC_GETVERSION, answer) ? 0 : answer[0];
	case TMPFS_MAGIC:
		return generation_in_handle(fd);
	default:
		return 0;
	}
}

/* Any other read-only mount may have a writable twin. On FUSE it is how an AppImage is mounted. */
static bool is_image(const struct statfs *system)
{
	uint32_t type = system->f_type;

	return type == SQUASHFS_MAGIC || type == EROFS_SUPER_MAGIC_V1 ||
	       (type == FUSE_SUPER_MAGIC && (system->f_flags & ST_RDONLY));
}

int file_status_read_now(int fd, struct file_status *status)
{
	int failure = read_basics(fd, AT_STATX_SYNC_AS_STAT, status);
	struct statfs system;

	if (!failure && status->is_regular && !fstatfs(fd, &system)) {
		status->generation = generation_of(fd, system.f_type);
		status->is_on_overlay = system.f_type == OVERLAYFS_SUPER_MAGIC;
		status->is_in_image = is_image(&system);
		status->is_settled |= status->is_in_image;
	}
	return failure;
}

struct status_job {
	int fd;
	int failure;
	struct file_status status;
};

static void run_status_job(void *context)
{
	struct status_job *job = context;

	job->failure = file_status_read_now(job->fd, &job->status);
}

int file_status_read(int fd, struct file_status *status)
{
	struct status_job *job = NEW(struct status_job);

	job->fd = fd;
	if (!deadline_run(run_status_job, free, job, deadline_file_timeout_ns()))
		return ETIMEDOUT;

	int failure = job->failure;

	*status = job->status;
	free(job);
	return failure;
}
