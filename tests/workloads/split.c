/*
 * Spends its CPU time 60/30/10 in three functions.
 * Usage: split MILLISECONDS [THREADS]. With threads, each is named "worker-N" and spends that much.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"

enum {
	MAX_THREADS = 64,
	ROUND_MS = 500
};

static long total_ms;

FRAME void sixty(long round_us)
{
	burn(round_us * 6 / 10);
	KEEP_FRAME();
}

FRAME void thirty(long round_us)
{
	burn(round_us * 3 / 10);
	KEEP_FRAME();
}

FRAME void ten(long round_us)
{
	burn(round_us / 10);
	KEEP_FRAME();
}

FRAME void *work(void *name)
{
	if (name)
		pthread_setname_np(pthread_self(), name);
	for (long left = total_ms; left > 0; left -= ROUND_MS) {
		long round_us = (left < ROUND_MS ? left : ROUND_MS) * 1000;

		sixty(round_us);
		thirty(round_us);
		ten(round_us);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	long count = number_argument(argc, argv, 2, 0);
	pthread_t threads[MAX_THREADS];
	char names[MAX_THREADS][32];

	total_ms = number_argument(argc, argv, 1, 1000);
	if (count > MAX_THREADS)
		return 2;
	if (!count)
		work(NULL);
	for (long i = 0; i < count; i++) {
		snprintf(names[i], sizeof(names[i]), "worker-%ld", i);
		pthread_create(&threads[i], NULL, work, names[i]);
	}
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
