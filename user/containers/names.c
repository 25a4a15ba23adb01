/* Walks up a cgroup's path, and picks the level that a user would call its container. */
#include "containers/names.h"

#include <fcntl.h>

void container_names_add_root(struct container_names *names, const char *path)
{
	AUTO_CLOSE int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct stat status;
	struct stat known;

	if (fd < 0 || fstat(fd, &status) != 0 || names->state_count == ARRAY_LEN(names->states))
		return;
	for (size_t i = 0; i < names->state_count; i++) {
		if (fstat(names->states[i].root_fd, &known) == 0 && known.st_dev == status.st_dev &&
		    known.st_ino == status.st_ino)
			return;
	}
	names->states[names->state_count++] = (struct runtime_state){ .root_fd = take_fd(&fd) };
}

struct container_names container_names_of_host(void)
{
	struct container_names names = { 0 };

	container_names_add_root(&names, "/");
	container_names_add_root(&names, "/proc/1/root");
	return names;
}

void container_names_free(struct container_names *names)
{
	for (size_t i = 0; i < names->state_count; i++)
		runtime_state_free(&names->states[i]);
	names->state_count = 0;
}

static struct container_identity identify_level(struct container_names *names, const char *path, size_t len)
{
	struct container_identity identity;

	container_path_recognise(path, len, &identity);
	for (size_t i = 0; i < names->state_count && identity.kind != CONTAINER_NAMED; i++) {
		if (identity.kind == CONTAINER_UNNAMED)
			runtime_state_name(&names->states[i], container_path_owner(path), &identity);
		else
			runtime_state_find_placed(&names->states[i], path, len, &identity);
	}
	return identity;
}

struct container_identity container_names_identify(struct container_names *names, const char *path)
{
	struct container_identity best = { .runtime = "" };

	for (size_t len = strlen(path); len > 1 && best.kind != CONTAINER_NAMED; len--) {
		if (path[len] != '/' && path[len] != '\0')
			continue;

		struct container_identity level = identify_level(names, path, len);

		if (level.kind > best.kind || level.kind == CONTAINER_UNNAMED)
			best = level;
	}
	return best;
}
