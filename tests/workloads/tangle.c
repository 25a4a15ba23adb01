/*
 * tangle FRAMES MILLISECONDS: spends that much CPU time below about that many calls, on a new path several
 * times a millisecond. So nearly every sample has a deep stack of its own.
 */
#include "burn.h"

enum {
	RANDOM_FRAMES = 12, /* the last of a path */
	FUNCTIONS = 256,
};

typedef void step(long frames, unsigned long seed);
static step *const steps[FUNCTIONS];

static inline __attribute__((always_inline)) void go_on(long frames, unsigned long seed)
{
	seed = seed * 6364136223846793005UL + 1442695040888963407UL;
	if (frames)
		steps[(frames > RANDOM_FRAMES ? frames * frames / 7 : (long)(seed >> 40)) % FUNCTIONS](
			frames - 1, seed);
	else
		burn(1);
	KEEP_FRAME();
}

#define TIMES_4(X, n) X(n##0) X(n##1) X(n##2) X(n##3)
#define TIMES_16(X, n) TIMES_4(X, n##0) TIMES_4(X, n##1) TIMES_4(X, n##2) TIMES_4(X, n##3)
#define TIMES_64(X, n) TIMES_16(X, n##0) TIMES_16(X, n##1) TIMES_16(X, n##2) TIMES_16(X, n##3)
#define EACH(X) TIMES_64(X, f0) TIMES_64(X, f1) TIMES_64(X, f2) TIMES_64(X, f3)

#define DEFINE(name)                                     \
	FRAME void name(long frames, unsigned long seed) \
	{                                                \
		go_on(frames, seed);                     \
	}
#define LIST(name) name,

EACH(DEFINE)
static step *const steps[FUNCTIONS] = { EACH(LIST) };

int main(int argc, char **argv)
{
	long frames = number_argument(argc, argv, 1, 900),
	     end_us = 1000 * number_argument(argc, argv, 2, 1000);

	for (unsigned long seed = 0; thread_cpu_us() < end_us; seed++)
		steps[0](frames, seed);
	return 0;
}
