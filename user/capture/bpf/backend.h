/* The capture backend that walks stacks in BPF. Perf events drive it, and bring the task events. */
#pragma once

#include "capture/capture.h"

/* Its close() frees it. */
NEVER_NULL struct capture *capture_bpf_new(void);
