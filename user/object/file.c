#include "object/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/deadline.h"

struct error *object_file_open(struct object_file *file, int fd)
{
	struct stat status;
	int failure = deadline_fstat(fd, &status);

	*file = (struct object_file){ .lock = PTHREAD_RWLOCK_INITIALIZER, .fd = fd };
	if (failure)
		return error_errno(failure, "cannot examine the file");
	if (!S_ISREG(status.st_mode))
		return error_new("not a regular file");
	file->size = status.st_size;
	file->modified_ns = timespec_to_ns(status.st_mtim);
	return NULL;
}

void object_file_open_image(struct object_file *file, const void *bytes, size_t size)
{
	*file = (struct object_file){
		.size = size, .image = xmemdup(bytes, size), .lock = PTHREAD_RWLOCK_INITIALIZER, .fd = -1
	};
}

void object_file_close(struct object_file *file)
{
	deadline_close(&file->fd);
	pthread_rwlock_destroy(&file->lock);
	free(file->image);
}

/* Once its process has exited, a program can be overwritten in place, and its new bytes would give wrong
 * names. */
static bool is_unchanged(const struct object_file *file)
{
	struct statx status;

	/* From the cache alone, so that it needs no deadline. */
	return !statx(file->fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MTIME | STATX_SIZE, &status) &&
	       status.stx_mtime.tv_sec * NS_PER_SECOND + status.stx_mtime.tv_nsec == file->modified_ns &&
	       status.stx_size == file->size;
}

bool object_file_read(struct object_file *file, uint64_t offset, void *bytes, size_t size)
{
	ssize_t got = -EBADF;

	if (offset > file->size || size > file->size - offset)
		return false;
	if (file->image) {
		memcpy(bytes, file->image + offset, size);
		return true;
	}
	pthread_rwlock_rdlock(&file->lock);
	if (file->fd >= 0 && !file->has_stalled)
		got = deadline_pread(file->fd, bytes, size, offset);
	if (got == -ETIMEDOUT)
		file->has_stalled = true;
	if (got > 0 && !is_unchanged(file))
		got = -ESTALE;
	pthread_rwlock_unlock(&file->lock);
	return got == (ssize_t)size;
}

bool object_file_is_readable(struct object_file *file)
{
	pthread_rwlock_rdlock(&file->lock);
	bool is_readable = file->image || (file->fd >= 0 && !file->has_stalled);

	pthread_rwlock_unlock(&file->lock);
	return is_readable;
}

static int take_descriptor(struct object_file *file)
{
	pthread_rwlock_wrlock(&file->lock);
	int fd = take_fd(&file->fd);

	pthread_rwlock_unlock(&file->lock);
	return fd;
}

void object_file_release(struct object_file *file)
{
	int fd = take_descriptor(file);

	deadline_close(&fd);
}

void object_file_adopt(struct object_file *file, struct object_file *reopened)
{
	int fd = take_descriptor(reopened);

	pthread_rwlock_wrlock(&file->lock);
	if (file->fd < 0) {
		file->fd = take_fd(&fd);
		file->modified_ns = reopened->modified_ns;
		file->has_stalled = false;
	}
	pthread_rwlock_unlock(&file->lock);
	deadline_close(&fd);
}
