/* The containers whose figures are being followed. Part of the container registry. */
#pragma once

#include "containers/path.h"
#include "containers/window.h"
#include "host/cgroup/memory.h"

struct metered_container {
	struct container_identity identity;
	char *path;
	const struct cgroup_hierarchy *hierarchy;
	uint64_t cgroup_id;
	struct cgroup_meter meter;
	struct cgroup_memory_meter memory;
	bool is_replaced; /* another container has its path now */
	bool is_target;
	bool is_watched; /* it is or holds the target, whose memory may grow without a sample of CPU time */
	bool has_run;    /* sampled in this window, and not known to have gone */

	/* For the window that is being closed. */
	bool is_referenced;
	bool is_listed;
	const struct container_report *report;
};

/* Set `cgroups`, and zero the rest. */
struct container_meters {
	const struct cgroups *cgroups;
	VEC(struct metered_container *) containers;
	size_t next_to_poll;
	uint64_t newest_v2_id; /* when the window started. Ids rise, so a greater one was made in it. */
	uint64_t newest_v1_id;
};

/* The entry of the container whose own cgroup is `identity->path_len` bytes of `path`; a new one takes its
 * first reading. A better identity replaces the one it had. */
NEVER_NULL struct metered_container *container_meters_get(struct container_meters *meters,
							  const struct cgroup_hierarchy *hierarchy,
							  const char *path,
							  const struct container_identity *identity);

/* Reads a few of those that have run, each in its turn. */
void container_meters_poll(struct container_meters *meters);

/* Takes the readings that end one window and start the next. */
void container_meters_read_all(struct container_meters *meters);

/* Gives a `report` to those that are referenced or listed. */
void container_meters_report(struct container_meters *meters, struct container_window *window);

/* Also forgets those that have gone, unless they are referenced. */
void container_meters_start_window(struct container_meters *meters);
void container_meters_free(struct container_meters *meters);
