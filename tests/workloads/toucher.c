/* Takes one page fault for each of PAGES fresh pages, then naps NAPS times. Usage: toucher PAGES NAPS. */
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

FRAME void touch_pages(volatile char *pages, long count, long size)
{
	for (long i = 0; i < count; i++)
		pages[i * size] = 1;
}

FRAME void take_naps(long count)
{
	for (long i = 0; i < count; i++)
		usleep(1000);
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	long count = number_argument(argc, argv, 1, 20000);
	long size = sysconf(_SC_PAGESIZE);
	char *pages = mmap(NULL, count * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		return 1;
	madvise(pages, count * size, MADV_NOHUGEPAGE);
	touch_pages(pages, count, size);
	take_naps(number_argument(argc, argv, 2, 0));
	return 0;
}
