/* The conditions of --trigger, and the readings of the target that they are judged on. */
#pragma once

#include "host/cgroup/cpu.h"
#include "record/recorder.h"

#define TRIGGER_INTERVAL_MS 200

enum trigger_kind {
	TRIGGER_OOM, /* first, so that its bit is EVENT_TRIGGER */
	TRIGGER_CPU,
	TRIGGER_PRESSURE,
	TRIGGER_THROTTLED,
	TRIGGER_RSS,
	TRIGGER_COUNT,
};

/* Zero has none. */
struct triggers {
	bool is_set[TRIGGER_COUNT];
	double limits[TRIGGER_COUNT]; /* cores, percent, or bytes; 0 for an event */
};

/* Adds one, such as "cpu=1.5". An option_parser. */
struct error *triggers_parse(void *field, const char *text);
bool triggers_any(const struct triggers *triggers);

struct watched_cgroup {
	char *path;        /* in the hierarchy with the CPU controller; or NULL */
	char *memory_path; /* in the one with the memory controller; or NULL */
	struct cgroup_meter meter;
	uint64_t oom_kills;
};

struct trigger_watch {
	const struct triggers *triggers;
	struct recorder *recorder;
	VEC(struct watched_cgroup) cgroups;
	double readings[TRIGGER_COUNT];
	uint64_t read_ns;
	uint64_t host_oom_kills;
};

/* Fails if a trigger could never fire for this target on this host. Close the watch whatever the result. */
struct error *trigger_watch_open(struct trigger_watch *watch, const struct triggers *triggers,
				 struct recorder *recorder);
void trigger_watch_close(struct trigger_watch *watch);

/* Judges the time since the last call. Returns a bit for each enum trigger_kind that fires. */
unsigned int trigger_watch_judge(struct trigger_watch *watch);

/* What that call saw, such as "1.20 cores in use". The caller frees it. */
char *trigger_watch_describe(const struct trigger_watch *watch, enum trigger_kind kind);
