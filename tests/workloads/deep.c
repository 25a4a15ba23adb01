/* deep FRAMES MILLISECONDS: spends that much CPU time below that many calls of descend. */
#include "burn.h"

FRAME void descend(long frames, long microseconds)
{
	if (frames > 1)
		descend(frames - 1, microseconds);
	else
		burn(microseconds);
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	descend(number_argument(argc, argv, 1, 100), 1000 * number_argument(argc, argv, 2, 300));
	return 0;
}
