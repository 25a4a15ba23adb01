/* The Firefox Profiler's processed format, which is also ebprof's saved profile. See docs/formats.md. */
#pragma once

#include "io/input.h"
#include "io/output.h"
#include "profile/write_options.h"

struct error *firefox_write(const struct profile *profile, const struct write_options *options,
			    struct output *out);

bool firefox_recognise(const char *head, size_t len);
struct error *firefox_read(struct input *in, struct profile *profile);
