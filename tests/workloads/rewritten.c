/*
 * rewritten HOW COUNT MICROSECONDS FILE: writes COUNT versions of FILE to one path, and runs each for a
 * moment. FILE is a build of this source. Its versions differ only in the name of one function,
 * version_NNNNN, which is called by `even` or by `odd` according to its number.
 *
 * HOW is overwrite; preserve, which also restores the mtime; delete; rename; or library, which overwrites a
 * library between dlclose and dlopen.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#define PATH "./current"
#define DIGITS 5

static char bytes[1 << 20];

FRAME void version_00000(long microseconds)
{
	for (long end = thread_cpu_us() + microseconds; thread_cpu_us() < end;)
		for (int i = 0; i < 20000; i++)
			KEEP_FRAME();
}

void (*const entry)(long) = version_00000;

FRAME void even(void (*run)(long), long microseconds)
{
	run(microseconds);
	KEEP_FRAME();
}

FRAME void odd(void (*run)(long), long microseconds)
{
	run(microseconds);
	KEEP_FRAME();
}

static bool write_version(const char *how, size_t size)
{
	const struct timespec long_ago[] = { { 1000000000, 1 }, { 1000000000, 1 } };
	bool renames = !strcmp(how, "rename");

	if (!strcmp(how, "delete"))
		unlink(PATH);

	int fd = open(renames ? "next" : PATH, O_WRONLY | O_CREAT | O_TRUNC, 0755);

	return write(fd, bytes, size) == (ssize_t)size &&
	       (strcmp(how, "preserve") != 0 || !futimens(fd, long_ago)) && !close(fd) &&
	       (!renames || !rename("next", PATH));
}

static bool run_version(const char *how, bool is_odd, char *microseconds)
{
	char *arguments[] = { PATH, is_odd ? "odd" : "even", microseconds, NULL };
	pid_t pid;

	if (strcmp(how, "library") != 0)
		return !posix_spawn(&pid, PATH, NULL, NULL, arguments, NULL) && waitpid(pid, NULL, 0) == pid;

	void *library = dlopen(PATH, RTLD_NOW);

	if (library)
		(is_odd ? odd : even)(*(void (**)(long))dlsym(library, "entry"),
				      strtol(microseconds, NULL, 10));
	return library && !dlclose(library);
}

int main(int argc, char **argv)
{
	if (argc == 3) {
		(strcmp(argv[1], "odd") ? even : odd)(entry, number_argument(argc, argv, 2, 0));
		return 0;
	}

	ssize_t size = argc == 5 ? read(open(argv[4], O_RDONLY), bytes, sizeof(bytes)) : 0;
	char *digits = NULL;

	for (ssize_t at = 0; at + 16 < size; at++)
		if (!strncmp(bytes + at, "version_", 8) && bytes[at + 8] == '0')
			digits = bytes + at + 8;
	for (int i = 0; digits && i < number_argument(argc, argv, 2, 0); i++) {
		snprintf(digits, DIGITS + 1, "%05u", (unsigned short)i);
		if (!write_version(argv[1], size) || !run_version(argv[1], i % 2, argv[3]))
			return 1;
	}
	return !digits;
}
