/*
 * One mounted cgroup hierarchy.
 *
 * A hierarchy is known by its number in /proc/PID/cgroup, 0 for v2. A cgroup's id is the inode number of its
 * directory. Paths are from the top of the widest mount within reach, which is pid 1's if we share the host's
 * pid namespace; so they can differ from those in /proc/PID/cgroup, which are relative to our cgroup
 * namespace.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#define CGROUP_V2 0

struct cgroup_hierarchy {
	uint32_t number;
	char *controllers; /* "cpu,cpuacct"; "" for v2 */
	int top_fd;        /* the top of the mount */
	dev_t device;
	char *top;            /* that directory, as /proc/PID/cgroup would spell it */
	char *top_path;       /* and its path: "/", unless only a part of the hierarchy is mounted */
	char *namespace_root; /* the path of our cgroup namespace's root, if it lies below the top; or NULL */
};
