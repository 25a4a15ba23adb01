/* Reading the BPF rings into batches. For one thread. */
#pragma once

#include "capture/batch.h"
#include "capture/bpf/programs.h"

struct rings;

/* With no ring yet. `epoll_fd` becomes ready when BPF wakes its reader. */
NEVER_NULL struct rings *rings_new(struct programs *programs, int epoll_fd);
/* Has the next batch begin with a RECORD_TARGET for each target, if the programs list them. False if there is
 * none. */
bool rings_list_targets(struct rings *rings);
void rings_close(struct rings *rings);

/* Adds the rings that these CPUs lack. */
struct error *rings_cover_cpus(struct rings *rings, const struct cpu_set *cpus);

/* The records up to `horizon_ns`, which must not be in the future. Later ones wait for the next batch. */
NEVER_NULL struct batch *rings_drain(struct rings *rings, uint64_t horizon_ns,
				     enum backpressure backpressure);
