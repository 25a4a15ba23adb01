/* One function, whose three marked lines take 60%, 30% and 10% of its time: itself, inlined, and in a call.
 */
#include "burn.h"

#define SPIN(rounds)                              \
	for (int i = 0; i < (rounds)*100000; i++) \
	KEEP_FRAME()

static inline __attribute__((always_inline)) void mix(void)
{
	SPIN(3); /* the line of mix */
}

FRAME void finish(void)
{
	SPIN(1);
}

FRAME void digest(void)
{
	SPIN(6);  /* the own line */
	mix();    /* the inlined line */
	finish(); /* the calling line */
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	while (thread_cpu_us() < 1000 * number_argument(argc, argv, 1, 500))
		digest();
	return 0;
}
