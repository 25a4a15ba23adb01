/* What a cgroup's path says of the containers and units that it lies in. */
#pragma once

#include <sys/types.h>

#include "base/alloc.h"

#define CONTAINER_ID_DIGITS 64
#define CONTAINER_NAME_SIZE 256

enum container_kind {
	CONTAINER_NONE,
	CONTAINER_PLAIN_CGROUP,
	CONTAINER_UNIT,
	CONTAINER_UNNAMED, /* goes by its short id */
	CONTAINER_NAMED,
};

/* A plain value. A later `kind` is a more exact identification of the same cgroup. */
struct container_identity {
	enum container_kind kind;
	size_t path_len; /* the container's own cgroup is this much of the path */
	const char *runtime;
	char name[CONTAINER_NAME_SIZE];
	char id[CONTAINER_NAME_SIZE];
	char pod[CONTAINER_NAME_SIZE];
	char pod_namespace[CONTAINER_NAME_SIZE];
};

static inline bool container_is_real(const struct container_identity *identity)
{
	return identity->kind >= CONTAINER_UNNAMED;
}

/* Whether the last component of the first `len` bytes of `path` is a container or a unit, and which. */
bool container_path_recognise(const char *path, size_t len, struct container_identity *identity);

/* Whether `text` starts with a runtime's full id. */
bool container_starts_with_id(const char *text);

/* The user who may make cgroups at this path, as rootless runtimes do; 0 if only root may. */
uid_t container_path_owner(const char *path);
