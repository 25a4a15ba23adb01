/*
 * Moves its own code into other memory at the same address, as huge-page loaders do, and then spins in
 * main;outer;inner. Usage: copied_text anonymous|file|whole|remapped|half CPU_MILLISECONDS
 */
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;
static const char *way;

/* The alignment puts the two functions in different pages. */
__attribute__((noinline, aligned(65536))) static void inner(void)
{
	for (int i = 0; i < 1000000; i++)
		sink++;
}

__attribute__((noinline, aligned(65536))) static void outer(long milliseconds)
{
	while (clock() < milliseconds * (CLOCKS_PER_SEC / 1000))
		inner();
	sink++;
}

static bool is(const char *name)
{
	return !strcmp(way, name);
}

static void move(char *start, size_t size, int protection)
{
	int fd = is("file") || is("remapped") ? (int)syscall(SYS_memfd_create, "text", 0) : -1;
	bool is_sized = fd < 0 || !ftruncate(fd, (off_t)size);
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE,
			  fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);

	if (!is_sized || copy == MAP_FAILED)
		exit(1);
	memcpy(copy, start, size);
	/* The kernel reports mmap, but not mremap. */
	if (is("remapped")
		    ? mmap(start, size, protection, MAP_PRIVATE | MAP_FIXED, fd, 0) != start
		    : mprotect(copy, size, protection) || syscall(SYS_mremap, copy, size, size,
								  MREMAP_MAYMOVE | MREMAP_FIXED, start) == -1)
		exit(1);
}

static int move_program(struct dl_phdr_info *program, size_t size __attribute__((unused)),
			void *context __attribute__((unused)))
{
	uintptr_t page = sysconf(_SC_PAGESIZE);

	for (int i = 0; i < program->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
		uintptr_t start = (program->dlpi_addr + segment->p_vaddr) & -page;
		uintptr_t end = (program->dlpi_addr + segment->p_vaddr + segment->p_memsz + page - 1) & -page;

		if (segment->p_type != PT_LOAD || !(is("whole") || segment->p_flags & PF_X))
			continue;
		if (is("half")) {
			start = (uintptr_t)inner;
			end = start + page;
		}
		move((char *)start, end - start,
		     PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0) |
			     (segment->p_flags & PF_W ? PROT_WRITE : 0));
	}
	return 1;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	way = argv[1];
	dl_iterate_phdr(move_program, NULL);
	puts("ready");
	fflush(stdout);
	outer(strtol(argv[2], NULL, 10));
	return 0;
}
