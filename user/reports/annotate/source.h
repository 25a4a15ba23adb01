/*
 * Finds the source files that a profile names. A profile, and the program that it is of, can name any file.
 * So outside the folders that the user has given, a file is read only if it looks like source code and is no
 * secret from the user.
 */
#pragma once

#include "reports/annotate/source_text.h"

struct source {
	char *path;          /* where it was found; NULL if it was not */
	const char *problem; /* why not: a constant, such as "was not found" */
	bool is_in_folder;   /* in one of the user's */
	uint64_t modified_ns;
	uint64_t changed_ns; /* ctime: a copy can keep an old mtime */
	struct source_text text;
};

/* In each folder, it tries `path` and then ever shorter ends of it. After that it tries `path` itself. */
struct source source_find(const char *path, const char *const *folders, size_t folder_count);
void source_free(struct source *source);
