/* The containers and units that are running now. */
#pragma once

#include "containers/names.h"
#include "host/cgroup/cgroup.h"

struct running_container {
	struct container_identity identity;
	const struct cgroup_hierarchy *hierarchy; /* v2, if its tasks are there */
	char *path;
	uint64_t cgroup_id;
};

typedef VEC(struct running_container) container_list;

/* In the order of their namespaces, pods and names. */
container_list container_list_running(const struct cgroups *cgroups, struct container_names *names);
void container_list_free(container_list *list);
