/*
 * The programs that walk stacks. Each hook jumps to its walker through a program array. So walkers with more
 * runtimes, or with scratch space for more CPUs, can be loaded during a recording and take over without a
 * gap. They share all other maps.
 */
#pragma once

#include <stdatomic.h>

#include "base/queue.h"
#include "base/worker.h"
#include "capture/bpf/load.h"

/* Zero is closed. */
struct walkers {
	const struct bpf_object *first; /* has the maps */
	int types_fd;
	uint32_t loaded; /* sets of runtimes. This one is the loader thread's */
	_Atomic uint32_t wanted;
	_Atomic uint32_t refused;
	int scratches_fd; /* these two are the loader thread's */
	uint32_t slots;
	_Atomic uint32_t wanted_slots;
	_Atomic uint32_t tried_slots; /* the most that a load has finished with, or failed with */
	_Atomic uint64_t added_bytes; /* of scratch space, beside the first */
	atomic_flag has_loader;
	struct queue requests;
	struct worker loader;
};

/* Loads the walker of each hook that `object` is set to load. */
void walkers_choose(struct bpf_object *object);

/* `first` was loaded with these types and runtimes. It and the types must outlive the walkers. */
struct error *walkers_open(struct walkers *walkers, const struct bpf_object *first, int types_fd,
			   uint32_t runtimes);

/* Returns at once. A load takes tens of milliseconds, on a thread of its own. For one thread. */
void walkers_add_runtime(struct walkers *walkers, unsigned int kind);

/* The same for more scratch slots, and for one other thread. Returns false until the load has ended. */
bool walkers_want_slots(struct walkers *walkers, uint32_t slots);

void walkers_close(struct walkers *walkers);
