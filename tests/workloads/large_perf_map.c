/*
 * Writes a perf map of 40 MB, makes the file READY, and spins in generated code. For x86-64.
 * Usage: large_perf_map READY
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	static const unsigned char jump_to_itself[] = { 0xeb, 0xfe };
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "w");

	if (argc != 2 || code == MAP_FAILED || !map)
		err(1, "cannot start");
	memcpy(code, jump_to_itself, sizeof(jump_to_itself));
	for (long i = 0; i < 600000; i++)
		fprintf(map, "%lx 40 a_function_that_was_compiled_and_is_never_run_%ld\n",
			0x10000000 + i * 0x40, i);
	fprintf(map, "%lx 2 spin\n", (unsigned long)code);
	if (fclose(map) || creat(argv[1], 0600) < 0)
		err(1, "cannot write");
	((void (*)(void))code)();
	return 0;
}
