/* The one table of file formats, and reading and writing a profile through it. */
#pragma once

#include "io/output.h"
#include "profile/write_options.h"

enum sample_times {
	TIMES_UNUSED,
	TIMES_SHOWN, /* if the profile has them, and they are not too many */
	TIMES_KEPT,  /* the format holds the whole model, so dispatch frames too */
};

struct format {
	const char *name;
	const char *extensions[3]; /* with their dots. Any may be followed by .gz, which compresses */
	const char *description;
	struct error *(*write)(const struct profile *profile, const struct write_options *options,
			       struct output *out);
	enum sample_times sample_times;
	bool is_readable; /* format_load() reads it back */
	bool is_binary;   /* always gzipped, and never written to a terminal */
};

/* Entry `index` of the table, or NULL past its end. */
const struct format *format_at(size_t index);

/* These give NULL if there is none. */
const struct format *format_named(const char *name);
const struct format *format_of_path(const char *path);

/* Writes to `path`, as output_open() takes it. */
struct error *format_save(const struct format *format, const struct profile *profile,
			  const struct write_options *options, const char *path);

/*
 * Reads a file ("-": standard input) in any readable format, gzipped or not, told apart by content. Keeps the
 * times of at most `max_samples` samples. Appends a line to `warnings` for each kind of thing that it left
 * out.
 */
struct error *format_load(const char *path, size_t max_samples, struct profile **profile,
			  struct buffer *warnings);
struct error *format_load_memory(const void *bytes, size_t size, struct profile **profile);
