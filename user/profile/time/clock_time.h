/* A time as a clock shows it, with or without a date. */
#pragma once

#include "base/clock.h"
#include "base/error.h"

struct clock_time {
	bool is_given;
	bool has_date;
	bool is_utc; /* if not, it is in this host's time zone */
	struct tm fields;
	uint64_t fraction_ns;
};

/* "14:03", "14:03:10.5", "2026-03-01T14:03:10"; each may end in Z. */
struct error *clock_time_parse(const char *text, struct clock_time *time);

/* In Unix time. Without a date, it is the first such time in the span, or else the nearest to the span. */
uint64_t clock_time_near(const struct clock_time *time, uint64_t start_unix_ns, uint64_t end_unix_ns);

/* Whether both are given, and `to` is not later. Without dates, a range may cross midnight if it is under 12
 * hours. */
bool clock_time_is_reversed(const struct clock_time *from, const struct clock_time *to);
