/* The parts of the Firefox writer. */
#pragma once

#include "formats/firefox/schema.h"
#include "io/json_write.h"

/* One row of a track: a sample, a total, or the end of a wait. */
struct firefox_row {
	struct profile_total entry; /* its count is 0 at the end of a wait, and in a weightless total */
	uint64_t time_ns;
	uint64_t cpu_ns; /* used since the row before */
};

/* A track: the timeline, the weightless totals, and then the other totals. */
struct firefox_track {
	VEC(struct firefox_row) rows;
	size_t total_count;

	/* Only for a profile with extra values. By row: one more than its entry's index, or 0. */
	VEC(uint32_t) entries;
};

/*
 * Writes the members "libs" and "shared". Returns, for the caller to free, the row of each stack: -1 for 0.
 */
int32_t *firefox_write_tables(const struct profile *profile, struct output *out);

/* The time between samples that the file states. */
uint64_t firefox_interval_ns(const struct profile *profile);

/* Fills `track` from one thread's `entries`, which are indexes for profile_weight_at() and get sorted. */
void firefox_make_rows(const struct profile *profile, uint32_t *entries, size_t count,
		       struct firefox_track *track);

/* Writes the member "samples". */
void firefox_write_samples(const struct profile *profile, const struct firefox_track *track,
			   const int32_t *stack_rows, struct output *out);
