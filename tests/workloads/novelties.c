/*
 * A storm of short processes, each from a binary that never existed before: a copy of this one with another
 * build id and another name, which is deleted after its run.
 * Usage: novelties DIRECTORY COUNT REST_MILLISECONDS. With a count of 0 it goes on for ever.
 */
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

enum {
	RUN_US = 4000
};

static char *find_build_id(char *image, size_t size)
{
	const struct {
		Elf64_Word type;
		char owner[4];
	} tail = { NT_GNU_BUILD_ID, "GNU" };
	char *note = memmem(image, size, &tail, sizeof(tail));

	if (!note)
		errx(1, "this program has no build id");
	return note + sizeof(tail);
}

static void run_copy(const char *path, const char *image, ssize_t size)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0700);
	int status = 0;

	if (fd < 0 || write(fd, image, size) != size || close(fd))
		err(1, "%s", path);
	if (!fork()) {
		execl(path, path, NULL);
		err(1, "%s", path);
	}
	if (wait(&status) < 0 || status || unlink(path))
		errx(1, "%s failed", path);
}

int main(int argc, char **argv)
{
	static char image[1 << 20];

	if (argc == 1) {
		burn(RUN_US);
		return 0;
	}

	ssize_t size = read(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), image, sizeof(image));
	long count = number_argument(argc, argv, 2, 0);

	if (size <= 0)
		err(1, "/proc/self/exe");

	char *build_id = find_build_id(image, size);

	for (long serial = 1; !count || serial <= count; serial++) {
		char path[4096];

		memcpy(build_id, &serial, sizeof(serial));
		snprintf(path, sizeof(path), "%s/new-%ld", argv[1], serial);
		run_copy(path, image, size);
		usleep(number_argument(argc, argv, 3, 0) * 1000);
	}
	return 0;
}
