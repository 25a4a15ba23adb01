/* A growing run of bytes, always followed by a NUL so that it also serves as a string. Zero is empty. */
#pragma once

#include <stdarg.h>

#include "base/alloc.h"

struct buffer {
	char *data;
	size_t len;
	size_t capacity;
};

/* Lengthens the buffer by `size` bytes, and returns them for the caller to fill. */
NEVER_NULL void *buffer_extend(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
void buffer_puts(struct buffer *buffer, const char *text);
void buffer_putc(struct buffer *buffer, char byte);
PRINTF_LIKE(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);
PRINTF_LIKE(2, 0) void buffer_vprintf(struct buffer *buffer, const char *format, va_list args);

/* Shortens the buffer to `len`, keeping its memory. */
void buffer_truncate(struct buffer *buffer, size_t len);

/* The content as a string, valid until the next change. */
static inline const char *buffer_text(const struct buffer *buffer)
{
	return buffer->data ? buffer->data : "";
}

/* Hands the content to the caller, and leaves the buffer empty. */
NEVER_NULL char *buffer_take(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

/* Appends what is left of `fd`. Returns 0 or an errno: EFBIG once more than `max` bytes have come. */
int buffer_read_fd(struct buffer *buffer, int fd, size_t max);

/* The same for a file that the kernel or root wrote. Never for a path that a target controls. */
int buffer_read_path(struct buffer *buffer, const char *path, size_t max);
