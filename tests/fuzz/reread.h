/* What the fuzzers of the profile readers share: whatever was read must be writable, and then readable. */
#pragma once

#include "formats/format.h"
#include "profile/merge.h"
#include "profile/values.h"

static inline void write_and_reread(const struct profile *profile, const char *format,
				    const struct view *view)
{
	CLEANUP(buffer_free) struct buffer bytes = { 0 };
	CLEANUP(profile_free_indirect) struct profile *copy = NULL;
	struct output out;

	output_open_memory(&out, &bytes, false);
	if (format_named(format)->write(profile, &(struct write_options){ .view = view }, &out) ||
	    output_commit(&out))
		abort();

	struct error *error = format_load_memory(bytes.data, bytes.len, &copy);

	/* Sums and far times can pass the limits of the readers. */
	if (error && !strstr(error->message, "too large") && !strstr(error->message, "is not a time") &&
	    !strstr(error->message, "limit") && !strstr(error->message, "not a weight"))
		abort();
	if (!error && !strcmp(format, "firefox") && copy->extra_values.len != profile->extra_values.len)
		abort();
	error_free(error);
}

static inline int read_and_rewrite(const uint8_t *data, size_t size)
{
	CLEANUP(profile_free_indirect) struct profile *profile = NULL;
	struct view view = { .invert = size & 1,
			     .lines = size & 2,
			     .no_inline = size & 4,
			     .has_time = size % 5 == 0,
			     .from_ns = 1000000,
			     .to_ns = 5000000 };
	struct error *error = format_load_memory(data, size, &profile);

	if (!error) {
		CLEANUP(profile_free_indirect) struct profile *filtered = view_filter(profile, &view);

		error = profile_merge(filtered, profile);
		write_and_reread(filtered, "firefox", &view);
		write_and_reread(filtered, "pprof", &view);
		write_and_reread(filtered, "folded", &view);
		if (profile->extra_values.len) {
			CLEANUP(profile_free_indirect) struct profile *weighed = NULL;

			error_free(profile_weigh_by(profile, size % profile->extra_values.len, &weighed));
			if (weighed)
				write_and_reread(weighed, "pprof", &view);
		}
	}
	error_free(error);
	return 0;
}
