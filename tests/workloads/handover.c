/*
 * One thread wakes another through a pipe, from a call that is inlined two deep: wake_often > middle > inner.
 * Usage: handover ROUNDS
 */
#include <pthread.h>
#include <unistd.h>

#include "burn.h"

#define INLINED static inline __attribute__((always_inline))

static int ends[2];

INLINED void inner(void)
{
	if (write(ends[1], "", 1) != 1)
		exit(1);
}

INLINED void middle(void)
{
	usleep(20000);
	inner();
}

FRAME void *wake_often(void *unused)
{
	for (;;)
		middle();
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	char byte;

	if (pipe(ends) || pthread_create(&thread, NULL, wake_often, NULL))
		return 1;
	for (long rounds = number_argument(argc, argv, 1, 50); rounds > 0; rounds--)
		if (read(ends[0], &byte, 1) != 1)
			return 1;
	return 0;
}
