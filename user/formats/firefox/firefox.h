/* The Firefox Profiler's processed format, which is also ebprof's saved profile. See docs/formats.md. */
#pragma once

#include "io/json_read.h"
#include "io/output.h"
#include "profile/write_options.h"

struct error *firefox_write(const struct profile *profile, const struct write_options *options,
			    struct output *out);

bool firefox_recognise(const struct json *root);
struct error *firefox_read(struct input *in, const struct json *root, struct profile *profile);
