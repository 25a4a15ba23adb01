/* What to record, and how. */
#pragma once

#include "base/buffer.h"
#include "base/text.h"
#include "host/cpus.h"
#include "host/events.h"
#include "profile/profile.h"
#include "record/backend.h"
#include "symbols/symbolizer.h"

/* At most one kind is set. None is the whole system. */
struct record_target {
	number_list pids;
	bool no_children;
	number_list tids;
	const char *cgroup;
	uint64_t cgroup_of;
	const char *container;
	const char *pod;
	uint32_t command_pid; /* a command that has not yet run its exec; sampled from then on */
	const char *command_name;
};

enum record_mode {
	MODE_ON_CPU,
	MODE_OFF_CPU,
	MODE_WALL,
};

/* Zero is the default for each field. The settings must outlive the recorder. */
struct record_settings {
	struct record_target target;
	struct cpu_set cpus; /* empty: all */
	enum backend_kind backend;
	enum record_mode mode;
	bool reads_tasks; /* the mode applies to goroutines and async tasks, in place of threads */
	bool wakers;
	enum memory_kind memory; /* record this in place of time or events */
	struct event_spec event; /* no name: cpu-clock */
	uint64_t frequency;
	uint64_t period;     /* in place of the frequency */
	double max_overhead; /* of --heap: 0.2 is 20% */
	bool user_only;
	bool kernel_only;
	bool keeps_idle;
	bool risks_freeze; /* walk in BPF even on a kernel that it can deadlock */

	uint64_t duration_ns; /* 0: until it is stopped, or the target has gone */
	uint64_t window_ns;   /* 0: windows end only on request */
	uint64_t max_samples; /* of each window's timeline; 0: none is kept */
	bool keeps_cpus;      /* also for the samples that have no times */
	uint64_t max_memory;  /* 0: what ebprof's own cgroup allows */
	uint64_t table_budget;
	uint64_t max_backlog_bytes; /* of drained records that wait for the tracker */
	struct symbol_settings symbols;
	struct buffer *kernel_log; /* gets the verifier's log if the load fails; or NULL */

	struct capture *capture; /* NULL: that of `backend`. The recorder opens and closes it */
	const struct host *host; /* NULL: this machine */
};

#define DEFAULT_FREQUENCY 99
#define DEFAULT_RESIDENT_SAMPLE_BYTES (128 << 10)
#define DEFAULT_TABLE_BUDGET (256ULL << 20)
#define DEFAULT_MAX_BACKLOG_BYTES (96ULL << 20)
#define MIN_MAX_MEMORY (8ULL << 20)
#define MIN_TABLE_BUDGET (2ULL << 20)
