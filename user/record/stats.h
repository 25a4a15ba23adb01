/* Statistics about a recording: the samples taken, lost, incomplete and unnamed, and what it cost. */
#pragma once

#include "base/alloc.h"
#include "include/probes.h"
#include "include/records.h"
#include "memory/stats.h"
#include "record/backend.h"
#include "record/findings.h"

/* Of --async. */
struct task_stats {
	uint64_t rounds; /* summed over processes */
	uint64_t read;
	/* reads that were thrown away because the task changed meanwhile; most are repeated */
	uint64_t changed;
	uint64_t dropped;    /* tasks that were given up. They count as lost */
	const char *problem; /* from a reader; or NULL */
};

struct stats {
	struct backend_choice backend;
	uint64_t duration_ns;
	uint64_t samples; /* stacks taken: of a running task, or of a wait */
	uint64_t lost_to_full_ring;
	uint64_t lost_to_full_thread_table;
	uint64_t lost_to_backlog;
	uint64_t lost_at_probes;
	uint64_t lost_waits;        /* as in struct batch */
	uint64_t stops[STOP_COUNT]; /* the samples, by why their walk ended */
	struct task_stats tasks;
	uint64_t finished_in_user;
	uint64_t settled_samples; /* these two leave out the recording's first second */
	uint64_t settled_finished_in_user;
	uint64_t frames;
	uint64_t named_frames;
	uint64_t throttles;    /* times that the kernel held back the sampling interrupt */
	uint64_t event_losses; /* times that task events (mmap, fork, exec, exit) were lost */
	uint64_t tables_built;
	uint64_t tables_refused;
	uint32_t runtimes_refused; /* as in struct batch */
	enum probe_kind probe;
	uint64_t detached_after_ns; /* how long --heap kept within its budget; 0 if to the end */

	/* The CPU time that the samples, lost ones too, stand for; and the kernel's figure, where there is
	 * one. */
	uint64_t sampled_cpu_ns;
	uint64_t target_cpu_ns;
	bool has_target_cpu;
	uint64_t unsampled_kernel_ns; /* see tracker/unsampled.h */
	uint64_t unsampled_other_ns;
	uint64_t period_ns;
	uint64_t queued_ns; /* see queue_meter.h; only of a window */

	/* ebprof's own, since it started. */
	uint64_t own_cpu_ns;
	uint64_t peak_rss_bytes;
	uint64_t bpf_bytes;
	struct memory_stats memory;

	struct findings findings;
	char hint[400]; /* the most useful advice for the user, or "" */
};

uint64_t stats_lost(const struct stats *stats);
uint64_t stats_incomplete(const struct stats *stats);

/* Whether the samples fall short of the kernel's CPU time by more than chance explains. An excess is no loss:
 * the kernel's figure leaves out stolen time, and children that nobody waited for. */
bool stats_disagree(const struct stats *stats);

/* Adds a later window. The sum has no hint until hint_choose() is called. */
void stats_add(struct stats *sum, const struct stats *window);

/* Brings ebprof's own CPU time and memory up to date. */
void stats_measure_self(struct stats *stats);

static inline bool stop_is_complete(enum walk_stop stop)
{
	return stop == STOP_ROOT || stop == STOP_NO_USER_STACK;
}

struct stop_cause {
	const char *key;  /* in --stats */
	const char *text; /* follows "stacks stop in MODULE: " */
	const char *fix;  /* or NULL */
	/* it has nothing to do with the module, and `text` follows "stacks are incomplete: " */
	bool is_general;
};

/* For a stop that leaves a stack incomplete. */
const struct stop_cause *stop_cause(enum walk_stop stop);

/* The same, with the text and the fix that hold for the recording's backend. */
const struct stop_cause *stats_stop_cause(const struct stats *stats, enum walk_stop stop);
