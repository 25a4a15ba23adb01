/* A scratch directory that stands in for a host's root, or for a cgroup mount. */
#pragma once

#include "base/alloc.h"

char *fake_root_new(void);

/* Writes the file, making the directories that lead to it. */
PRINTF_LIKE(3, 4) void fake_root_write(const char *root, const char *path, const char *format, ...);

/* Removes what is at `path`, with all below it. */
void fake_root_remove(const char *root, const char *path);

/* For CLEANUP. */
void fake_root_free(char **root);
