/* Which container a cgroup belongs to: its path, completed from the runtimes' state. */
#pragma once

#include "containers/runtimes.h"

/* Zero knows no state, and names by the path alone. */
struct container_names {
	struct runtime_state states[2];
	size_t state_count;
};

/* Looks below our own root and, where that is another, below pid 1's: the host's, if we share its pids. */
struct container_names container_names_of_host(void);

/* Adds a root directory to look below, unless it is known, out of reach or one too many. */
void container_names_add_root(struct container_names *names, const char *path);
void container_names_free(struct container_names *names);

/* The innermost container with a name, else the outermost container, else the innermost unit, else
 * CONTAINER_NONE. So units and unknown containers inside a container count as that container. */
struct container_identity container_names_identify(struct container_names *names, const char *path);
