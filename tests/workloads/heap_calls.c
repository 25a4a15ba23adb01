/*
 * Allocates known amounts. If the file "hold" exists, it first waits for its removal.
 *   heap_calls each            each with_* function allocates 100 blocks of 1,000 bytes, and frees 60
 *   heap_calls leak COUNT [US] leaks 1 KB beside a buffer of 64 KB that it frees, and then sleeps for US
 *   heap_calls exec            runs `heap_calls leak 10` from within exit()
 *   heap_calls busy            allocates and frees until the file "ready" is removed
 */
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "burn.h"

#define BLOCKS 100
#define FREED 60
#define SIZE 1000

static void *volatile blocks[BLOCKS];
static void *volatile nothing;
static volatile size_t too_much = SIZE_MAX / 2;

static void free_some(void)
{
	for (int i = 0; i < FREED; i++)
		free(blocks[i]);
}

#define WITH(name, expression)                   \
	FRAME void with_##name(void)             \
	{                                        \
		for (int i = 0; i < BLOCKS; i++) \
			blocks[i] = expression;  \
	}

WITH(malloc, malloc(SIZE))
WITH(calloc, calloc(10, SIZE / 10))
WITH(realloc, realloc(nothing, SIZE))
WITH(reallocarray, reallocarray(nothing, 10, SIZE / 10))
WITH(memalign, memalign(256, SIZE))
WITH(aligned_alloc, aligned_alloc(8, SIZE))
WITH(posix_memalign, posix_memalign((void **)&blocks[i], 256, SIZE) ? NULL : blocks[i])
WITH(growth, realloc(blocks[i], SIZE))

FRAME void before_growth(void)
{
	for (int i = 0; i < BLOCKS; i++)
		blocks[i] = malloc(10);
}

FRAME void failing(void)
{
	void *block = (void *)blocks;

	blocks[0] = malloc(too_much);
	blocks[1] = posix_memalign(&block, 256, too_much) ? NULL : block;
}

/* The blocks are freed by another thread than the one that allocated them. */
static void *run_in_thread(void *function)
{
	((void (*)(void))function)();
	return NULL;
}

static void call_each(void)
{
	void (*const functions[])(void) = { with_malloc,        with_calloc,   with_realloc,
					    with_reallocarray,  with_memalign, with_aligned_alloc,
					    with_posix_memalign };
	pthread_t thread;

	for (size_t i = 0; i < sizeof(functions) / sizeof(*functions); i++) {
		pthread_create(&thread, NULL, run_in_thread, functions[i]);
		pthread_join(thread, NULL);
		free_some();
	}
	failing();
	before_growth();
	with_growth();
	free_some();
}

FRAME void use_buffer(void)
{
	blocks[0] = malloc(64 << 10);
	memset(blocks[0], 1, 64 << 10);
	free(blocks[0]);
}

FRAME void leak(void)
{
	blocks[1] = malloc(1 << 10);
}

FRAME void churn(void)
{
	for (int i = 0; i < 1000; i++) {
		blocks[0] = malloc(100);
		free(blocks[0]);
	}
}

static void run_again(void)
{
	execl("/proc/self/exe", "heap_calls", "leak", "10", NULL);
}

int main(int argc, char **argv)
{
	close(creat("ready", 0600));
	while (!access("hold", F_OK))
		usleep(2000);
	if (!strcmp(argv[1], "each"))
		call_each();
	if (!strcmp(argv[1], "exec"))
		atexit(run_again);
	while (!strcmp(argv[1], "busy") && !access("ready", F_OK))
		churn();
	for (long i = argc > 2 ? strtol(argv[2], NULL, 10) : 0; i > 0; i--) {
		use_buffer();
		leak();
		if (argc > 3)
			usleep(strtol(argv[3], NULL, 10));
	}
	return 0;
}
