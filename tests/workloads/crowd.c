/*
 * Loads that strain a profiler. Each prints the microseconds of CPU time that it and its children used.
 * Usage: crowd forks COUNT MICROSECONDS    short-lived children, a few at a time
 *        crowd threads COUNT MICROSECONDS  threads that are all alive at once
 *        crowd pool COUNT MICROSECONDS     the same, but they work in turn, once standard input has ended
 *        crowd depth FRAMES MICROSECONDS   one deep stack
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

enum {
	CHILDREN_AT_ONCE = 8,
	THREAD_STACK_SIZE = 256 * 1024
};

static long each_us;
static bool is_pool;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t all_done;

FRAME void short_life(void)
{
	burn(each_us);
	KEEP_FRAME();
}

FRAME void fork_many(long count)
{
	for (long i = 0; i < count; i++) {
		if (i >= CHILDREN_AT_ONCE)
			wait(NULL);
		if (fork() == 0) {
			short_life();
			_exit(0);
		}
	}
	while (wait(NULL) > 0)
		continue;
}

FRAME void *one_of_many(void *unused)
{
	if (is_pool)
		pthread_mutex_lock(&turn);
	short_life();
	if (is_pool)
		pthread_mutex_unlock(&turn);
	pthread_barrier_wait(&all_done);
	return unused;
}

FRAME void start_many(long count)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_barrier_init(&all_done, NULL, count + 1);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	pthread_mutex_lock(&turn);
	for (long i = 0; i < count; i++)
		if (pthread_create(&thread, &attributes, one_of_many, NULL) != 0)
			exit(1);
	while (is_pool && getchar() != EOF)
		continue;
	pthread_mutex_unlock(&turn);
	pthread_barrier_wait(&all_done);
}

FRAME void descend(long frames)
{
	if (frames > 1)
		descend(frames - 1);
	else
		burn(each_us);
	KEEP_FRAME();
}

static long used_us(int who)
{
	struct rusage usage;

	getrusage(who, &usage);
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 + usage.ru_utime.tv_usec +
	       usage.ru_stime.tv_usec;
}

int main(int argc, char **argv)
{
	long count = number_argument(argc, argv, 2, 0);

	if (argc != 4)
		return 2;
	each_us = number_argument(argc, argv, 3, 0);
	is_pool = strcmp(argv[1], "pool") == 0;
	if (strcmp(argv[1], "forks") == 0)
		fork_many(count);
	else if (strcmp(argv[1], "threads") == 0 || is_pool)
		start_many(count);
	else
		descend(count);
	printf("%ld\n", used_us(RUSAGE_SELF) + used_us(RUSAGE_CHILDREN));
	return 0;
}
