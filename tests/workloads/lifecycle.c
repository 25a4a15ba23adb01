/*
 * Changes its identity as it runs. Each phase spends the same CPU time in a function of its own.
 * Usage: lifecycle MILLISECONDS NEXT_PROGRAM [ARG...]
 */
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static long phase_us;

#define PHASE(name)             \
	FRAME void name(void)   \
	{                       \
		burn(phase_us); \
		KEEP_FRAME();   \
	}

PHASE(before_rename)
PHASE(after_rename)
PHASE(in_forked_child)
PHASE(in_named_thread)

FRAME void *run_thread(void *name)
{
	prctl(PR_SET_NAME, name);
	in_named_thread();
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc < 3)
		return 2;
	phase_us = number_argument(argc, argv, 1, 0) * 1000;
	before_rename();
	prctl(PR_SET_NAME, "renamed");
	after_rename();

	if (fork() == 0) {
		in_forked_child();
		_exit(0);
	}
	wait(NULL);

	pthread_create(&thread, NULL, run_thread, "helper");
	pthread_join(thread, NULL);

	execv(argv[2], argv + 2);
	return 127;
}
