/* What /proc says of a task. A tid serves wherever a pid does, and is the way in once the main thread has
 * exited. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/text.h"

/* Appends /proc/PID/`name`, under a deadline: the kernel takes the target's memory lock for some. */
bool procfs_read(uint32_t pid, const char *name, struct buffer *text);

/* Opens /proc/PID/`name`; -1 on failure. */
int procfs_open(uint32_t pid, const char *name, int flags);

struct task_status {
	char name[64];
	uint32_t pid; /* of its process */
	uint32_t parent_pid;
	uint32_t inner_pid; /* of its process, in that one's own namespace */
	uid_t owner;
	uint32_t threads;
	bool is_zombie;
};

bool procfs_status(uint32_t tid, struct task_status *status);

/* Whether any of its threads has yet to exit. */
bool procfs_process_lives(uint32_t pid);

/* Appends the ids of its threads. */
void procfs_add_threads(uint32_t pid, number_list *tids);

/* Appends the descendants of the processes in `pids` that are not in it yet. */
void procfs_add_descendants(number_list *pids);
