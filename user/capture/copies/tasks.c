#include "capture/copies/tasks.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "host/cgroup/tree.h"
#include "host/kernel_file.h"
#include "host/task_stat.h"

/* No event tells that a process has moved to another cgroup. */
#define CGROUPS_FRESH_NS NS_PER_SECOND
#define TARGET_CGROUP_FRESH_NS (100 * NS_PER_MS)
#define SWEEP_INTERVAL_NS (2 * NS_PER_SECOND)
/* /proc gives a start time in clock ticks, and an event is written a little after the start. */
#define SAME_START_NS (50 * NS_PER_MS)
#define UNKNOWN_NAME "[unknown]"

struct known_task *known_tasks_get(struct known_tasks *tasks, uint32_t tid, uint64_t time_ns)
{
	struct known_task *task = hashmap_get_pointer(&tasks->by_tid, tid);

	if (!task) {
		task = NEW(struct known_task);
		hashmap_put_pointer(&tasks->by_tid, tid, task);
	}
	task->used_ns = time_ns;
	return task;
}

static void set_name(struct known_task *task, const char *name, size_t len)
{
	memset(task->name, 0, sizeof(task->name));
	memcpy(task->name, name, MIN(len, sizeof(task->name) - 1));
	task->has_name = true;
}

static void read_name(struct known_task *task, uint32_t tid)
{
	AUTO_FREE char *line = kernel_file_read("/proc/%u/comm", tid);

	if (line && *line)
		set_name(task, line, strlen(line) - 1);
	else if (!task->has_name)
		set_name(task, UNKNOWN_NAME, strlen(UNKNOWN_NAME));
}

/* /proc counts from the boot, so after a suspension this is too early. It is never 0. */
static uint64_t start_of(const char *stat)
{
	uint64_t ticks = 0;

	task_stat_field(stat, STAT_START_TIME, &ticks);

	int64_t since_boot_ns = (int64_t)(ticks * (NS_PER_SECOND / sysconf(_SC_CLK_TCK))) -
				clock_own_offset_ns(CLOCK_BOOTTIME);
	int64_t now_ns = (int64_t)monotonic_ns();
	int64_t start_ns = since_boot_ns - ((int64_t)clock_ns(CLOCK_BOOTTIME) - now_ns);

	return MAX(start_ns, 1);
}

/*
 * After lost events, the pid may be that of another process, or run another program. The top of the stack
 * does not always tell: it may have been read only after the change.
 */
static bool is_same_program(const struct known_task *process, const char *stat, const char *earlier_name)
{
	uint64_t start_stack;

	return task_stat_field(stat, STAT_START_STACK, &start_stack) &&
	       start_of(stat) <= process->start_ns + SAME_START_NS &&
	       strcmp(process->name, earlier_name) == 0 &&
	       (!process->is_start_stack_exact || !start_stack || start_stack == process->start_stack);
}

static void begin_program(struct known_task *process)
{
	process->exec_id++;
	process->start_stack = 0;
	process->is_start_stack_exact = process->is_unidentified = false;
}

static void check_process(const struct known_tasks *tasks, struct known_task *process, uint32_t pid,
			  uint64_t time_ns)
{
	AUTO_FREE char *earlier_name = xstrdup(process->name);
	AUTO_FREE char *stat = kernel_file_read("/proc/%u/stat", pid);

	read_name(process, pid);
	if (!process->is_unidentified && is_same_program(process, stat, earlier_name))
		return;
	begin_program(process);
	if (stat && start_of(stat) > process->start_ns + SAME_START_NS)
		process->start_ns = start_of(stat);
	process->is_unidentified = time_ns < tasks->lost_ns;
	if (process->is_unidentified || !stat)
		set_name(process, UNKNOWN_NAME, strlen(UNKNOWN_NAME));
}

struct known_task *known_tasks_thread(struct known_tasks *tasks, uint32_t tid, uint64_t time_ns)
{
	struct known_task *task = known_tasks_get(tasks, tid, time_ns);
	bool is_stale = task->is_unidentified ? time_ns >= tasks->lost_ns : task->checked_ns < tasks->lost_ns;

	if (task->has_name && !is_stale)
		return task;
	if (is_stale && task->start_ns)
		check_process(tasks, task, tid, time_ns);
	else
		read_name(task, tid);
	task->event_ids.len = 0;
	task->awaits_exec &= !is_stale;
	task->checked_ns = MAX(time_ns, tasks->lost_ns);
	return task;
}

/* Leaves `*id` alone if the process has gone. */
static void read_cgroup_id(const struct cgroup_hierarchy *hierarchy, uint32_t pid, uint64_t *id)
{
	AUTO_FREE char *path = cgroup_path_of_process(hierarchy, (pid_t)pid);

	if (path)
		*id = cgroup_id_of_path(hierarchy, path) ?: *id;
}

static void compare_with_target(const struct known_tasks *tasks, struct known_task *process, uint32_t pid)
{
	const struct cgroup_hierarchy *hierarchy =
		cgroups_hierarchy(tasks->cgroups, tasks->target->hierarchy);
	AUTO_FREE char *path = cgroup_path_of_process(hierarchy, (pid_t)pid);

	if (!path)
		return;
	process->is_in_target_cgroup = false;
	do {
		uint64_t id = cgroup_id_of_path(hierarchy, path);

		for (uint32_t i = 0; i < tasks->target->id_count; i++)
			process->is_in_target_cgroup |= id == tasks->target->ids[i];
	} while (!process->is_in_target_cgroup && cgroup_path_up(path));
}

