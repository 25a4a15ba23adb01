/* What /proc says about a task. host/host.h has the contracts of the operations that these serve. */
#pragma once

#include "host/host.h"

/* Appends /proc/PID/`name`, under a deadline: the kernel takes the target's memory lock for some files. */
bool procfs_read(uint32_t pid, const char *name, struct buffer *text);

/* Opens /proc/PID/`name`; -1 on failure. */
int procfs_open(uint32_t pid, const char *name, int flags);

bool procfs_status(uint32_t tid, struct task_status *status);
void procfs_add_processes(number_list *pids);
void procfs_add_threads(uint32_t pid, number_list *tids);
void procfs_add_descendants(number_list *pids);
void procfs_probe_mappings(struct mapping_probe *const *probes, size_t count);
