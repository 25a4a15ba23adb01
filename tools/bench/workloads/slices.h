/* How the benchmark drives a workload: a line with a length of time in, a line of figures out. */
#pragma once

#include <stdio.h>

#include "base/clock.h"

static inline uint64_t now_ns(void)
{
	struct timespec now = { 0 };

	clock_gettime(CLOCK_MONOTONIC, &now);
	return timespec_to_ns(now);
}
#include "tests/workloads/burn.h"

/* The next slice's length, or 0 at the end of the input. */
static inline uint64_t next_slice_ns(void)
{
	char line[32];

	fflush(stdout);
	return fgets(line, sizeof(line), stdin) ? (uint64_t)(strtod(line, NULL) * NS_PER_SECOND) : 0;
}
