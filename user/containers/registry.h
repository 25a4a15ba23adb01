/*
 * Where samples ran: from their cgroup ids to a path and a container, and each container's figures for a
 * window. For one thread at a time. It keeps no file of any container open.
 */
#pragma once

#include "containers/window.h"
#include "host/cgroup/cgroup.h"

struct container_registry;

/* `cgroups` must outlive the registry. */
NEVER_NULL struct container_registry *container_registry_new(const struct cgroups *cgroups);
void container_registry_free(struct container_registry *registry);

/* Call whichever fits the target just before sampling starts: they take the first readings. Figures of an
 * older container that none of them covers count from its first sample. */
void container_registry_watch_all(struct container_registry *registry);
void container_registry_watch_target(struct container_registry *registry, const struct cgroup_target *target);
void container_registry_watch_process(struct container_registry *registry, pid_t pid);

/* Call at least once a window for each pair that is sampled, and promptly: a removed cgroup has no name.
 * After the first time it is one hash lookup. `v1_id` is in cgroups->v1_cpu, or 0. `pid` is a hint, and may
 * be 0 or gone. */
placement_id container_registry_place(struct container_registry *registry, uint64_t v2_id, uint64_t v1_id,
				      pid_t pid);

/* Call about every 200 ms, so that a container that exits leaves its last figures. Its work is bounded. */
void container_registry_poll(struct container_registry *registry);

/* Ends the window, starts the next, and forgets what has gone. The caller frees the result. */
NEVER_NULL struct container_window *container_registry_end_window(struct container_registry *registry);
