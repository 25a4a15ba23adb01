/* An indented call tree: count, share, function, file and line. */
#pragma once

#include "io/output.h"
#include "profile/write_options.h"

struct error *tree_write(const struct profile *profile, const struct write_options *options,
			 struct output *out);
