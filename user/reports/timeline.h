/* One row for each window, or for each slice of a single profile, with its load and its hottest function. */
#pragma once

#include "io/output.h"
#include "profile/write_options.h"

struct error *timeline_write(const struct profile *profile, const struct write_options *options,
			     struct output *out);
