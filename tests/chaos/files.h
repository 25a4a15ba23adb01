/*
 * What the spawner and the generated programs share: chance, the log of what they did, and replacing files.
 */
#pragma once

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

/* These leave no frame of their own. */
#define INLINED static inline __attribute__((always_inline))

INLINED unsigned pick(unsigned long *seed, unsigned count)
{
	*seed = *seed * 6364136223846793005UL + 1442695040888963407UL;
	return (unsigned)(*seed >> 33) % count;
}

INLINED void note(const char *disturbance)
{
	int fd = open("../disturbances", O_WRONLY | O_APPEND | O_CLOEXEC);

	dprintf(fd, "%s\n", disturbance);
	close(fd);
}

/*
 * Gives `path` the content of a unit. A running program cannot be written to, so it is always renamed over.
 */
INLINED void install(unsigned long *seed, char kind, unsigned unit, const char *path)
{
	char source[32];

	snprintf(source, sizeof(source), "../../units/%c%u", kind, unit);

	int from = open(source, O_RDONLY | O_CLOEXEC);
	int in_place = pick(seed, 2) ? open(path, O_WRONLY | O_TRUNC | O_CLOEXEC) : -1;
	int to = in_place >= 0 ? in_place : open("new", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0755);

	if (from < 0 || to < 0)
		err(1, "%s", source);
	while (sendfile(to, from, NULL, 1 << 20) > 0)
		continue;
	close(from);
	close(to);
	if (in_place < 0 && rename("new", path))
		err(1, "%s", path);
	note(in_place >= 0 ? "replaced in place" : "replaced by rename");
}

/*
 * All programs run from the same two files. A link gives the process the name of the program that is in it.
 */
INLINED void run_some_program(unsigned long *seed, const char *rounds)
{
	const char *file = pick(seed, 2) ? "first" : "second";
	unsigned unit = pick(seed, PROGRAMS);
	char link[16], next_seed[16];

	install(seed, 'p', unit, file);
	snprintf(link, sizeof(link), "./p%u", unit);
	snprintf(next_seed, sizeof(next_seed), "%u", pick(seed, 1 << 30));
	unlink(link);
	if (!symlink(file, link))
		execl(link, file, next_seed, rounds, (char *)NULL);
	err(1, "%s", link);
}
