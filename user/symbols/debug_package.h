/*
 * Which package of a distribution has a file's debug information. The answer comes from the package manager's
 * lists, which a target may control: nothing is run, and only a well-formed package name is passed on.
 */
#pragma once

#include <stddef.h>

/* How the advice for a stripped file begins, when no package is known. */
#define DEBUG_PACKAGE_FIX "install its debug package"

/*
 * Returns words to take the place of DEBUG_PACKAGE_FIX, for the caller to free; or NULL. `root_fd` is the
 * root that has the file at `path`, or -1 for our own. The file there must still have this build id. It reads
 * at most `*max_lists` lists of files, and subtracts those that it has read.
 */
char *debug_package_advice(int root_fd, const char *path, const char *build_id, size_t *max_lists);
