/* The mounted cgroup hierarchies, and the cgroups that a recording targets. */
#pragma once

#include <sys/types.h>

#include "base/text.h"
#include "host/cgroup/hierarchy.h"

#define CGROUP_TARGET_MAX_IDS 16

/* The hierarchies that are mounted. Never changes once open, so threads may share it. */
struct cgroups {
	VEC(struct cgroup_hierarchy) hierarchies;
	const struct cgroup_hierarchy *v2;     /* each of these may be NULL */
	const struct cgroup_hierarchy *v1_cpu; /* samples carry their id in this one, beside their v2 id */
	const struct cgroup_hierarchy *v1_cpuacct;
	const struct cgroup_hierarchy *v1_memory;
};

NEVER_NULL struct cgroups *cgroups_open(void);
void cgroups_close(struct cgroups *cgroups);

/* NULL if it is not mounted. */
const struct cgroup_hierarchy *cgroups_hierarchy(const struct cgroups *cgroups, uint32_t number);

/* Tasks whose cgroup in `hierarchy`, or an ancestor of it, is one of `ids`. */
struct cgroup_target {
	uint32_t hierarchy;
	uint32_t id_count;
	uint64_t ids[CGROUP_TARGET_MAX_IDS];
	char description[256]; /* "container web (podman)", "cgroup /system.slice" */
};

/* `path` is a directory in a cgroup file system, or spelled as in /proc/PID/cgroup. */
struct error *cgroup_target_of_path(struct cgroup_target *target, const struct cgroups *cgroups,
				    const char *path);
struct error *cgroup_target_of_process(struct cgroup_target *target, const struct cgroups *cgroups,
				       pid_t pid);

/* Appends processes in and below the target's cgroups, and stops once `pids` holds `enough`. */
void cgroup_target_add_processes(const struct cgroup_target *target, const struct cgroups *cgroups,
				 size_t enough, number_list *pids);

/* False once all of the target's cgroups have been removed. */
bool cgroup_target_exists(const struct cgroup_target *target, const struct cgroups *cgroups);
