/*
 * gaps HZ: reads the cycle counter in a loop, 32 distinct functions below main, and so sees each interrupt as
 * a gap. For each slice it prints the median in microseconds of the gaps that recur at that rate, their
 * number, and its CPU seconds.
 */
#include <stdbool.h>

#include "slices.h"

enum {
	SHORTEST_GAP_NS = 500,
	LONGEST_GAP_NS = 150000, /* a longer one is another task's turn */
	JITTER_NS = 6000,
	MAX_GAPS = 100000,
};

static struct gap {
	uint64_t start;
	uint32_t length;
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

FRAME void level_0(uint64_t length_ns)
{
	/* Of a size that only the run knows, so that even this leaf sets a frame pointer up. */
	volatile uint8_t local[length_ns % 2 + 1];
	uint64_t shortest = (uint64_t)(SHORTEST_GAP_NS * ticks_per_ns);
	uint64_t longest = (uint64_t)(LONGEST_GAP_NS * ticks_per_ns);
	uint64_t before = ticks();
	uint64_t end = before + (uint64_t)((double)length_ns * ticks_per_ns);

	local[0] = 0;
	for (gap_count = local[0]; before < end && gap_count < MAX_GAPS;) {
		uint64_t now = ticks();

		if (now - before > shortest && now - before < longest)
			gaps[gap_count++] = (struct gap){ before, now - before };
		before = now;
	}
}

/* Frames of 32 to 256 bytes. */
#define LEVEL(number, callee)                                \
	FRAME void level_##number(uint64_t length_ns)        \
	{                                                    \
		volatile char local[16 + (number) % 8 * 32]; \
		local[0] = 0;                                \
		level_##callee(length_ns + local[0]);        \
		KEEP_FRAME();                                \
	}

/* clang-format off */
LEVEL(1, 0) LEVEL(2, 1) LEVEL(3, 2) LEVEL(4, 3) LEVEL(5, 4) LEVEL(6, 5) LEVEL(7, 6) LEVEL(8, 7)
LEVEL(9, 8) LEVEL(10, 9) LEVEL(11, 10) LEVEL(12, 11) LEVEL(13, 12) LEVEL(14, 13) LEVEL(15, 14) LEVEL(16, 15)
LEVEL(17, 16) LEVEL(18, 17) LEVEL(19, 18) LEVEL(20, 19) LEVEL(21, 20) LEVEL(22, 21) LEVEL(23, 22) LEVEL(24, 23)
LEVEL(25, 24) LEVEL(26, 25) LEVEL(27, 26) LEVEL(28, 27) LEVEL(29, 28) LEVEL(30, 29) LEVEL(31, 30)

static int by_length(const void *a, const void *b)
/* clang-format on */
{
	return (int)*(const uint32_t *)a - (int)*(const uint32_t *)b;
}

/* Steps `index` up to the first gap that could start at `start`, and says whether it does. */
static bool has_gap_at(size_t *index, uint64_t start)
{
	uint64_t jitter = (uint64_t)(JITTER_NS * ticks_per_ns);

	while (*index < gap_count && gaps[*index].start < start - jitter)
		++*index;
	return *index < gap_count && gaps[*index].start <= start + jitter;
}

/* Only the sampler's gaps have another one a period before and after: ticks and the hypervisor's do not. */
static size_t sampler_gaps(uint64_t period, uint32_t *lengths)
{
	size_t count = 0;

	for (size_t i = 0, before = 0, after = 0; i < gap_count; i++)
		if (has_gap_at(&before, gaps[i].start - period) && has_gap_at(&after, gaps[i].start + period))
			lengths[count++] = gaps[i].length;
	return count;
}

int main(int argc, char **argv)
{
	static uint32_t lengths[MAX_GAPS];
	double period_ns = (double)NS_PER_SECOND / (double)number_argument(argc, argv, 1, 1);

	calibrate();
	for (uint64_t length_ns; (length_ns = next_slice_ns());) {
		long start_us = thread_cpu_us();

		level_31(length_ns);

		long spent_us = thread_cpu_us() - start_us;
		size_t count = sampler_gaps((uint64_t)(period_ns * ticks_per_ns), lengths);

		qsort(lengths, count, sizeof(*lengths), by_length);

		uint32_t median = lengths[count / 2];

		printf("%f %zu %f\n", median / ticks_per_ns / NS_PER_US, count, (double)spent_us / 1e6);
	}
	return 0;
}
