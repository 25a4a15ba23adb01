/* branches STACKS ROUNDS DEPTH: in each round, spends 300 microseconds or more in each of that many distinct
 * stacks, which have two frames for each level of depth. */
#include "tests/workloads/burn.h"

enum {
	EACH_US = 300
};

FRAME void descend(long path, int depth);

FRAME void left(long path, int depth)
{
	descend(path, depth);
	KEEP_FRAME();
}

FRAME void right(long path, int depth)
{
	descend(path, depth);
	KEEP_FRAME();
}

FRAME void descend(long path, int depth)
{
	if (!depth)
		burn(EACH_US);
	else if (path & 1)
		left(path >> 1, depth - 1);
	else
		right(path >> 1, depth - 1);
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	long stacks = number_argument(argc, argv, 1, 1000);
	int depth = (int)number_argument(argc, argv, 3, 16);

	for (long rounds = number_argument(argc, argv, 2, 1); rounds > 0; rounds--)
		for (long path = 0; path < stacks; path++)
			descend(path, depth);
	return 0;
}
