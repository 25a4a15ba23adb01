/* Reads the kernel's text files, and picks values out of their "key value" lines. */
#include "host/kernel_file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/buffer.h"

#define MAX_FILE_BYTES (64 << 20) /* the mount table of a crowded host runs to megabytes */

char *kernel_file_read_at(int dir_fd, const char *path)
{
	AUTO_CLOSE int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	CLEANUP(buffer_free) struct buffer text = { 0 };

	if (fd < 0)
		return NULL;
	errno = buffer_read_fd(&text, fd, MAX_FILE_BYTES);
	return errno ? NULL : buffer_take(&text);
}

char *kernel_file_read(const char *path_format, ...)
{
	CLEANUP(buffer_free) struct buffer path = { 0 };
	va_list args;

	va_start(args, path_format);
	buffer_vprintf(&path, path_format, args);
	va_end(args);
	return kernel_file_read_at(AT_FDCWD, buffer_text(&path));
}

const char *kernel_file_value(const char *text, const char *key)
{
	size_t len = strlen(key);

	while (text) {
		if (strncmp(text, key, len) == 0 && isblank((unsigned char)text[len]))
			return text + len + strspn(text + len, " \t");
		text = strchr(text, '\n');
		if (text)
			text++;
	}
	return NULL;
}

bool kernel_file_number(const char *text, const char *key, uint64_t *number)
{
	const char *value = kernel_file_value(text, key);

	if (!value || !isdigit((unsigned char)*value))
		return false;
	*number = strtoull(value, NULL, 10);
	return true;
}
