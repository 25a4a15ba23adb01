/* The line that says how a recording went. It ends both a recording and a summary. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

enum stats_style {
	/* every figure in a fixed form: "1033 samples, 0 lost, 100.0% of stacks complete" */
	STATS_FOR_SCRIPTS,
	STATS_FOR_PEOPLE, /* "1,033 samples, 0 lost, 100% of stacks complete"; unknown figures are left out */
};

/* Appends the figures, without the hint and without a newline. */
void stats_line_append(struct buffer *line, const struct profile_stats *stats, enum stats_style style);
