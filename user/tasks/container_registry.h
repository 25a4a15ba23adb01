/*
 * Where samples ran: from their cgroup ids to a path and a container, and each container's CPU figures for a
 * window. For one thread at a time. It keeps no file of any container open.
 */
#pragma once

#include "host/cgroup.h"

/* Stands for one pair of cgroup ids. Never reused; 0 is "unknown". */
typedef uint32_t placement_id;

/* As in struct profile_container. */
struct container_figures {
	uint64_t usage_ns;
	uint64_t quota_millicores;
	uint64_t periods;
	uint64_t throttled_periods;
	uint64_t throttled_ns;
	uint64_t pressure_ns;
	bool has_cpu_figures;
	bool has_pressure;
};

/* Also a systemd unit, or a plain cgroup that is the target or has a quota. No string is NULL. */
struct container_report {
	const char *name;
	const char *id;
	const char *runtime; /* "docker", "podman", "containerd", "cri-o", "lxc", "runc", "systemd",
				"cgroup"... */
	const char *pod;
	const char *pod_namespace;
	struct container_figures figures;
};

struct placement {
	const char *cgroup;                       /* the path; "" if it had gone before we could look */
	const struct container_report *container; /* or NULL */
};

struct container_registry;

/* A finished window. It shares nothing with the registry, so it can go to another thread. */
struct container_window;

/* `cgroups` must outlive the registry. */
NEVER_NULL struct container_registry *container_registry_new(const struct cgroups *cgroups);
void container_registry_free(struct container_registry *registry);

/* Call whichever fits the target just before sampling starts: they take the first readings. Figures of a
 * container that none of them covers count from its first sample. */
void container_registry_watch_all(struct container_registry *registry);
void container_registry_watch_target(struct container_registry *registry, const struct cgroup_target *target);
void container_registry_watch_process(struct container_registry *registry, pid_t pid);

/* Call for every sample, promptly: a removed cgroup has no name. After the first time it is one hash lookup.
 * `v1_id` is in cgroups->v1_cpu, or 0. `pid` is a hint, and may be 0 or gone. */
placement_id container_registry_place(struct container_registry *registry, uint64_t v2_id, uint64_t v1_id,
				      pid_t pid);

/* Call about every 200 ms, so that a container that exits leaves its last figures. Its work is bounded. */
void container_registry_poll(struct container_registry *registry);

/* Ends the window, starts the next, and forgets what has gone. The caller frees the result. */
NEVER_NULL struct container_window *container_registry_end_window(struct container_registry *registry);

/* Knows every id that was handed out in the window or the one before; any other gives { "", NULL }. */
struct placement container_window_find(const struct container_window *window, placement_id id);

/* The containers to report: those sampled, and those watched that were throttled or are the target. */
size_t container_window_count(const struct container_window *window);
const struct container_report *container_window_at(const struct container_window *window, size_t index);
void container_window_free(struct container_window *window);
