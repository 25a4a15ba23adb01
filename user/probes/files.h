/* Finds the files to probe, as a target sees them. */
#pragma once

#include "base/text.h"
#include "host/host.h"

struct found_file {
	int fd;     /* or a negative errno, for a mapped file that cannot be opened */
	char *path; /* for messages, and for the search for its debug file */
	bool is_program;
};

typedef VEC(struct found_file) found_files;

/* Whose files to search. */
struct file_owner {
	const struct host *host;
	uint32_t pid;
	const char *command; /* what the process is about to run; or NULL */
};

/*
 * A path is tried in the process's root, and then in ours. A bare name such as "libc", "libssl.so.3" or
 * "python3" is tried among the files that the process maps, and then in the usual folders.
 */
struct error *files_find_named(const struct file_owner *owner, const char *name, found_files *files);

/* The files that the process runs code from. For a command, those of them that --heap may need. */
void files_find_all(const struct file_owner *owner, found_files *files);

void found_files_free(found_files *files);
