/*
 * The bytes of an object: a file that may stall, change or be closed early, or an image in memory. All
 * functions but the first three are thread-safe.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"
#include "object/file_status.h"

/* A fingerprint covers all of a file up to this size, and some evenly spread pieces of a larger one. */
#define MAX_FINGERPRINTED_WHOLE (1u << 20)

struct object_file {
	uint64_t size;
	uint64_t fingerprint;
	uint8_t *image;   /* in place of a file */
	atomic_int fault; /* see object_fault() */

	pthread_rwlock_t lock; /* readers use the rest, writers replace it */
	uint8_t *copy;         /* a very small file is read once, and closed */
	int fd;
	bool is_proxied;
	pthread_mutex_t proxy_lock;
	uint64_t proxy_debt_ns; /* by how much its answers have been slower than a working server's */
	uint64_t modified_ns;
	_Atomic uint64_t
		trusted_changed_ns; /* a ctime that proves that the bytes are the same; 0 if none does */
};

/* Takes `fd`, which must be a regular file. Close the file whatever the result. */
struct error *object_file_open(struct object_file *file, int fd, const struct file_status *status);

/* Copies the bytes. */
void object_file_open_image(struct object_file *file, const void *bytes, size_t size);
void object_file_close(struct object_file *file);

/* False unless all the bytes were there, and the file is still as it was opened. */
bool object_file_read(struct object_file *file, uint64_t offset, void *bytes, size_t size);

/* Adds all its bytes to `*hash`. Gives up at `until_ns`. */
bool object_file_hash(struct object_file *file, uint64_t until_ns, uint64_t *hash);

/* False once the file was released, or has a fault. */
bool object_file_is_readable(struct object_file *file);

/* Closes the descriptor. */
void object_file_release(struct object_file *file);

/* Moves the descriptor of `reopened` to a file that was released, and clears its fault. */
void object_file_adopt(struct object_file *file, struct object_file *reopened);
