/* What a recording will do on this host. It is decided from the settings before sampling begins. */
#pragma once

#include "capture/capture.h"
#include "host/host.h"
#include "memory/budget.h"
#include "record/settings.h"

struct plan {
	const struct record_settings *settings;
	const struct host *host;
	struct host_facts facts;
	struct cgroups *cgroups;
	struct memory_budget *memory; /* shared by all threads; the recorder sets it */
	enum filter_kind filter;
	number_list ids; /* the pids or tids that were named */
	struct cgroup_target cgroup;
	char *description;   /* "pid 4242 (redis-server)" */
	struct cpu_set cpus; /* to sample, online or not */

	struct event_spec event;
	uint64_t frequency; /* one of these two */
	uint64_t period;
	uint64_t period_ns; /* 0 unless the event is a clock */
	struct backend_choice backend;
	bool frame_pointers_only;
	struct error *naming_warning; /* from the host; NULL once it has moved to `warnings` */
	VEC(struct error *) warnings;
};

/* The backend is chosen next: see plan_backend.h. Free the plan whatever the result. */
struct error *plan_make(struct plan *plan, const struct record_settings *settings);
void plan_free(struct plan *plan);

/* Takes the warning, which may be NULL. */
void plan_warn(struct plan *plan, struct error *warning);

struct capture_settings plan_capture_settings(const struct plan *plan);

/*
 * Whether CPU samples are taken. --async always takes them: their perf events also report new processes and
 * mappings.
 */
static inline bool plan_samples(const struct plan *plan)
{
	return !plan->settings->memory &&
	       (plan->settings->mode != MODE_OFF_CPU || plan->settings->reads_tasks);
}

/* Whether every stack comes as a copy, so that the kernel needs no tables and no mapping lists. */
static inline bool plan_copies_stacks(const struct plan *plan)
{
	return plan->backend.kind == BACKEND_PERF;
}

/* Whether the waits of threads are recorded. */
static inline bool plan_has_waits(const struct plan *plan)
{
	return plan->settings->mode != MODE_ON_CPU && !plan->settings->reads_tasks;
}
