/*
 * The root directories of processes. /proc has no root for a process that has exited, so one descriptor is
 * kept open for each distinct root.
 */
#pragma once

#include "base/hashmap.h"
#include "host/host.h"

struct task_root {
	struct roots *roots;
	uint64_t key;
	unsigned int references;
	int fd;
};

/* Zero is empty, and it is empty again once every root has been released. */
struct roots {
	struct hashmap by_key;
};

/* The root of a living task, with a reference for the caller; or NULL. */
struct task_root *roots_of_task(struct roots *roots, const struct host *host, uint32_t tid);

/* Both take NULL. The last reference closes the descriptor, which would keep a container's mount busy. */
struct task_root *task_root_retain(struct task_root *root);
void task_root_release(struct task_root *root);

/* Closes the descriptors early. The roots must still be released. */
void roots_close_all(struct roots *roots);
