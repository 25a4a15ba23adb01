/*
 * Runs a random path of 200 calls again and again, so that nearly every sample has a stack of its own.
 * main calls `step`, which calls `left` or `right` through the inlined `choose`; they call `step` again.
 * Usage: wander MILLISECONDS
 */
#include "burn.h"

enum {
	DEPTH = 200
};

FRAME void step(int depth);

static unsigned long random_state = 1;

FRAME void left(int depth)
{
	step(depth);
	KEEP_FRAME();
}

FRAME void right(int depth)
{
	step(depth);
	KEEP_FRAME();
}

static inline __attribute__((always_inline)) void choose(int depth)
{
	random_state = random_state * 6364136223846793005UL + 1;
	(random_state >> 63 ? left : right)(depth - 1);
}

FRAME void step(int depth)
{
	if (depth)
		choose(depth);
	for (int i = 0; !depth && i < 100000; i++)
		KEEP_FRAME();
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	for (long end_us = thread_cpu_us() + 1000 * number_argument(argc, argv, 1, 1000);
	     thread_cpu_us() < end_us;)
		step(DEPTH / 2);
	return 0;
}
