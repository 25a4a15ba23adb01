/* One screen that answers "why is it slow?". */
#pragma once

#include "formats/format.h"

struct error *summary_write(const struct profile *profile, const struct write_options *options,
			    struct output *out);
