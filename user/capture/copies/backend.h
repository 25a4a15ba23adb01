/*
 * The capture backend that needs no BPF: with each sample, perf events deliver the registers and a copy of
 * the stack. It has no table space, records no waits, and reads no runtime's heap frames.
 */
#pragma once

#include "capture/capture.h"
#include "capture/perf/access.h"

/* `cgroups` must outlive it. Its close() frees it. */
NEVER_NULL struct capture *capture_perf_new(struct perf_access access, const struct cgroups *cgroups);
