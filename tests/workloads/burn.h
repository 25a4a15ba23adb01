/* Spends a stated amount of CPU time, however busy the machine is, in functions that keep their own frames.
 */
#pragma once

#include <stdlib.h>
#include <time.h>

#if __has_attribute(noipa)
#define FRAME static __attribute__((noipa, unused))
#else
#define FRAME static __attribute__((noinline, unused))
#endif

/* After a call, keeps it from becoming a jump. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

static inline long thread_cpu_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* A round that seems to take longer was paused by a hypervisor: that is charged as CPU time, but has no
 * samples. */
enum {
	LONGEST_ROUND_US = 10000
};

FRAME void burn(long microseconds)
{
	long before = thread_cpu_us();

	do {
		for (int i = 0; i < 400000; i++)
			KEEP_FRAME();
		long now = thread_cpu_us();

		microseconds -= now - before < LONGEST_ROUND_US ? now - before : LONGEST_ROUND_US;
		before = now;
	} while (microseconds > 0);
}

static inline long number_argument(int argc, char **argv, int index, long otherwise)
{
	return index < argc ? strtol(argv[index], NULL, 10) : otherwise;
}
