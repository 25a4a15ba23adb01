/* One screen that answers "why is it slow?". */
#pragma once

#include "io/output.h"
#include "profile/write_options.h"

struct error *summary_write(const struct profile *profile, const struct write_options *options,
			    struct output *out);
