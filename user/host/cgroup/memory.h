/*
 * A cgroup's memory: its use, limit, growth, pressure and OOM kills. As in cpu.h, the path names the cgroup.
 */
#pragma once

#include "host/cgroup/cpu.h"

#define MEMORY_HISTORY 120

/* What the kernel cannot simply drop. The page cache fills any limit without harm, so it is left out. */
struct cgroup_memory_use {
	uint64_t anonymous; /* with shared memory, tmpfs, and locked pages */
	uint64_t kernel;    /* 0 under cgroup v1, which does not tell it from the kernel's caches */
};

/* False if the cgroup has no memory controller, or has gone. */
bool cgroup_memory_use(const struct cgroups *cgroups, const char *path, struct cgroup_memory_use *use);

/* The cgroup's own limit; 0 for none. */
uint64_t cgroup_memory_limit(const struct cgroups *cgroups, const char *path);

struct memory_point {
	uint64_t time_ns;
	uint64_t bytes;
};

/* In bytes a minute; 0 unless the use rose in every part of the time. `points` are in order. */
uint64_t memory_steady_growth(const struct memory_point *points, size_t count);

/* Zero has read nothing. */
struct cgroup_memory_meter {
	uint64_t read_ns; /* of the last reading that succeeded; 0 if none has */
	uint64_t used_bytes;
	uint64_t limit_bytes;  /* that with the least room, from the cgroup up; 0 for none */
	uint64_t others_bytes; /* what other cgroups use of that limit */
	struct cgroup_counter oom_kills;
	struct cgroup_counter pressure_ns;
	struct cgroup_counter io_pressure_ns;
	struct memory_point history[MEMORY_HISTORY]; /* of the last minute, oldest first */
	size_t history_len;
	uint64_t polled_ns;
};

/* Reads everything. What cannot be read stays as it was. `from_birth` is as in struct cgroup_meter. */
void cgroup_memory_read(struct cgroup_memory_meter *meter, const struct cgroups *cgroups, const char *path,
			bool from_birth);

/* Reads the OOM kills, because the cgroup may be removed soon after one. Reads the rest but the limits only
 * if the last reading is old enough. */
void cgroup_memory_poll(struct cgroup_memory_meter *meter, const struct cgroups *cgroups, const char *path,
			bool from_birth);

void cgroup_memory_start_window(struct cgroup_memory_meter *meter);

/* The cgroup was made anew at the same path. */
void cgroup_memory_note_rebirth(struct cgroup_memory_meter *meter);
