/* The tasks that a recording is of: finding them, marking them for BPF, and asking the kernel about them. */
#pragma once

#include "capture/bpf/programs.h"
#include "record/plan.h"

/* Sets the plan's filter, ids, cgroup and description. */
struct error *target_resolve(struct plan *plan);

/* Call once forks are followed, so that no descendant slips through. */
void target_mark(const struct plan *plan, struct programs *programs);

/* At most `most` of the present threads of a target that is given by pid or tid. The caller frees them. */
number_list target_threads(const struct plan *plan, size_t most);

/* False once all that was named has gone. A command is left to its launcher to watch. */
bool target_lives(const struct plan *plan);

/* The CPU time that the kernel has charged so far to what is sampled. False if it keeps no such figure. */
bool target_cpu_time(const struct plan *plan, uint64_t *ns);
