/* Parsers for the two tables in /proc that speak of cgroups. Each cuts up the text that it is given. */
#pragma once

#include <sys/types.h>

#include "base/alloc.h"

/* A line of /proc/PID/cgroup. */
struct cgroup_membership {
	uint32_t hierarchy;
	const char *controllers;
	const char *spelled; /* relative to the reader's cgroup namespace: it may start with "/.." */
};

/* A line of /proc/PID/mountinfo. */
struct cgroup_mount {
	dev_t device;
	const char *top; /* spelled likewise */
	const char *mount_point;
	const char *options; /* a v1 mount's controllers are among them */
	bool is_v2;
};

/* Each moves `*text` past the next line of its kind, and is false at the end. `*text` may be NULL. */
bool cgroup_next_membership(char **text, struct cgroup_membership *membership);
bool cgroup_next_mount(char **text, struct cgroup_mount *mount);

/* Whether the comma-separated `list` holds the first item of `items`. */
bool cgroup_list_has(const char *list, const char *items);

/* Steps over each leading "/.." of a spelled path, and counts them. */
unsigned int cgroup_take_ups(const char **spelled);
