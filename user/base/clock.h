/*
 * Time in nanoseconds. Every time in a recording is on the host's CLOCK_MONOTONIC, which BPF and perf use. In
 * a time namespace, clock_gettime() gives other times, so call the functions here instead.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_SECOND 1000000000ULL

static inline double ns_to_seconds(uint64_t ns)
{
	return (double)ns / NS_PER_SECOND;
}

static inline uint64_t timespec_to_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static inline struct timespec timespec_from_ns(uint64_t ns)
{
	return (struct timespec){ .tv_sec = (time_t)(ns / NS_PER_SECOND),
				  .tv_nsec = (long)(ns % NS_PER_SECOND) };
}

/* The clock as the host sees it, whatever time namespace ebprof is in. */
uint64_t clock_ns(clockid_t clock);

static inline uint64_t monotonic_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

/* A time from monotonic_ns(), as a call that waits on CLOCK_MONOTONIC takes it. */
struct timespec monotonic_deadline(uint64_t ns);

/* How far the clock is ahead of the host's in the time namespace of a process, or of ebprof itself. */
int64_t clock_offset_ns(pid_t pid, clockid_t clock);
int64_t clock_own_offset_ns(clockid_t clock);
