/* Three functions that each do a fixed amount of work, so that their times vary as real ones do.
 * fixed_work ROUNDS [PERCENT [MS]]: `parse` does PERCENT (default 100) of its usual work, and the program
 * then sleeps for MS. -DINLINE_PARSE inlines `parse` into its caller. */
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#define STEPS 1000000L

#ifdef INLINE_PARSE
#define PARSE_INLINING inline __attribute__((always_inline))
#else
#define PARSE_INLINING __attribute__((noinline))
#endif

static volatile uint64_t sink = 1;

static inline __attribute__((always_inline)) void churn(long steps, uint64_t factor)
{
	uint64_t value = sink;

	while (steps--)
		value = (value ^ (value >> 29)) * factor + 1;
	sink = value;
}

static __attribute__((noinline)) void render(void)
{
	churn(5 * STEPS, 0x9e3779b97f4a7c15);
}

static PARSE_INLINING void parse(long percent)
{
	churn(3 * STEPS * percent / 100, 0xbf58476d1ce4e5b9);
}

static __attribute__((noinline)) void store(void)
{
	churn(2 * STEPS, 0x94d049bb133111eb);
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 100;
	long percent = argc > 2 ? strtol(argv[2], NULL, 10) : 100;

	while (rounds--) {
		parse(percent);
		render();
		store();
	}
	if (argc > 3)
		usleep(strtol(argv[3], NULL, 10) * 1000);
	return 0;
}
