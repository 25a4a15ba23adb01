/* The file behind an output: finding its place safely, and putting it there in one step. */
#pragma once

#include "base/error.h"

struct output_file {
	char *label; /* for messages: the path, or "standard output" */
	int fd;
	int folder; /* where the file will go; -1 if it is written in place */
	char *name;
	char *temporary_name; /* NULL while the file has no name at all */
	char *previous_name;  /* for the file that it replaces, or NULL to delete that */
	int inherited_fd;     /* the descriptor of ebprof's own that the path leads to, or -1 */
};

/* With `is_trial`, what would be written in place is checked but not opened. */
struct error *output_file_open(const char *path, bool is_trial, struct output_file **opened);

/* Whether the path is written in place: "-", a FIFO, a device or an open descriptor. Changes nothing. */
bool output_is_stream(const char *path);

/* The descriptor that a path such as "-" or /dev/fd/7 stands for, or -1. Changes nothing. */
int output_descriptor(const char *path);

/* These return 0 or an errno. Neither raises SIGPIPE or SIGXFSZ. */
int output_file_write(struct output_file *file, const void *bytes, size_t size);
int output_file_publish(struct output_file *file); /* replaces nothing before the file is on the disk */

/* The error for a failure with errno `code`, with its fix. */
NEVER_NULL struct error *output_file_error(const struct output_file *file, int code);

/* Leaves nothing of a file that was not published. */
void output_file_free(struct output_file *file);
