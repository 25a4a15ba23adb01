/* From the name of a running container or pod to its cgroups. An unknown or ambiguous one lists the
 * candidates. */
#pragma once

#include "host/cgroup.h"

/* A name, NAMESPACE/POD/NAME or POD/NAME under Kubernetes, or a unique prefix of an id. */
struct error *container_target_of_name(struct cgroup_target *target, const struct cgroups *cgroups,
				       const char *name);

/* [NAMESPACE/]NAME. */
struct error *container_target_of_pod(struct cgroup_target *target, const struct cgroups *cgroups,
				      const char *name);
