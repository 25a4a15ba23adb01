/*
 * What this process may do with perf events. The kernel is asked, because no sysctl or capability says all.
 */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"

struct perf_access {
	bool kernel;         /* samples may be taken while a task runs in the kernel */
	bool all_tasks;      /* events may watch a whole CPU, or a cgroup */
	bool kernel_symbols; /* the kernel can report its generated code: Linux 5.1 */
};

/* An error, with its fixes, if no perf event can be opened at all. */
struct error *perf_access_probe(struct perf_access *access);

/* perf_event_open(), for a descriptor that an exec closes. -1 with errno set on failure. */
int perf_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags);
