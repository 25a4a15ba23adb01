/* A diff as text: the verdict, then the functions whose cost changed most. */
#pragma once

#include "io/output.h"
#include "profile/diff.h"

struct diff_table_options {
	const char *names[2]; /* of BEFORE and AFTER */
	size_t width;
	double min_percent; /* of the larger side: lighter functions are listed only if they changed */
};

void diff_table_write(const struct profile_diff *diff, const struct diff_table_options *options,
		      struct output *out);
