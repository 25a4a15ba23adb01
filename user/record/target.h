/* The tasks that a plan targets: adding them to the capture, and asking the host about them. */
#pragma once

#include "record/plan.h"

/*
 * Adds the targets and their descendants. Call it after the capture is open, so that no new child is missed.
 */
void target_mark(const struct plan *plan, struct capture *capture);

/* Up to `max_count` of the current processes or named threads; none for the whole system. The caller frees
 * them. */
number_list target_processes(const struct plan *plan, size_t max_count);

/* Up to `max_count` current threads of a target that is given by pid or tid. The caller frees them. */
number_list target_threads(const struct plan *plan, size_t max_count);

/* False once every named process, thread or cgroup has gone. A command is watched by its launcher. */
bool target_lives(const struct plan *plan);

/* The CPU time that the kernel has charged so far to what is sampled. False if it keeps no such figure. */
bool target_cpu_time(const struct plan *plan, uint64_t *ns);

/* Which of the kernel's figures counts for each process or named thread of the target. */
enum task_time target_task_time(const struct plan *plan);
