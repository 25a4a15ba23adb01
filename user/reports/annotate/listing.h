/* What the two kinds of listing share. */
#pragma once

#include "reports/annotate/costs.h"
#include "reports/annotate/options.h"
#include "reports/annotate/source.h"

struct listing {
	const struct profile *profile;
	const struct annotate_options *options;
	struct buffer *text;
	double whole; /* the weight that is 100%: that of all sections */
};

/* Appends a cleaned paragraph. */
PRINTF_LIKE(2, 3) void listing_note(const struct listing *listing, const char *format, ...);

/* Appends the two shares, each left empty if it is 0, and then `rest`, which must be clean. */
void listing_row(const struct listing *listing, double total, double self, const char *rest);

/*
 * The source file of a section, or of a call that is inlined in it. It writes a note if the file is missing,
 * or may not be the one that ran. A file that ends before `last_line` is certainly another, and has no lines.
 */
struct source listing_source(const struct listing *listing, const struct section *section, const char *path,
			     uint32_t last_line);

void listing_lines(const struct listing *listing, const struct section *section);
struct error *listing_instructions(const struct listing *listing, const struct section *section);
