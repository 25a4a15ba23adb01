#include "object/file.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#include "base/deadline.h"
#include "base/hash.h"
#include "object/file_proxy.h"

/* A build's test programs are this small, and are often overwritten a millisecond after they exit. */
#define MAX_COPIED (64u << 10)
/* Files that stay open never get the last descriptors: /proc and the outputs need them. */
#define RESERVED_DESCRIPTORS 64
#define FINGERPRINT_PIECES 16
#define FINGERPRINT_PIECE_SIZE 4096
#define HASH_BUFFER_SIZE (64u << 10)
/* A user's FUSE server could answer each read just in time, so its delays add up. */
#define PROXY_NS_PER_READ (10 * NS_PER_MS)
#define PROXY_NS_PER_BYTE 200
#define MAX_PROXY_DEBT_NS (4 * NS_PER_SECOND)

static ssize_t read_by_proxy(struct object_file *file, uint64_t offset, void *bytes, size_t size)
{
	pthread_mutex_lock(&file->proxy_lock);

	uint64_t due_ns = monotonic_ns() + PROXY_NS_PER_READ + size * PROXY_NS_PER_BYTE - file->proxy_debt_ns;
	ssize_t got = file_proxy_pread(file->fd, bytes, size, offset, due_ns + MAX_PROXY_DEBT_NS);

	file->proxy_debt_ns = MAX(monotonic_ns(), due_ns) - due_ns;
	pthread_mutex_unlock(&file->proxy_lock);
	return got;
}

/* The static functions that return an int return 0 or a fault. Their callers hold the lock. */

static int read_unchecked(struct object_file *file, uint64_t offset, void *bytes, size_t size)
{
	const uint8_t *memory = file->image ?: file->copy;
	ssize_t got = (ssize_t)size;

	if (memory) {
		memcpy(bytes, memory + offset, size);
	} else if (file->is_proxied) {
		got = read_by_proxy(file, offset, bytes, size);
	} else {
		got = deadline_pread(file->fd, bytes, size, offset);
	}
	if (got < 0)
		return (int)-got;
	return (size_t)got == size ? 0 : ESTALE;
}

static int take_fingerprint(struct object_file *file, uint64_t *fingerprint)
{
	bool is_whole = file->size <= MAX_FINGERPRINTED_WHOLE;
	uint64_t step =
		is_whole ? HASH_BUFFER_SIZE : (file->size - FINGERPRINT_PIECE_SIZE) / FINGERPRINT_PIECES;
	size_t piece = is_whole ? HASH_BUFFER_SIZE : FINGERPRINT_PIECE_SIZE;
	AUTO_FREE void *bytes = xmalloc(piece);

	*fingerprint = file->size;
	for (uint64_t at = 0; at < file->size; at += step) {
		size_t size = MIN(piece, file->size - at);
		int fault = read_unchecked(file, at, bytes, size);

		if (fault)
			return fault;
		*fingerprint = hash_bytes(bytes, size, *fingerprint);
	}
	return 0;
}

static int read_status(struct object_file *file, struct file_status *status)
{
	if (!file->is_proxied)
		return file_status_read_cached(file->fd, status);
	pthread_mutex_lock(&file->proxy_lock);

	uint64_t before_ns = monotonic_ns();
	int fault = file_proxy_status(file->fd, status);

	file->proxy_debt_ns += monotonic_ns() - before_ns;

	pthread_mutex_unlock(&file->proxy_lock);
	return fault;
}

/*
 * Once its process has exited, a program can be overwritten in place, and its new bytes would give wrong
 * names. A new ctime alone may mean `mv` or `cp -p`, and a very recent one can hide a second change. In both
 * cases the bytes decide.
 */
static int check_unchanged(struct object_file *file)
{
	struct file_status status;
	uint64_t fingerprint;
	int fault = read_status(file, &status);

	if (fault)
		return fault;
	if (status.size != file->size || status.modified_ns != file->modified_ns)
		return ESTALE;
	if (status.changed_ns == file->trusted_changed_ns)
		return 0;
	fault = take_fingerprint(file, &fingerprint);
	if (fault || fingerprint != file->fingerprint)
		return fault ?: ESTALE;
	if (status.is_settled)
		file->trusted_changed_ns = status.changed_ns;
	return 0;
}

/* Descriptors are given out lowest first, so a high number shows that few are left. */
static bool is_in_reserve(int fd)
{
	struct rlimit limit;

	return !getrlimit(RLIMIT_NOFILE, &limit) &&
	       (rlim_t)fd >= limit.rlim_cur - MIN(limit.rlim_cur / 8, RESERVED_DESCRIPTORS);
}

