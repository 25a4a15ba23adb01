/* The kernel's tracepoints, and the functions that a kprobe can take. */
#pragma once

#include "base/error.h"

/* The number by which perf knows a tracepoint. Uses a private mount of tracefs if the host has none. */
struct error *tracepoint_find(const char *subsystem, const char *name, uint64_t *id);

/* The error for a kprobe that the kernel has refused with the errno `code`. */
NEVER_NULL struct error *kprobe_explain_refusal(const char *function, int code);
