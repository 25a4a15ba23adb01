/* pprof's profile.proto. Tasks are labels of samples, not frames, and there is no timeline. */
#pragma once

#include "io/input.h"
#include "io/output.h"
#include "profile/write_options.h"

struct error *pprof_write(const struct profile *profile, const struct write_options *options,
			  struct output *out);
bool pprof_recognise(const char *head, size_t len);
struct error *pprof_read(struct input *in, struct profile *profile);
