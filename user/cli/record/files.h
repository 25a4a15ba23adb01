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

/* What has become of one output. */
struct output_history {
	VEC(struct written_file) files; /* that may still be removed or renamed; oldest first */
	int descriptor;                 /* see output_descriptor() */
	bool is_abandoned;              /* a write failed, and the descriptor's reader has gone */
};

/* Set the first three; the rest starts as zero. */
struct record_files {
	struct outputs outputs;
	bool is_series; /* --every, --repeat or --trigger: every window's name has its number or its time */
	uint64_t keep;  /* windows; 0 for all */

	bool saves_default;
	struct outputs aside;   /* the summary on standard error, when the default output is a pipe */
	bool has_shown_summary; /* of the latest window, on a terminal */
	bool has_failed;
	uint64_t windows;
	VEC(struct output_history) histories; /* one for each request */
	char *last_path;                      /* of the latest window's first file; or NULL */
	uint64_t last_second;                 /* when the previous window started */
};

/*
 * Adds the default outputs if there are none and `wants_default`, and checks that every path can be written.
 */
struct error *record_files_prepare(struct record_files *files, bool has_command, bool wants_default);

/*
 * Writes the next window, printing each failure. Returns whether the window is safe: it went to every output,
 * or to one that ebprof can read back.
 */
bool record_files_write(struct record_files *files, const struct profile *profile, const struct view *view);

/*
 * Whether every output is a pipe, socket or terminal whose other end has closed. If not, sets `*watched_fd`
 * to a descriptor that hangs up before that can happen, or to -1.
 */
bool record_files_have_no_reader(const struct record_files *files, int *watched_fd);

void record_files_free(struct record_files *files);
