/* An indented call tree: count, share, function, file and line. */
#pragma once

#include "formats/format.h"

struct error *tree_write(const struct profile *profile, const struct write_options *options,
			 struct output *out);
