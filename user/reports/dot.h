/* A call graph for Graphviz. */
#pragma once

#include "formats/format.h"

struct error *dot_write(const struct profile *profile, const struct write_options *options,
			struct output *out);
