/* Where each runtime keeps the names of its containers. No daemon is ever asked. */
#pragma once

#include "containers/files.h"
#include "containers/path.h"

/* A container whose cgroup can be at any path, as runc and crun allow. */
struct placed_container {
	const char *cgroup;
	const char *id;
	const char *runtime;
};

/* The state below one root directory. Set `root_fd`, and zero the rest. */
struct runtime_state {
	int root_fd;
	struct state_document lists[2]; /* podman's, which name all its containers: worth keeping */
	VEC(struct placed_container) placed;
	struct arena placed_arena;
	uint64_t placed_until_ns; /* when `placed` goes stale */
};

/*
 * Names a container that is known by its id. An `owner` other than 0 is looked up in that user's files alone.
 */
bool runtime_state_name(struct runtime_state *state, uid_t owner, struct container_identity *identity);

/* The container whose own cgroup is the first `len` bytes of `path`, if it was started by name. */
bool runtime_state_find_placed(struct runtime_state *state, const char *path, size_t len,
			       struct container_identity *identity);

/* Also closes `root_fd`. */
void runtime_state_free(struct runtime_state *state);
