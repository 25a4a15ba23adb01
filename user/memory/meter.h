/* How much memory ebprof uses, and how much its cgroups allow it. */
#pragma once

#include "host/cgroup/cgroup.h"

struct memory_meter {
	int statm_fd;
	const struct cgroup_hierarchy *hierarchy; /* the one with the memory controller, or NULL */
	char *own_cgroup;
};

struct memory_limits {
	uint64_t hard; /* the lowest limit of our cgroup and its ancestors; 0 for none */
	uint64_t fair; /* the part of it that we may take, given what the cgroups' other processes use now */
};

/* `root` goes before "/proc". `cgroups` must outlive the meter. */
void memory_meter_open(struct memory_meter *meter, const char *root, const struct cgroups *cgroups);
void memory_meter_close(struct memory_meter *meter);

struct memory_usage {
	uint64_t charged;  /* to a cgroup, and not to be reclaimed; BPF memory is part of it */
	uint64_t resident; /* as ps shows it: with each ring buffer twice, because it is mapped twice */
};

/* Thread-safe. */
struct memory_usage memory_meter_usage(const struct memory_meter *meter, uint64_t bpf_bytes);

struct memory_limits memory_meter_limits(const struct memory_meter *meter);
