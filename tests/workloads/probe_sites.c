/*
 * probe_sites CALLS [threads|fork]: reaches each kind of probe a known number of times. often() makes three
 * quarters of the calls, and seldom() the rest. If the file "hold" exists, it first waits for its removal.
 */
#define _SDT_HAS_SEMAPHORES 1

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#define THREADS 8

__attribute__((section(".probes"))) volatile unsigned short shop_order_semaphore;

static long calls;
static volatile long sink;

FRAME void take_order(void)
{
	if (shop_order_semaphore)
		STAP_PROBE(shop, order);
	sink = getpgid(0);
	sink++;
}

FRAME void *often(void *unused)
{
	for (long i = 0; i < calls * 3 / 4; i++)
		take_order();
	return unused;
}

FRAME void *seldom(void *unused)
{
	for (long i = 0; i < calls / 4; i++)
		take_order();
	return unused;
}

static void wait_while(const char *path)
{
	while (!access(path, F_OK))
		usleep(2000);
}

static void run_threads(void)
{
	pthread_t threads[THREADS];

	calls /= THREADS / 2;
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, i % 2 ? often : seldom, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 2 ? argv[2] : "";

	calls = strtol(argv[1], NULL, 10);
	close(creat("ready", 0600));
	wait_while("hold");
	if (!strcmp(mode, "threads")) {
		run_threads();
		return 0;
	}
	if (!strcmp(mode, "fork") && fork())
		return wait(NULL) < 0;
	wait_while("hold-child");
	often(NULL);
	seldom(NULL);
	return 0;
}
