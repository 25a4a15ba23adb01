/* The periods in which task events may have been lost. */
#pragma once

#include "base/vec.h"

struct event_gap {
	uint64_t start_ns;
	uint64_t end_ns;
};

/* By time, and apart. Zero is empty. */
typedef VEC(struct event_gap) event_gaps;

/* `end_ns` must not lie before an earlier gap. */
void event_gaps_add(event_gaps *gaps, uint64_t start_ns, uint64_t end_ns);

/* When the last gap that began before `time_ns` ended; 0 if there is none. */
uint64_t event_gaps_end_before(const event_gaps *gaps, uint64_t time_ns);

/* Joins the gaps that ended before `time_ns`, for when no record is still to come from between them. */
void event_gaps_join_before(event_gaps *gaps, uint64_t time_ns);
