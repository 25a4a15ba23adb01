#include "base/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void *buffer_extend(struct buffer *buffer, size_t size)
{
	size_t start = buffer->len;

	if (size >= buffer->capacity - start) {
		buffer->capacity = MAX(start + size + 1, buffer->capacity * 2 + 64);
		buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
	}
	buffer->len += size;
	buffer->data[buffer->len] = '\0';
	return buffer->data + start;
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
	if (size)
		memcpy(buffer_extend(buffer, size), bytes, size);
}

void buffer_puts(struct buffer *buffer, const char *text)
{
	buffer_append(buffer, text, strlen(text));
}

void buffer_putc(struct buffer *buffer, char byte)
{
	*(char *)buffer_extend(buffer, 1) = byte;
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list args)
{
	char small[256];
	va_list again;

	va_copy(again, args);
	int len = vsnprintf(small, sizeof(small), format, args);

	if (len >= (int)sizeof(small))
		vsnprintf(buffer_extend(buffer, len), (size_t)len + 1, format, again);
	else if (len > 0)
		buffer_append(buffer, small, len);
	va_end(again);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	buffer_vprintf(buffer, format, args);
	va_end(args);
}

void buffer_truncate(struct buffer *buffer, size_t len)
{
	if (len < buffer->len) {
		buffer->len = len;
		buffer->data[len] = '\0';
	}
}

char *buffer_take(struct buffer *buffer)
{
	char *data = buffer->data ? buffer->data : xstrdup("");

	*buffer = (struct buffer){ 0 };
	return data;
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

int buffer_read_fd(struct buffer *buffer, int fd, size_t max)
{
	char piece[16384];

	for (size_t total = 0; total <= max;) {
		ssize_t got = read(fd, piece, sizeof(piece));

		if (got == 0)
			return 0;
		if (got < 0 && errno != EINTR)
			return errno;
		if (got > 0) {
			buffer_append(buffer, piece, got);
			total += got;
		}
	}
	return EFBIG;
}

int buffer_read_path(struct buffer *buffer, const char *path, size_t max)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? errno : buffer_read_fd(buffer, fd, max);
}
