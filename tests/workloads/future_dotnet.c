/* Passes for a .NET runtime of version 77, if linked with -rdynamic. It spins below generated code for ever.
 */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

uint64_t g_dacTable[8];
char version[] = "@(#)Version 77.0.1";
const char ballast[2 << 20] = { 1 };

/* Sets up a frame pointer, and calls its argument. */
#ifdef __aarch64__
static const uint32_t method[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000 };
#else
static const uint8_t method[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7 };
#endif

static void spin(void)
{
	puts("ready");
	fflush(stdout);
	for (;;)
		__asm__ volatile("");
}

int main(void)
{
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code, method, sizeof(method));
	__builtin___clear_cache(code, code + sizeof(method));
	((void (*)(void (*)(void)))code)(spin);
	return 1;
}