struct known_task *known_tasks_process(struct known_tasks *tasks, uint32_t pid, uint64_t time_ns)
{
	struct known_task *process = known_tasks_thread(tasks, pid, time_ns);

	if (!process->start_ns) {
		AUTO_FREE char *stat = kernel_file_read("/proc/%u/stat", pid);

		process->start_ns = start_of(stat);
	}
	if (process->cgroups_read_ns &&
	    time_ns < process->cgroups_read_ns + (tasks->target ? TARGET_CGROUP_FRESH_NS : CGROUPS_FRESH_NS))
		return process;
	process->cgroups_read_ns = time_ns;
	if (tasks->target)
		compare_with_target(tasks, process, pid);
	read_cgroup_id(tasks->cgroups->v2, pid, &process->cgroup_id);
	read_cgroup_id(tasks->cgroups->v1_cpu, pid, &process->cgroup_v1_id);
	return process;
}

void known_tasks_fork(struct known_tasks *tasks, struct task_fork fork, uint64_t time_ns)
{
	struct known_task child = { .checked_ns = MAX(time_ns, tasks->lost_ns), .used_ns = time_ns };

	if (fork.pid == fork.tid)
		child.start_ns = time_ns;
	/* A parent in another pid namespace has the number 0. */
	if (fork.pid == fork.tid && fork.parent_pid) {
		const struct known_task *parent = known_tasks_process(tasks, fork.parent_pid, time_ns);

		child.is_target = parent->is_target && tasks->children_are_targets;
		child.is_start_stack_exact = parent->is_start_stack_exact;
		child.start_stack = parent->is_start_stack_exact ? parent->start_stack : 0;
		/* These serve if the child has gone before /proc is asked. */
		child.cgroup_id = parent->cgroup_id;
		child.cgroup_v1_id = parent->cgroup_v1_id;
		child.is_in_target_cgroup = parent->is_in_target_cgroup;
	}
	if (fork.parent_tid) {
		const struct known_task *parent = known_tasks_thread(tasks, fork.parent_tid, time_ns);

		if (!parent->is_unidentified)
			set_name(&child, parent->name, strlen(parent->name));
	}

	struct known_task *task = known_tasks_get(tasks, fork.tid, time_ns);

	VEC_FREE(&task->event_ids);
	*task = child;
}

void known_tasks_rename(struct known_tasks *tasks, uint32_t tid, const char *name, bool is_exec,
			uint64_t time_ns)
{
	struct known_task *task = known_tasks_get(tasks, tid, time_ns);

	set_name(task, name, strlen(name));
	if (!is_exec)
		return;
	task->awaits_exec = false;
	begin_program(task);
	task->cgroups_read_ns = 0;
	/* Any thread may have made the call, and taken the main thread's number. */
	task->event_ids.len = 0;
}

/* If the process has gone, the stack pointer stands in for the top of its stack. */
bool known_tasks_note_stack(struct known_tasks *tasks, uint32_t pid, uint64_t stack_pointer, uint64_t time_ns)
{
	struct known_task *process = known_tasks_thread(tasks, pid, time_ns);

	if (process->start_stack)
		return false;

	AUTO_FREE char *stat = kernel_file_read("/proc/%u/stat", pid);

	task_stat_field(stat, STAT_START_STACK, &process->start_stack);
	process->is_start_stack_exact = process->start_stack;
	process->start_stack = process->start_stack ?: stack_pointer;
	return true;
}

void known_tasks_describe(struct known_tasks *tasks, struct sample_record *record)
{
	if (!record->pid) {
		snprintf(record->thread_name, TASK_NAME_SIZE, "swapper/%u", record->cpu % 1000000);
		memcpy(record->process_name, record->thread_name, TASK_NAME_SIZE);
		return;
	}

	const struct known_task *process = known_tasks_process(tasks, record->pid, record->time_ns);

	memcpy(record->thread_name, known_tasks_thread(tasks, record->tid, record->time_ns)->name,
	       TASK_NAME_SIZE);
	memcpy(record->process_name, process->name, TASK_NAME_SIZE);
	record->exec_id = process->exec_id;
	record->start_ns = process->start_ns;
	record->start_stack = process->start_stack;
	record->cgroup_id = process->cgroup_id;
	record->cgroup_v1_id = process->cgroup_v1_id;
}

static void free_task(struct known_task *task)
{
	VEC_FREE(&task->event_ids);
	free(task);
}

/* Exits are not followed: they can be lost, and a process may outlive its main thread. */
void known_tasks_sweep(struct known_tasks *tasks, uint64_t now_ns)
{
	number_list gone = { 0 };

	if (now_ns < tasks->swept_ns + SWEEP_INTERVAL_NS)
		return;
	HASHMAP_EACH(entry, &tasks->by_tid) {
		struct known_task *task = entry->pointer;

		if (task->is_kept || task->used_ns >= tasks->swept_ns)
			continue;
		/* Its last records may still be in a ring, so it is forgotten only by the next sweep. */
		if (task->has_gone)
			VEC_PUSH(&gone, entry->key);
		task->has_gone = kill((pid_t)entry->key, 0) && errno == ESRCH;
	}
	VEC_EACH(tid, &gone) {
		free_task(hashmap_get_pointer(&tasks->by_tid, *tid));
		hashmap_remove(&tasks->by_tid, *tid);
	}
	VEC_FREE(&gone);
	tasks->swept_ns = now_ns;
}

void known_tasks_free(struct known_tasks *tasks)
{
	HASHMAP_EACH(entry, &tasks->by_tid)
		free_task(entry->pointer);
	hashmap_free(&tasks->by_tid);
}
