/*
 * The bytes of an object: a file that may stall, change or be closed early, or an image in memory. All
 * functions but the first three are thread-safe.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"

struct object_file {
	uint64_t size;
	uint8_t *image; /* in place of a file */

	pthread_rwlock_t lock; /* readers use `fd`, writers replace it */
	int fd;
	uint64_t modified_ns; /* of `fd`, when it was opened */
	atomic_bool has_stalled;
};

/* Takes `fd`, which must be a regular file. Close the file whatever the result. */
struct error *object_file_open(struct object_file *file, int fd);

/* Copies the bytes. */
void object_file_open_image(struct object_file *file, const void *bytes, size_t size);
void object_file_close(struct object_file *file);

/* False unless all the bytes were there, and the file is still as it was opened. */
bool object_file_read(struct object_file *file, uint64_t offset, void *bytes, size_t size);

/* False once the file was released, or has stalled. */
bool object_file_is_readable(struct object_file *file);

/* Closes the descriptor. */
void object_file_release(struct object_file *file);

/* Moves the descriptor of `reopened` to a file that was released. */
void object_file_adopt(struct object_file *file, struct object_file *reopened);
