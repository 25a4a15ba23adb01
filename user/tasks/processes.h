/* The processes of the host, built from task events. Nothing is read from /proc until a sample needs it. */
#pragma once

#include "tasks/event_gaps.h"
#include "tasks/process.h"

#define MAX_GENERATIONS 16 /* that a search among ancestors goes back */

/* Set the first five fields; the rest starts as zero. */
struct processes {
	const struct host *host;
	void (*detach)(void *context, struct process *process);
	void (*look_ahead)(void *context); /* applies all events up to the present */
	void *context;
	/* May be NULL. Called, perhaps more than once, when a process has ended or was replaced. */
	void (*note_end)(const struct processes *processes, const struct process *process);

	struct hashmap by_pid;      /* the latest */
	VEC(uint32_t) changed_pids; /* with something to retire or forget */
	event_gaps gaps;
	struct roots roots;
	uint64_t last_serial;
	uint64_t exits_checked_ns;
	bool is_looking_ahead;
	uint64_t horizon_ns; /* the owner's: all events up to it have been applied */
};

/* Events, in the order of their times. processes_map() returns the process that it changed. */
void processes_fork(struct processes *processes, uint32_t pid, uint32_t parent_pid, uint64_t time_ns);
void processes_exec(struct processes *processes, uint32_t pid, uint64_t time_ns);
void processes_exit(struct processes *processes, uint32_t pid, uint64_t time_ns);
struct process *processes_map(struct processes *processes, uint32_t pid, const struct mapping_report *report,
			      uint64_t time_ns);

void processes_lose_events(struct processes *processes, uint64_t start_ns, uint64_t end_ns);

/* The process of a record's moment. Valid until processes_retire(). */
NEVER_NULL struct process *processes_of_record(struct processes *processes,
					       const struct sample_record *record);

/* The latest process with this pid, added if it is not known yet. Valid until processes_retire(). */
NEVER_NULL struct process *processes_of_pid(struct processes *processes, uint32_t pid, uint64_t time_ns);

/* The program that forked it, or NULL. */
struct process *processes_parent(const struct processes *processes, const struct process *process);

/*
 * Whether its pid still is this process's. Call it after reading /proc. It moves mappings, but frees no file.
 */
bool processes_confirm(struct processes *processes, const struct process *process);

/* A moment up to which the process certainly ran this program, or 0. */
uint64_t processes_ran_until_ns(const struct processes *processes, const struct process *process);

/* The process's root directory, or an ancestor's if the process exited too soon; or NULL. */
struct task_root *processes_root(struct processes *processes, struct process *process);

/* `arguments` are separated by NULs. */
void process_set_command_line(struct process *process, const char *arguments, size_t size);

/* Frees what has ended, once no record up to `horizon_ns` can be for it. */
void processes_retire(struct processes *processes, uint64_t horizon_ns);
void processes_free(struct processes *processes);
