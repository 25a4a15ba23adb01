/* Reading the BPF rings into batches. For one thread. */
#pragma once

#include "capture/batch.h"
#include "capture/bpf/programs.h"

struct rings;

struct error *rings_open(struct programs *programs, struct rings **rings);
void rings_close(struct rings *rings);

/* The records up to `horizon_ns`, which must not be in the future. Later ones wait for the next batch. */
NEVER_NULL struct batch *rings_drain(struct rings *rings, uint64_t horizon_ns,
				     enum backpressure backpressure);
