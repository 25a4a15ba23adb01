/* What this process may do, and which processes it can see. */
#pragma once

#include "base/error.h"

/* NULL if we may load the BPF program and open perf events. Else names what is missing, with the fix. */
struct error *privileges_check(void);

/* NULL if we may also read other users' processes, their files and the kernel's symbols. Else says what will
 * be missing from a profile, with the fix: a warning, since recording works without. */
struct error *privileges_check_naming(void);

/* Raises the limits on descriptors and locked memory as far as allowed. Call launch_inherit() first. */
void privileges_raise_limits(void);

/* NULL if the pids in /proc are those of our own pid namespace. */
struct error *privileges_check_proc(void);

bool privileges_in_initial_pid_namespace(void);
