/*
 * The kernel's own count of the target's anonymous and shared memory, to compare --rss with. That of a cgroup
 * is its own. For other targets it is a sum over the processes that were there at the start or were sampled.
 */
#pragma once

#include "base/hashmap.h"
#include "record/plan.h"
#include "tasks/process.h"

#define RESIDENT_READINGS 16

struct resident_reading {
	uint64_t time_ns; /* 0 if there is none */
	/* the least that the same processes have had: a buffer may have been there at the start */
	uint64_t before;
	uint64_t now;
	uint64_t file_growth;
};

struct metered_process {
	uint32_t pid;
	bool has_baseline;
	bool has_gone;
	uint64_t sampled; /* bytes, until there is a baseline */
	uint64_t before, now;
	uint64_t file_before, file_now;
};

/* A zeroed meter has no readings. */
struct resident_meter {
	const struct plan *plan;
	bool reads_cgroups;
	uint64_t cgroups_before;
	VEC(struct metered_process) processes;
	struct hashmap by_pid; /* one more than the position */
	size_t next_process;
	struct resident_reading readings[RESIDENT_READINGS]; /* a ring */
	size_t reading_count;
};

void resident_meter_start(struct resident_meter *meter, const struct plan *plan);
void resident_meter_note(struct resident_meter *meter, const struct process *process, uint64_t sampled_bytes);

/* Reads a bounded number of processes, if a reading is due. An exit leaves nothing to read. */
void resident_meter_poll(struct resident_meter *meter);
struct resident_reading resident_meter_before(const struct resident_meter *meter, uint64_t time_ns);

/* Reads all now. */
struct resident_reading resident_meter_read(struct resident_meter *meter);
void resident_meter_free(struct resident_meter *meter);
