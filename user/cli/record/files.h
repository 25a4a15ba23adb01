/* The files of a recording: the defaults, a name for each window, and removing old windows. */
#pragma once

#include <sys/types.h>

#include "cli/outputs.h"

struct written_file {
	char *path;
	uint64_t window;
	dev_t device;
	ino_t inode;
};

/* Set the first three; the rest starts as zero. */
struct record_files {
	struct outputs outputs;
	bool is_series; /* --every or --repeat: every window's name has its number or its time */
	uint64_t keep;  /* windows; 0 for all */

	bool saves_default;
	uint64_t windows;
	VEC(struct written_file) written; /* files that may still be removed or renamed */
	uint64_t last_second;             /* when the previous window started */
};

/* Adds the default outputs if there are none and `wants_default`, and checks that every path can be written.
 */
struct error *record_files_prepare(struct record_files *files, bool has_command, bool wants_default);

/* Writes the next window, printing each failure. Returns an exit status. */
int record_files_write(struct record_files *files, const struct profile *profile, const struct view *view);

void record_files_free(struct record_files *files);
