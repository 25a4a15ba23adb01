/* The tasks that a plan targets: adding them to the capture, and asking the host about them. */
#pragma once

#include "record/plan.h"

/* Call once forks are followed, so that no descendant slips through. */
void target_mark(const struct plan *plan, struct capture *capture);

/* At most `most` of the present threads of a target that is given by pid or tid. The caller frees them. */
number_list target_threads(const struct plan *plan, size_t most);

/* False once all that was named has gone. A command is left to its launcher to watch. */
bool target_lives(const struct plan *plan);

/* The CPU time that the kernel has charged so far to what is sampled. False if it keeps no such figure. */
bool target_cpu_time(const struct plan *plan, uint64_t *ns);
