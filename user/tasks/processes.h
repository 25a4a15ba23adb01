/*
 * The processes of the host, built from task events. A `struct process` is one program in one process: an
 * exec begins another. Nothing is read from /proc until a sample needs it.
 */
#pragma once

#include "include/records.h"
#include "tasks/address_space.h"
#include "tasks/roots.h"

struct process {
	uint64_t serial; /* never reused */
	uint32_t pid;
	uint32_t parent_pid;
	uint64_t began_ns; /* its fork or exec; 0 if that was before the recording */
	uint64_t forked_ns;
	uint64_t ended_ns;       /* its main thread's exit or the next exec; 0 until then */
	struct process *earlier; /* under the same pid */

	/* From its samples. */
	uint64_t start_ns;
	uint64_t start_stack; /* 0 until one has a user stack */
	uint32_t exec_id;
	uint32_t sampled_tid;

	struct address_space space;
	bool is_fully_known;      /* every mapping was seen being made, or /proc has been read */
	bool has_unreadable_maps; /* it exited before /proc could be read */
	bool is_replaced;
	uint64_t lost_ns;       /* events before this are missing */
	char *command_line;     /* or NULL */
	struct task_root *root; /* or NULL */

	void *owner_data; /* the owner's, handed to its `detach` */
};

/* Set the first three fields; the rest starts as zero. */
struct processes {
	const struct host *host;
	void (*detach)(void *context, struct process *process);
	void *context;

	struct hashmap by_pid;      /* the latest */
	VEC(uint32_t) changed_pids; /* with something to retire or forget */
	struct roots roots;
	uint64_t last_serial;
	uint64_t exits_checked_ns;
};

/* Events, in the order of their times. Each that returns a process returns the one that it changed. */
void processes_fork(struct processes *processes, uint32_t pid, uint32_t parent_pid, uint64_t time_ns);
void processes_exec(struct processes *processes, uint32_t pid, uint64_t time_ns);
void processes_exit(struct processes *processes, uint32_t pid, uint64_t time_ns);
struct process *processes_map(struct processes *processes, uint32_t pid, const struct mapping_report *report,
			      uint64_t time_ns);

/* Forgets every mapping, since any may be out of date. They are read from /proc again as they are needed. */
void processes_lose_events(struct processes *processes, uint64_t time_ns);

/* The process of a record's moment. Valid until processes_retire(). */
NEVER_NULL struct process *processes_of_record(struct processes *processes,
					       const struct sample_record *record);

/* Reads the mappings from before the recording. False if that added nothing. */
bool processes_complete(struct processes *processes, struct process *process);

/* The process's root directory, or an ancestor's if the process exited too soon; or NULL. */
struct task_root *processes_root(struct processes *processes, struct process *process);

/* `arguments` are separated by NULs. */
void process_set_command_line(struct process *process, const char *arguments, size_t size);

/* Frees what has ended, once no record up to `horizon_ns` can be for it. */
void processes_retire(struct processes *processes, uint64_t horizon_ns);
void processes_free(struct processes *processes);
