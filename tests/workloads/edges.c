/* Code at the edges of naming. Built as a library, or with -DPROGRAM as a program that runs its hidden part.
 */
#include <string.h>

#include "burn.h"

static inline __attribute__((always_inline)) void inner(long microseconds)
{
	burn(microseconds); /* the line of inner */
	KEEP_FRAME();
}

static inline __attribute__((always_inline)) void outer(long microseconds)
{
	inner(microseconds); /* the line of outer */
	KEEP_FRAME();
}

FRAME void hidden(long microseconds)
{
	outer(microseconds); /* the line of hidden */
	KEEP_FRAME();
}

/* The public name is neither the first, nor the strong one, nor the shortest. */
__attribute__((noinline)) void __do(long microseconds) /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
{
	hidden(microseconds);
	KEEP_FRAME();
}
void exported(long microseconds) __attribute__((weak, alias("__do")));

size_t through_plt(const char *text)
{
	return strlen(text) + (size_t)getenv(text);
}

/* With its address taken, a function gets another kind of stub. */
void *also_by_address(void)
{
	return (void *)getenv;
}

/* No size, but unwind information; then, after a gap, code with unwind information and no symbol. */
__asm__(".pushsection .text\n"
	".globl unsized\n"
	"unsized: .cfi_startproc\n .fill 16, 1, 0\n .cfi_endproc\n"
	".fill 16, 1, 0\n"
	".cfi_startproc\n .fill 16, 1, 0\n .cfi_endproc\n"
	".globl bare_label\n"
	"bare_label: .fill 16, 1, 0\n"
	".popsection");

#ifdef PROGRAM
int main(int argc, char **argv)
{
	exported(1000 * number_argument(argc, argv, 1, 100));
	KEEP_FRAME();
	return 0;
}
#endif
