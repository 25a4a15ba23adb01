/* Paths, ids and files in a cgroup hierarchy. A NULL hierarchy is allowed, and has no cgroups. */
#pragma once

#include "base/alloc.h"
#include "host/cgroup/hierarchy.h"

#define CGROUP_ROOT_ID 1 /* of every hierarchy's true root */

/* Whether `path` is `ancestor` or lies below it. */
bool cgroup_path_within(const char *path, const char *ancestor);

/* Cuts off the last component. False, and no change, for "/". */
bool cgroup_path_up(char *path);

/* The path of a cgroup that /proc/PID/cgroup spells so, or NULL if it is out of reach. The caller frees
 * these. */
char *cgroup_path_of_spelled(const struct cgroup_hierarchy *hierarchy, const char *spelled);
char *cgroup_path_of_process(const struct cgroup_hierarchy *hierarchy, pid_t pid);
char *cgroup_path_of_id(const struct cgroup_hierarchy *hierarchy, uint64_t id);

/* 0 if there is no such cgroup. */
uint64_t cgroup_id_of_path(const struct cgroup_hierarchy *hierarchy, const char *path);

/* A descriptor of the cgroup's directory, or -1. */
int cgroup_open_directory(const struct cgroup_hierarchy *hierarchy, const char *path);

/* The text of one of the cgroup's files, which the caller frees, or NULL. */
char *cgroup_read(const struct cgroup_hierarchy *hierarchy, const char *path, const char *file);

/* Whether any task is in the cgroup or below it. */
bool cgroup_is_populated(const struct cgroup_hierarchy *hierarchy, const char *path);

/* Returns false to end the walk. */
typedef bool cgroup_visitor(void *context, const char *path, uint64_t id);

/*
 * Visits the cgroup at `path` (NULL: the top) and those below it, parents first. False if a visit ended it.
 */
bool cgroup_walk(const struct cgroup_hierarchy *hierarchy, const char *path, cgroup_visitor *visit,
		 void *context);
