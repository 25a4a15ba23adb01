/* Which events watch the target, and which of their samples are the target's. */
#pragma once

#include "capture/copies/events.h"
#include "capture/copies/sample.h"
#include "capture/copies/tasks.h"

enum scope_kind {
	/* An event for each thread on each CPU. It needs no privilege, and copies no other task's stack. */
	SCOPE_THREADS,
	/* An event for each target cgroup on each CPU. */
	SCOPE_CGROUPS,
	/* An event on each CPU. Unless the whole system is the target, its samples are filtered here. */
	SCOPE_CPUS,
};

/* Set the first two fields, and add to `ids`; the rest starts as zero. */
struct scope {
	struct copy_events *events;
	struct known_tasks *tasks;
	number_list ids; /* the pids or tids that are targets at the start */

	enum scope_kind kind;
	unsigned int oversampling; /* one in so many samples counts */
	struct cpu_set online;
};

/* Maps the rings, and opens and enables the events. */
struct error *scope_start(struct scope *scope);

/* Gives events to the CPUs that have come online. Returns whether there were any. */
bool scope_follow_hotplug(struct scope *scope);

/* Whether a sample from the ring of `cpu` is one of the target's. */
bool scope_includes(struct scope *scope, const struct record_identity *sample, int cpu);
