/*
 * What the container registry knew at the end of a window. It shares nothing with the registry, so it can go
 * to another thread.
 */
#pragma once

#include "profile/profile.h"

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
	struct container_memory memory;
};

/* Also a systemd unit, or a plain cgroup that is the target or has a quota. No string is NULL. */
struct container_report {
	const char *name;
	const char *id;
	/* "docker", "podman", "containerd", "cri-o", "lxc", "runc", "systemd", "cgroup"... */
	const char *runtime;
	const char *pod;
	const char *pod_namespace;
	struct container_figures figures;
};

struct placement {
	const char *cgroup; /* the path, UNKNOWN_CGROUP_NAME, or "" if none was recorded */
	const struct container_report *container; /* or NULL */
};

struct container_window;

/* Knows every id that was handed out in the window or the one before; any other gives { "", NULL }. */
struct placement container_window_find(const struct container_window *window, placement_id id);

/* The containers to report: those sampled, other cgroups that throttled them, or else the target. */
size_t container_window_count(const struct container_window *window);
const struct container_report *container_window_at(const struct container_window *window, size_t index);
void container_window_free(struct container_window *window);

/* For the registry. Both copy their strings, and what they return lasts as long as the window. */
NEVER_NULL struct container_window *container_window_new(void);
const struct container_report *container_window_add_container(struct container_window *window,
							      const struct container_report *report,
							      bool is_listed);
void container_window_add_placement(struct container_window *window, placement_id id,
				    struct placement placement);
