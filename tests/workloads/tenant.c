/*
 * Uses files in the ways that mislead a profiler. Built with -DWORK=NAME, as a program or a library, it
 * spends its time in the function NAME. With -DPADDED it is large, and so identified by pieces of it. tenant
 * work MS | pulse MS | load LIBRARY MS | daemon MS | map FILE
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

#ifndef WORK
#define WORK alpha
#endif

#ifdef PADDED
__attribute__((used)) static const char padding[3 << 20] = { 1 };
#endif

FRAME void WORK(long milliseconds)
{
	burn(milliseconds * 1000);
	KEEP_FRAME();
}

__attribute__((noinline)) void enter(long milliseconds)
{
	WORK(milliseconds);
	KEEP_FRAME();
}

static int load(const char *path, long milliseconds)
{
	void *library = dlopen(path, RTLD_NOW);
	void (*run)(long) = library ? dlsym(library, "enter") : NULL;

	if (!run)
		return 1;
	run(milliseconds);
	dlclose(library);
	puts("closed");
	fflush(stdout);
	return pause();
}

/* It is first sampled in the moments before it forks and exits. */
static int become_daemon(long milliseconds)
{
	while (access("go", F_OK))
		usleep(50000);
	burn(1500);
	if (fork())
		_exit(0);
	enter(milliseconds);
	return creat("done", 0644) < 0;
}

static int map_without_end(const char *path)
{
	int fd = open(path, O_RDONLY);

	for (unsigned long i = 0; i < 20000; i++) {
		void *wanted = (void *)(0x100000000000UL + i * 0x20000);

		munmap(mmap(wanted, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 0), 4096);
		if (i % 16 == 0)
			usleep(1000);
	}
	return fd < 0;
}

int main(int argc, char **argv)
{
	long milliseconds = number_argument(argc, argv, argc - 1, 0);

	if (argc < 3)
		return 2;
	if (!strcmp(argv[1], "load"))
		return load(argv[2], milliseconds);
	if (!strcmp(argv[1], "daemon"))
		return become_daemon(milliseconds);
	if (!strcmp(argv[1], "map"))
		return map_without_end(argv[2]);
	do
		enter(milliseconds);
	while (!strcmp(argv[1], "pulse") && !usleep(200000));
	return 0;
}
