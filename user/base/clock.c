/* Takes the offsets of time namespaces out of the clocks. */
#include "base/clock.h"

#include <pthread.h>
#include <string.h>

#include "base/buffer.h"

struct offsets {
	int64_t monotonic_ns;
	int64_t boottime_ns;
};

/* A process with threads cannot change its time namespace, and a namespace's offsets are fixed once used. */
static pthread_once_t own_offsets_once = PTHREAD_ONCE_INIT;
static struct offsets own_offsets;

/* A line is the clock's name, seconds that may be negative, and nanoseconds to add to those. */
static int64_t parse_offset(const char *text, const char *name)
{
	char *at = strstr(text, name);

	if (!at)
		return 0;

	uint64_t seconds = strtoll(at + strlen(name), &at, 10);

	return (int64_t)(seconds * NS_PER_SECOND + strtoull(at, NULL, 10));
}

/* A kernel without time namespaces has no such file. */
static struct offsets read_offsets(const char *path)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	buffer_read_path(&text, path, 256);
	return (struct offsets){ parse_offset(buffer_text(&text), "monotonic"),
				 parse_offset(buffer_text(&text), "boottime") };
}

static void read_own_offsets(void)
{
	own_offsets = read_offsets("/proc/self/timens_offsets");
}

static int64_t offset_of(struct offsets offsets, clockid_t clock)
{
	if (clock == CLOCK_MONOTONIC)
		return offsets.monotonic_ns;
	return clock == CLOCK_BOOTTIME ? offsets.boottime_ns : 0;
}

int64_t clock_offset_ns(pid_t pid, clockid_t clock)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/timens_offsets", pid);

	return offset_of(read_offsets(path), clock);
}

int64_t clock_own_offset_ns(clockid_t clock)
{
	pthread_once(&own_offsets_once, read_own_offsets);
	return offset_of(own_offsets, clock);
}

uint64_t clock_ns(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return timespec_to_ns(now) - clock_own_offset_ns(clock);
}

struct timespec monotonic_deadline(uint64_t ns)
{
	return timespec_from_ns(ns + clock_own_offset_ns(CLOCK_MONOTONIC));
}
