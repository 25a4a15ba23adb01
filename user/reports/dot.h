/* A call graph for Graphviz. */
#pragma once

#include "io/output.h"
#include "profile/write_options.h"

struct error *dot_write(const struct profile *profile, const struct write_options *options,
			struct output *out);
