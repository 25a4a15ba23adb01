/* One screen that answers "why is it slow?". */
#pragma once

#include "io/output.h"
#include "profile/write_options.h"
#include "reports/summary/verdict_list.h"

struct error *summary_write(const struct profile *profile, const struct write_options *options,
			    struct output *out);
struct error *summary_write_markdown(const struct profile *profile, const struct write_options *options,
				     struct output *out);
struct error *summary_write_json(const struct profile *profile, const struct write_options *options,
				 struct output *out);

/* The verdicts of that screen, each as one clean sentence without a full stop. */
verdict_list summary_verdict_list(const struct profile *profile, const struct view *view);
