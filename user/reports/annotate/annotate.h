/* The source lines, or the instructions, of one function, with their shares. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "profile/profile.h"
#include "reports/annotate/options.h"

/* Appends text that has no control characters but newlines. `profile` is filtered already. */
struct error *annotate_write(const struct profile *profile, const struct annotate_options *options,
			     struct buffer *text);
