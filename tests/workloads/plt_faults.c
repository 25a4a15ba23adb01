/*
 * Takes COUNT page faults on the first instruction of strlen's PLT stub. Usage: plt_faults COUNT.
 * A timer may never land on a stub, which is one instruction long. A page fault does so every time.
 */
#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

/* The largest page, and the most that the kernel maps around one fault. */
#define BLOCK 65536

/* The caller has a block to itself, so that it stays mapped while the stubs are not. */
__asm__(".pushsection own_block, \"ax\"; .subsection 1; .balign 65536; .popsection");

static uintptr_t code_start, code_end;
static volatile size_t sink;

static int find_code(struct dl_phdr_info *program, size_t size, void *unused)
{
	uintptr_t page_mask = sysconf(_SC_PAGESIZE) - 1;

	(void)size;
	(void)unused;
	for (int i = 0; i < program->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
		uintptr_t start = program->dlpi_addr + segment->p_vaddr;

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		code_start = code_start ?: start & ~page_mask;
		code_end = start + segment->p_memsz;
	}
	return 1;
}

FRAME __attribute__((section("own_block"), aligned(BLOCK))) void call_stub(long count)
{
	const char *volatile text = "";
	uintptr_t own = (uintptr_t)call_stub;
	/* Called without its stub, which would map the stubs again. */
	int (*volatile advise)(void *, size_t, int) = madvise;

	for (long i = 0; i < count; i++) {
		if (code_start < own)
			advise((void *)code_start, own - code_start, MADV_DONTNEED);
		if (code_end > own + BLOCK)
			advise((void *)(own + BLOCK), code_end - own - BLOCK, MADV_DONTNEED);
		sink = strlen(text);
	}
}

int main(int argc, char **argv)
{
	dl_iterate_phdr(find_code, NULL);
	call_stub(number_argument(argc, argv, 1, 0));
	KEEP_FRAME();
	return 0;
}
