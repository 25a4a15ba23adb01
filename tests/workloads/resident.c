/*
 * Takes memory in known amounts.
 *
 *   resident ways MB [stay]   each function of `ways` keeps MB, and `passing` frees four times as much.
 *                             With "stay", it prints "ready", works at SIGUSR1, prints "done", and exits
 *                             at the next SIGUSR1.
 *   resident grow KB STEPS    `grow` keeps KB every 10 ms, beside a large mapping that comes and goes
 *   resident steady KB STEPS  the same without that mapping
 *   resident cache FILE MB    writes the file again and again
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))
#define MB (1UL << 20)
#define LARGE (32 * MB)

static void *volatile sink;

INLINED char *map(size_t size, int flags, int advice)
{
	char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0);

	if (bytes == MAP_FAILED)
		exit(1);
	madvise(bytes, size, advice);
	return bytes;
}

INLINED char *touch(char *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += 4096)
		((volatile char *)bytes)[at] = 1;
	return bytes;
}

KEPT static void small_pages(size_t size)
{
	sink = touch(map(size, MAP_PRIVATE, MADV_NOHUGEPAGE), size);
}

KEPT static void huge_pages(size_t size)
{
	char *bytes = map(size + 2 * MB, MAP_PRIVATE, MADV_HUGEPAGE);

	sink = touch(bytes + -(size_t)bytes % (2 * MB), size);
}

KEPT static void populated(size_t size)
{
	sink = map(size, MAP_PRIVATE | MAP_POPULATE, MADV_NOHUGEPAGE);
}

KEPT static void shared(size_t size)
{
	sink = touch(map(size, MAP_SHARED, MADV_NORMAL), size);
}

KEPT static void remapped(size_t size)
{
	char *bytes = touch(map(size, MAP_PRIVATE, MADV_NOHUGEPAGE), size);

	sink = mremap(bytes, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, map(size, MAP_PRIVATE, MADV_NORMAL));
}

KEPT static void read_into(size_t size)
{
	char *bytes = map(size, MAP_PRIVATE, MADV_NOHUGEPAGE);
	int fd = open("/dev/zero", O_RDONLY);

	for (size_t at = 0; at < size; at += MB)
		if (read(fd, bytes + at, MB) < 0)
			exit(1);
	close(fd);
}

KEPT static void half_returned(size_t size)
{
	madvise(touch(map(2 * size, MAP_PRIVATE, MADV_NOHUGEPAGE), 2 * size), size, MADV_DONTNEED);
}

KEPT static void passing(size_t size)
{
	munmap(touch(map(size, MAP_PRIVATE, MADV_NOHUGEPAGE), size), size);
}

/* The child shares all that came before, and takes its own memory with it. */
KEPT static void forked(size_t size)
{
	if (!fork()) {
		touch(map(size, MAP_PRIVATE, MADV_NOHUGEPAGE), size);
		_exit(0);
	}
	wait(NULL);
}

KEPT static void cached(const char *path, size_t size)
{
	static const char zeros[MB];
	int fd = open(path, O_WRONLY | O_CREAT, 0600);

	for (size_t at = 0; at < size; at += MB)
		if (write(fd, zeros, MB) < 0)
			exit(1);
	close(fd);
}

static void ways(size_t size)
{
	passing(4 * size);
	small_pages(size);
	huge_pages(size);
	populated(size);
	shared(size);
	remapped(size);
	read_into(size);
	half_returned(size);
	cached("cached", size);
	forked(size);
}

KEPT static void grow(size_t size)
{
	touch(map(size, MAP_PRIVATE, MADV_NOHUGEPAGE), size);
}

KEPT static char *come_and_go(char *last)
{
	if (!last)
		return touch(map(LARGE, MAP_PRIVATE, MADV_NOHUGEPAGE), LARGE);
	munmap(last, LARGE);
	return NULL;
}

static void say(const char *word)
{
	puts(word);
	fflush(stdout);
}

static void stay_for_ways(size_t size)
{
	sigset_t start;

	sigemptyset(&start);
	sigaddset(&start, SIGUSR1);
	sigprocmask(SIG_BLOCK, &start, NULL);
	say("ready");
	sigwaitinfo(&start, NULL);
	ways(size);
	say("done");
	sigwaitinfo(&start, NULL);
}

int main(int argc, char **argv)
{
	char *large = NULL;

	if (argc == 3 && !strcmp(argv[1], "ways")) {
		ways(strtoul(argv[2], NULL, 10) * MB);
	} else if (argc == 4 && !strcmp(argv[1], "ways")) {
		stay_for_ways(strtoul(argv[2], NULL, 10) * MB);
	} else if (argc == 4 && (!strcmp(argv[1], "grow") || !strcmp(argv[1], "steady"))) {
		for (size_t step = 0; step < strtoul(argv[3], NULL, 10); step++) {
			/* The first fill can be slow in a new guest, so the growth begins after it. */
			if (step % 10 == 0 && !strcmp(argv[1], "grow"))
				large = come_and_go(large);
			grow(strtoul(argv[2], NULL, 10) << 10);
			usleep(10000);
		}
	} else if (argc == 4 && !strcmp(argv[1], "cache")) {
		for (;; usleep(10000))
			cached(argv[2], strtoul(argv[3], NULL, 10) * MB);
	} else {
		return 2;
	}
	return 0;
}
