/*
 * gaps STACKS: reads the cycle counter in a loop, 32 functions below main, and so sees each interrupt as a
 * gap. It goes through that many different stacks in turn. For each slice it prints the start and the length
 * of every gap, in nanoseconds.
 */
#include "slices.h"

enum {
	DEPTH = 32,
	FUNCTIONS = 4096,
	VISIT_NS = 150000,
	SHORTEST_GAP_NS = 500,
	MAX_GAPS = 100000,
};

static struct gap {
	uint64_t start;
	uint64_t length;
} gaps[MAX_GAPS];
static size_t gap_count;
static double ticks_per_ns;

static inline uint64_t ticks(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
#else
	uint64_t count;

	__asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(count));
	return count;
#endif
}

static void calibrate(void)
{
	uint64_t start_ns = now_ns();
	uint64_t start = ticks();

	burn(50000);
	ticks_per_ns = (double)(ticks() - start) / (double)(now_ns() - start_ns);
}

FRAME void watch(uint64_t path, int depth)
{
	/* Of a size that only the run knows, so that even this leaf sets a frame pointer up. */
	volatile uint8_t local[path % 2 + 1];
	uint64_t shortest = (uint64_t)(SHORTEST_GAP_NS * ticks_per_ns);
	uint64_t before = ticks();
	uint64_t end = before + (uint64_t)(VISIT_NS * ticks_per_ns);

	local[0] = depth;
	for (size_t count = gap_count + local[0]; before < end && count < MAX_GAPS;) {
		uint64_t now = ticks();

		if (now - before > shortest) {
			gaps[count] = (struct gap){ before, now - before };
			gap_count = ++count;
		}
		before = now;
	}
}

typedef void level(uint64_t path, int depth);

static level *const levels[FUNCTIONS];

static inline void descend(uint64_t path, int depth)
{
	path = path * 0x5851f42d4c957f2dULL + 1;
	(depth ? levels[(path >> 32) % FUNCTIONS] : watch)(path, depth);
	KEEP_FRAME();
}

/* Frames of 32 to 256 bytes. The functions are numbered in octal. */
#define DEFINE(number)                                       \
	FRAME void level_##number(uint64_t path, int depth)  \
	{                                                    \
		volatile char local[16 + (number) % 8 * 32]; \
		local[0] = 1;                                \
		descend(path, depth - local[0]);             \
	}
#define LIST(number) level_##number,

/* clang-format off */
#define TIMES_8(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4) f(n##5) f(n##6) f(n##7)
#define TIMES_64(f, n) TIMES_8(f, n##0) TIMES_8(f, n##1) TIMES_8(f, n##2) TIMES_8(f, n##3) \
	TIMES_8(f, n##4) TIMES_8(f, n##5) TIMES_8(f, n##6) TIMES_8(f, n##7)
#define TIMES_512(f, n) TIMES_64(f, n##0) TIMES_64(f, n##1) TIMES_64(f, n##2) TIMES_64(f, n##3) \
	TIMES_64(f, n##4) TIMES_64(f, n##5) TIMES_64(f, n##6) TIMES_64(f, n##7)
#define EACH_LEVEL(f) TIMES_512(f, 00) TIMES_512(f, 01) TIMES_512(f, 02) TIMES_512(f, 03) \
	TIMES_512(f, 04) TIMES_512(f, 05) TIMES_512(f, 06) TIMES_512(f, 07)

EACH_LEVEL(DEFINE)

static level *const levels[FUNCTIONS] = { EACH_LEVEL(LIST) };

int main(int argc, char **argv)
/* clang-format on */
{
	uint64_t stacks = number_argument(argc, argv, 1, 1), visits = 0;

	calibrate();
	for (uint64_t length_ns; (length_ns = next_slice_ns()); gap_count = 0) {
		uint64_t start = ticks();

		while ((double)(ticks() - start) < (double)length_ns * ticks_per_ns)
			descend(visits++ % stacks, DEPTH - 1);
		for (size_t i = 0; i < gap_count; i++)
			printf("%.0f %.0f ", (double)(gaps[i].start - start) / ticks_per_ns,
			       (double)gaps[i].length / ticks_per_ns);
		puts("");
	}
	return 0;
}
