/*
 * Who a sampled task is. A perf sample has only its numbers, so its names, its start and its cgroups come
 * from earlier events, and from /proc where no event tells. Call these in the order in which things happened.
 */
#pragma once

#include "base/hashmap.h"
#include "host/cgroup/cgroup.h"
#include "include/records.h"

/* A thread. The entry of a main thread also stands for its process. */
struct known_task {
	char name[TASK_NAME_SIZE];
	bool has_name;
	bool is_target;   /* it was named, or descends from one that was */
	bool is_kept;     /* also after its exit */
	bool awaits_exec; /* a command, which is a target only from then on */
	bool has_gone;
	uint64_t checked_ns; /* all but the cgroups is known to hold from then on, unless events were lost */
	uint64_t used_ns;    /* of its last event or sample */
	VEC(uint64_t) event_ids; /* by CPU: the event whose samples count */

	uint64_t start_ns;    /* 0 if unknown */
	uint64_t start_stack; /* 0 until it is sampled */
	bool is_start_stack_exact;
	bool is_unidentified; /* its program changed at some moment of a gap that is not over yet */
	uint32_t exec_id;
	uint64_t cgroup_id;
	uint64_t cgroup_v1_id;
	bool is_in_target_cgroup;
	uint64_t cgroups_read_ns;
};

/* Set the first three fields; the rest starts as zero. */
struct known_tasks {
	const struct cgroups *cgroups;
	const struct cgroup_target *target; /* to compare processes with; or NULL */
	bool children_are_targets;

	struct hashmap by_tid;
	uint64_t lost_ns; /* the end of the last gap in the events */
	uint64_t swept_ns;
};

/* Makes an entry if there is none. Valid until the next fork or sweep. */
NEVER_NULL struct known_task *known_tasks_get(struct known_tasks *tasks, uint32_t tid, uint64_t time_ns);

/* The same, and reads from /proc what is not known of the thread or the process. */
NEVER_NULL struct known_task *known_tasks_thread(struct known_tasks *tasks, uint32_t tid, uint64_t time_ns);
NEVER_NULL struct known_task *known_tasks_process(struct known_tasks *tasks, uint32_t pid, uint64_t time_ns);

/* As in PERF_RECORD_FORK. */
struct task_fork {
	uint32_t pid;
	uint32_t parent_pid;
	uint32_t tid;
	uint32_t parent_tid;
};

void known_tasks_fork(struct known_tasks *tasks, struct task_fork fork, uint64_t time_ns);
void known_tasks_rename(struct known_tasks *tasks, uint32_t tid, const char *name, bool is_exec,
			uint64_t time_ns);

/* For a sample with a user stack. Returns whether it is the first of this program. */
bool known_tasks_note_stack(struct known_tasks *tasks, uint32_t pid, uint64_t stack_pointer,
			    uint64_t time_ns);

/* Fills in a record whose pid, tid and time are set. */
void known_tasks_describe(struct known_tasks *tasks, struct sample_record *record);

/* Forgets tasks that have gone. It does so only now and then. */
void known_tasks_sweep(struct known_tasks *tasks, uint64_t now_ns);
void known_tasks_free(struct known_tasks *tasks);