static int read_first(struct object_file *file)
{
	if (file->size > MAX_COPIED && is_in_reserve(file->fd))
		return EMFILE;
	if (file->size > MAX_COPIED)
		return take_fingerprint(file, &file->fingerprint) ?: check_unchanged(file);

	AUTO_FREE uint8_t *copy = xmalloc(file->size + 1);
	int fault = read_unchecked(file, 0, copy, file->size);

	if (fault)
		return fault;
	file->fingerprint = file->size ? hash_bytes(copy, file->size, file->size) : 0;
	fault = check_unchanged(file);
	file->copy = TAKE(copy);
	deadline_close(&file->fd);
	return fault;
}

struct error *object_file_open(struct object_file *file, int fd, const struct file_status *status)
{
	*file = (struct object_file){ .size = status->size,
				      .lock = PTHREAD_RWLOCK_INITIALIZER,
				      .fd = fd,
				      .is_proxied = status->is_proxied,
				      .proxy_lock = PTHREAD_MUTEX_INITIALIZER,
				      .modified_ns = status->modified_ns,
				      .trusted_changed_ns = status->is_settled ? status->changed_ns : 0 };
	if (!status->is_regular)
		return error_new("not a regular file");

	/* Unchecked, because a JIT's file changes all the time. */
	char magic[SELFMAG] = ELFMAG;
	int fault = file->size < SELFMAG ? 0 : read_unchecked(file, 0, magic, SELFMAG);

	if (!fault && memcmp(magic, ELFMAG, SELFMAG) != 0)
		return error_errno(ENOEXEC, "not an ELF file");
	file->fault = fault ?: read_first(file);
	return NULL;
}

void object_file_open_image(struct object_file *file, const void *bytes, size_t size)
{
	*file = (struct object_file){ .size = size,
				      .image = xmemdup(bytes, size),
				      .lock = PTHREAD_RWLOCK_INITIALIZER,
				      .fd = -1,
				      .proxy_lock = PTHREAD_MUTEX_INITIALIZER };
	take_fingerprint(file, &file->fingerprint);
}

void object_file_close(struct object_file *file)
{
	deadline_close(&file->fd);
	pthread_rwlock_destroy(&file->lock);
	pthread_mutex_destroy(&file->proxy_lock);
	free(file->copy);
	free(file->image);
}

static bool is_readable(const struct object_file *file)
{
	return (file->image || file->copy || file->fd >= 0) && !file->fault;
}

bool object_file_read(struct object_file *file, uint64_t offset, void *bytes, size_t size)
{
	if (offset > file->size || size > file->size - offset)
		return false;
	pthread_rwlock_rdlock(&file->lock);
	bool was_readable = is_readable(file);
	int fault = was_readable ? read_unchecked(file, offset, bytes, size) : 0;

	if (was_readable && !fault && file->fd >= 0)
		fault = check_unchanged(file);
	if (fault)
		file->fault = fault;
	pthread_rwlock_unlock(&file->lock);
	return was_readable && !fault;
}

bool object_file_hash(struct object_file *file, uint64_t until_ns, uint64_t *hash)
{
	AUTO_FREE void *bytes = xmalloc(HASH_BUFFER_SIZE);

	for (uint64_t at = 0; at < file->size; at += HASH_BUFFER_SIZE) {
		size_t size = MIN(file->size - at, HASH_BUFFER_SIZE);

		if ((at >= MAX_FINGERPRINTED_WHOLE && monotonic_ns() > until_ns) ||
		    !object_file_read(file, at, bytes, size))
			return false;
		*hash = hash_bytes(bytes, size, *hash);
	}
	return true;
}

bool object_file_is_readable(struct object_file *file)
{
	pthread_rwlock_rdlock(&file->lock);
	bool result = is_readable(file);

	pthread_rwlock_unlock(&file->lock);
	return result;
}

void object_file_release(struct object_file *file)
{
	pthread_rwlock_wrlock(&file->lock);
	int fd = take_fd(&file->fd);

	free(TAKE(file->copy));
	pthread_rwlock_unlock(&file->lock);
	deadline_close(&fd);
}

void object_file_adopt(struct object_file *file, struct object_file *reopened)
{
	pthread_rwlock_wrlock(&file->lock);
	if (file->fd < 0 && !file->copy) {
		file->fd = take_fd(&reopened->fd);
		file->copy = TAKE(reopened->copy);
		file->is_proxied = reopened->is_proxied;
		file->proxy_debt_ns = reopened->proxy_debt_ns;
		file->modified_ns = reopened->modified_ns;
		file->trusted_changed_ns = reopened->trusted_changed_ns;
		file->fault = 0;
	}
	pthread_rwlock_unlock(&file->lock);
}
