/*
 * Calls outer() a fixed number of times, and spends its time in inner(), which is inlined there.
 * Usage: inlined_loop [CALLS]
 */
#include <stdlib.h>

static volatile long sum;

static inline __attribute__((always_inline)) void inner(void)
{
	for (long i = 0; i < 3000000; i++)
		sum += i;
}

__attribute__((noinline)) void outer(void)
{
	inner();
}

int main(int argc, char **argv)
{
	for (long calls = argc > 1 ? strtol(argv[1], NULL, 10) : 50; calls > 0; calls--)
		outer();
	return 0;
}
