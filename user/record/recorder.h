/*
 * A recording: from a description of what to sample to one profile per window. The work happens on threads of
 * its own. Open it, start it, take windows until the last, and close it.
 */
#pragma once

#include "base/buffer.h"
#include "base/text.h"
#include "host/cpus.h"
#include "host/events.h"
#include "profile/profile.h"
#include "record/stats.h"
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
	uint32_t command_pid; /* a held launch, sampled from its exec on */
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
	enum record_mode mode;
	bool wakers;
	struct event_spec event; /* no name: cpu-clock */
	uint64_t frequency;
	uint64_t period; /* in place of the frequency */
	bool user_only;
	bool kernel_only;
	bool keeps_idle;
	bool risks_freeze; /* walk in BPF even on a kernel that it can deadlock */

	uint64_t duration_ns; /* 0: until it is stopped, or the target has gone */
	uint64_t window_ns;   /* 0: windows end only on request */
	uint64_t max_samples; /* of each window's timeline; 0: none is kept */
	bool keeps_cpus;      /* also for the samples that have no times */
	uint64_t table_budget;
	struct symbol_settings symbols;
	struct buffer *kernel_log; /* gets the verifier's log if the load fails; or NULL */
};

#define DEFAULT_FREQUENCY 99
#define DEFAULT_TABLE_BUDGET (256ULL << 20)
#define MIN_TABLE_BUDGET (2ULL << 20)

struct recorded_window {
	struct profile *profile; /* the receiver frees it */
	struct stats stats;
	bool is_last;
};

struct recorder;

/* Checks the target and the privileges, and loads the BPF program. Samples nothing yet. */
struct error *recorder_open(const struct record_settings *settings, struct recorder **recorder);

/* What limits this recording on this host, one at a time, until NULL. The caller frees each. */
struct error *recorder_take_warning(struct recorder *recorder);

struct error *recorder_start(struct recorder *recorder);

/* Ends the window now, and begins the next. */
void recorder_cut(struct recorder *recorder);

/* Ends the recording now. Its last window follows. */
void recorder_stop(struct recorder *recorder);

/* Readable while a window is ready. */
int recorder_fd(const struct recorder *recorder);

/* The oldest window that is ready. False if there is none: with `waits`, only after the last. */
bool recorder_take(struct recorder *recorder, bool waits, struct recorded_window *window);

struct record_progress {
	const char *target; /* "pid 4242 (redis-server)" */
	uint64_t elapsed_ns;
	uint64_t samples;
	uint64_t lost;
	bool has_stopped; /* it is only finishing */
	bool target_has_gone;
};

struct record_progress recorder_progress(const struct recorder *recorder);

/* Stops it if need be, and drops the windows that were not taken. Takes NULL. */
void recorder_close(struct recorder *recorder);
