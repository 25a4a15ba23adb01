/* Which containers a recording on this host could select and name. */
#pragma once

#include "host/cgroup/cgroup.h"

struct container_census {
	size_t containers;
	size_t unnamed; /* of those: known only by their ids */
	size_t units;
	char runtimes[128]; /* "docker, podman" */
};

struct container_census container_census_take(const struct cgroups *cgroups);
