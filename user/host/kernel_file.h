/* The small text files of /proc, /sys and the cgroup file systems. */
#pragma once

#include "base/alloc.h"

/* The whole text, which the caller frees, or NULL with errno set. */
PRINTF_LIKE(1, 2) char *kernel_file_read(const char *path_format, ...);
char *kernel_file_read_at(int dir_fd, const char *path);

/* What follows `key` and its blanks on the first line that starts with that word, or NULL. */
const char *kernel_file_value(const char *text, const char *key);

/* The same as a decimal number. `text` may be NULL. Leaves `*number` alone if there is none. */
bool kernel_file_number(const char *text, const char *key, uint64_t *number);
