/* What the page needs besides the call tree: the source line and the time of each weight. */
#pragma once

#include "profile/branches.h"

struct page_line {
	function_id function; /* in the tree's names */
	uint32_t number;
};

/* The samples that end in one node of the tree, and whose innermost known line is the same. */
struct page_site {
	stack_id node;
	uint32_t line; /* in `lines`; 0 for none */
	double weight; /* with the samples that have no times */
};

/* A run of bins, so that a long wait takes no more room than a short one. */
struct page_cell {
	uint32_t site;
	uint16_t first_bin;
	uint16_t bins;
	double weight; /* in each of them */
};

struct page_samples {
	const struct profile *profile;
	INTERNED(struct page_line) lines;
	INTERNED(struct page_site) sites;
	INTERNED(struct page_cell) cells; /* none if the profile has no timeline */
	uint64_t bin_ns;
	uint32_t bin_count;
};

/* Also grows the page's tree, as `shaped`. */
void page_samples_build(struct page_samples *samples, const struct profile *profile, const struct view *view,
			struct shaped_stacks *shaped);
void page_samples_free(struct page_samples *samples);
