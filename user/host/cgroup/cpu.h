/*
 * A cgroup's CPU use, throttling and pressure. Under hybrid cgroups these lie in up to three hierarchies, in
 * which runtimes give a container the same path; so the path alone names the cgroup here.
 */
#pragma once

#include "host/cgroup/cgroup.h"

#define CGROUP_MAX_LIMITS 4

/* Follows a counter of the kernel's. */
struct cgroup_counter {
	uint64_t last;
	uint64_t gained; /* in this window */
	bool has_last;
};

/* Takes a reading. The first is only a baseline, unless the counter is `from_birth`. */
void cgroup_count(struct cgroup_counter *counter, uint64_t value, bool from_birth);

/* The same for the time in which some task waited, from a file such as cpu.pressure, if that is there. */
void cgroup_count_pressure(struct cgroup_counter *ns, const struct cgroups *cgroups, const char *path,
			   const char *file, bool from_birth);

/* The quota of the cgroup or of one of its ancestors. */
struct cgroup_limit {
	size_t path_len; /* that one's path is this much of the meter's */
	uint64_t quota_millicores;
	struct cgroup_counter periods;
	struct cgroup_counter throttled_periods;
	struct cgroup_counter throttled_ns;
};

/* Zero has read nothing: its first reading will be its baseline. */
struct cgroup_meter {
	struct cgroup_counter usage_ns;
	struct cgroup_counter pressure_ns;
	struct cgroup_limit limits[CGROUP_MAX_LIMITS];
	size_t limit_count;
	bool counts_from_birth; /* set before the first reading of a cgroup that was made in this window */
};

/*
 * Looks for quotas that are new, from `path` up. The others are never looked at again until this is called.
 */
void cgroup_meter_find_limits(struct cgroup_meter *meter, const struct cgroups *cgroups, const char *path);

/* Takes a reading. What cannot be read, as when the cgroup has gone, stays as it was. */
void cgroup_meter_read(struct cgroup_meter *meter, const struct cgroups *cgroups, const char *path);

/* The limit that throttled most in this window, else the tightest; NULL if there is none. */
const struct cgroup_limit *cgroup_meter_limit(const struct cgroup_meter *meter);

void cgroup_meter_start_window(struct cgroup_meter *meter);

/* The cgroup was made anew at the same path: keeps the window's gains, and counts on from zero. */
void cgroup_meter_note_rebirth(struct cgroup_meter *meter, const char *path);

/* The hierarchy that has the CPU controller, or NULL. */
const struct cgroup_hierarchy *cgroup_cpu_hierarchy(const struct cgroups *cgroups);

/* The cgroup's own quota; 0 for none. */
uint64_t cgroup_cpu_quota_millicores(const struct cgroups *cgroups, const char *path);

/* The CPU time so far of a cgroup of `hierarchy`. */
bool cgroup_cpu_usage(const struct cgroups *cgroups, const struct cgroup_hierarchy *hierarchy,
		      const char *path, uint64_t *ns);
