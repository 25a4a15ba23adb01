/* From the name of a running container or pod to its cgroups. An unknown or ambiguous one lists the
 * candidates. */
#pragma once

#include "containers/list.h"

/* A name, NAMESPACE/POD/NAME or POD/NAME under Kubernetes, or a unique prefix of an id. */
struct error *container_target_of_name(struct cgroup_target *target, const struct cgroups *cgroups,
				       const char *name);

/* [NAMESPACE/]NAME. */
struct error *container_target_of_pod(struct cgroup_target *target, const struct cgroups *cgroups,
				      const char *name);

/* The same two, among the containers of a list. */
struct error *container_target_pick(struct cgroup_target *target, const container_list *list,
				    const char *name);
struct error *container_target_pick_pod(struct cgroup_target *target, const container_list *list,
					const char *name);
