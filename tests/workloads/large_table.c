/*
 * A program whose unwind table takes more than 2 MB. It spins in an ordinary function.
 * Usage: large_table MILLISECONDS
 */
#include "burn.h"

/* Never run. Each instruction has a rule that differs from the one before, and so a row of its own. */
__asm__(".pushsection .text\n"
	".rept 3000\n"
	".cfi_startproc\n"
	".rept 100\n"
	"nop\n.cfi_adjust_cfa_offset 16\n"
	"nop\n.cfi_adjust_cfa_offset -16\n"
	".endr\n"
	".cfi_endproc\n"
	".endr\n"
	".popsection\n");

FRAME void work(long milliseconds)
{
	burn(milliseconds * 1000);
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	work(number_argument(argc, argv, 1, 1000));
	return 0;
}
