/* The kernel's own count of a target's CPU time so far. Each function is false if there is no such count. */
#pragma once

#include "host/cgroup/cgroup.h"
#include "host/cpus.h"

/* All but idle, I/O wait and stolen time, to a clock tick. */
bool cpu_time_of_cpus(const struct cpu_set *cpus, uint64_t *ns);

/* All its threads, living and dead. `with_reaped` adds the descendants that it has waited for, to a clock
 * tick. Works on a zombie. */
bool cpu_time_of_process(pid_t pid, bool with_reaped, uint64_t *ns);

bool cpu_time_of_thread(pid_t tid, uint64_t *ns);
bool cpu_time_of_cgroups(const struct cgroups *cgroups, const struct cgroup_target *target, uint64_t *ns);

/* The part of those times that was spent in the kernel, which estimates it at each clock tick. */
bool cpu_system_time_of_process(pid_t pid, bool with_reaped, uint64_t *ns);
bool cpu_system_time_of_thread(pid_t tid, uint64_t *ns);

/* The time that it was ready to run, and waited for a CPU. */
bool cpu_queue_time_of_thread(pid_t tid, uint64_t *ns);
