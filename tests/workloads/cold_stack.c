/*
 * cold_stack HOW: a thread that computes and naps below outer frames that it never touches again. HOW says
 * what becomes of their pages:
 *
 *   idle      nothing: NUMA balancing may make them inaccessible
 *   protect   they get the page table entries that NUMA balancing would give them
 *   huge      the same, in one transparent huge page
 *   swap      they are swapped out
 *
 * It creates the file `ready` once that is done.
 */
#include <err.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "burn.h"

enum {
	BUFFER_BYTES = 96 * 1024
};

static const char *how;
static char *cold_start;
static size_t cold_size; /* one page */

FRAME void cool(void)
{
	if (!strcmp(how, "swap") ? madvise(cold_start, cold_size, MADV_PAGEOUT)
				 : strcmp(how, "idle") != 0 && mprotect(cold_start, cold_size, PROT_NONE))
		err(1, "%s", how);
	fclose(fopen("ready", "w"));
}

FRAME void nap(void)
{
	usleep(2000);
	KEEP_FRAME();
}

FRAME void serve(void)
{
	cool();
	for (;;) {
		burn(10000);
		nap();
	}
}

/* Its frame holds `distance` bytes, so the cold pages begin well above the frames that are in use. */
FRAME void inner(size_t distance)
{
	char buffer[distance];

	__asm__ volatile("" : : "r"(buffer) : "memory");
	serve();
	KEEP_FRAME();
}

FRAME void middle(void)
{
	char *here = (char *)&here;

	cold_start = here - (uintptr_t)here % cold_size;
	inner(here - cold_start + BUFFER_BYTES);
	KEEP_FRAME();
}

/* Keeps the cold page away from the thread's control block, which is at the top of the stack. */
FRAME void *outer(void *unused)
{
	char buffer[cold_size + BUFFER_BYTES];

	__asm__ volatile("" : : "r"(buffer) : "memory");
	middle();
	KEEP_FRAME();
	return unused;
}

int main(int argc, char **argv)
{
	size_t page = getpagesize();
	size_t huge_page = page * (page / sizeof(uint64_t));
	char *stack = aligned_alloc(huge_page, 3 * huge_page);
	pthread_attr_t attributes;
	pthread_t thread;

	/* So that the profiler keeps up on a small machine. */
	setpriority(PRIO_PROCESS, 0, 19);
	how = argc > 1 ? argv[1] : "idle";
	cold_size = strcmp(how, "huge") != 0 ? page : huge_page;
	madvise(stack, 3 * huge_page, cold_size == page ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack, 3 * huge_page);
	pthread_create(&thread, &attributes, outer, NULL);
	pthread_join(thread, NULL);
}
