/*
 * The programs that walk stacks. Each hook jumps to its walker through a program array. So walkers with more
 * runtimes can be loaded during a recording, on the same maps, and take over without a gap.
 */
#pragma once

#include "base/queue.h"
#include "base/worker.h"
#include "capture/bpf/load.h"

/* Zero is closed. */
struct walkers {
	const struct bpf_object *first; /* has the maps */
	uint32_t loaded;                /* sets of runtimes. This one is the loader thread's */
	_Atomic uint32_t wanted;
	_Atomic uint32_t refused;
	struct queue requests;
	struct worker loader;
};

/* Loads the walker of each hook that `object` is set to load. */
void walkers_choose(struct bpf_object *object);

/* `first` was loaded with these runtimes, and must outlive the walkers. */
struct error *walkers_open(struct walkers *walkers, const struct bpf_object *first, uint32_t runtimes);

/* Returns at once. A load takes tens of milliseconds, on a thread of its own. For one thread. */
void walkers_add_runtime(struct walkers *walkers, unsigned int kind);

void walkers_close(struct walkers *walkers);
