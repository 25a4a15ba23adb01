#include "capture/copies/scope.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "host/cgroup/tree.h"
#include "host/procfs.h"

/* Above this many, events on whole CPUs are cheaper, where they are allowed. */
#define MAX_THREAD_EVENTS 16384
#define SPARE_DESCRIPTORS 256
#define MAX_ATTACH_PASSES 4

/*
 * The clock of a thread starts anew in each thread and on each CPU, so each of them loses up to a period.
 * With many threads or with children, the clock runs at about this period, and only some samples are kept.
 */
#define OVERSAMPLED_PERIOD_NS NS_PER_MS
#define MANY_THREADS 32

static const struct capture_settings *settings_of(const struct scope *scope)
{
	return scope->events->settings;
}

static bool has_children(const struct scope *scope)
{
	return settings_of(scope)->filter == FILTER_PIDS && settings_of(scope)->follows_children;
}

/* The processes whose task events are needed. The caller frees them. */
static number_list list_processes(const struct scope *scope)
{
	CLEANUP(hashmap_free) struct hashmap listed = { 0 };
	number_list pids = { 0 };

	VEC_EACH(id, &scope->ids) {
		struct task_status status = { .pid = *id };

		if (settings_of(scope)->filter == FILTER_TIDS)
			procfs_status(*id, &status);
		if (!hashmap_get(&listed, status.pid))
			VEC_PUSH(&pids, status.pid);
		hashmap_put(&listed, status.pid, true);
	}
	if (has_children(scope))
		procfs_add_descendants(&pids);
	return pids;
}

static size_t count_threads(const number_list *pids)
{
	number_list tids = { 0 };

	VEC_EACH(pid, pids)
		procfs_add_threads(*pid, &tids);

	size_t count = tids.len;

	VEC_FREE(&tids);
	return count;
}

static struct error *choose_for_tasks(struct scope *scope)
{
	const struct capture_settings *settings = settings_of(scope);
	number_list pids = list_processes(scope);
	size_t threads = count_threads(&pids);
	size_t needed = threads * cpus_count(&scope->online);
	bool is_crowd = threads >= MANY_THREADS || pids.len > 1;
	struct rlimit limit = { 0 };

	VEC_FREE(&pids);
	getrlimit(RLIMIT_NOFILE, &limit);

	bool fits = needed + MIN(SPARE_DESCRIPTORS, limit.rlim_cur / 2) <= limit.rlim_cur;

	if (scope->events->access.all_tasks && (!fits || needed > MAX_THREAD_EVENTS)) {
		scope->kind = SCOPE_CPUS;
		return NULL;
	}
	if (!fits)
		return error_hint(
			error_new("%zu threads on %u CPUs need %zu descriptors, and the limit is %llu",
				  threads, cpus_count(&scope->online), needed + SPARE_DESCRIPTORS,
				  (unsigned long long)limit.rlim_cur),
			"raise it with ulimit -n, or run it with sudo");
	scope->kind = SCOPE_THREADS;
	if (is_crowd && settings->event.is_clock)
		scope->oversampling = MAX(
			(settings->period ?: NS_PER_SECOND / settings->frequency) / OVERSAMPLED_PERIOD_NS, 1);
	return NULL;
}

static struct error *watch_thread(struct scope *scope, const struct cpu_set *cpus, uint32_t tid)
{
	const struct known_task *thread = known_tasks_thread(scope->tasks, tid, monotonic_ns());
	/* Any thread can map the code that a target thread runs. */
	bool samples = settings_of(scope)->filter == FILTER_PIDS || thread->is_target;

	for (CPUS_EACH(cpu, cpus))
		TRY(copy_events_watch_thread(scope->events, cpu, tid,
					     EVENT_REPORTS_TASKS | (samples ? EVENT_SAMPLES : 0)));
	return NULL;
}

/* A descendant that may not be sampled, such as a setuid program, is left out. Its time is reported. */
static struct error *judge_refusal(struct error *error, uint32_t pid, bool is_named)
{
	bool is_denied = error && (error->code == EACCES || error->code == EPERM);

	if (!error || (error->code != ESRCH && !is_denied))
		return error;
	error_free(error);
	if (!is_denied || !is_named)
		return NULL;
	return error_hint(
		error_new("no permission to sample process %u: it is another user's, or has changed its user",
			  pid),
		geteuid() ? "run it with sudo" : "add CAP_SYS_PTRACE");
}

static struct error *watch_process(struct scope *scope, const struct cpu_set *cpus, uint32_t pid,
				   bool is_named, struct hashmap *watched)
{
	number_list tids = { 0 };
	struct error *error = NULL;

	procfs_add_threads(pid, &tids);
	for (size_t i = 0; i < tids.len && !error; i++) {
		if (hashmap_get(watched, tids.items[i]))
			continue;
		hashmap_put(watched, tids.items[i], true);
		error = judge_refusal(watch_thread(scope, cpus, tids.items[i]), pid, is_named);
	}
	VEC_FREE(&tids);
	return error;
}

/*
 * A thread that had no event yet may have started another meanwhile, so this goes on until it finds nothing
 * new. A thread may then have both an inherited event and one of its own: see is_first_event().
 */
static struct error *watch_threads(struct scope *scope, const struct cpu_set *cpus)
{
	CLEANUP(hashmap_free) struct hashmap watched = { 0 };
	struct error *error = NULL;

	for (size_t pass = 0, before = SIZE_MAX; pass < MAX_ATTACH_PASSES && before != watched.len && !error;
	     pass++) {
		number_list pids = list_processes(scope);

		before = watched.len;
		for (size_t i = 0; i < pids.len && !error; i++)
			error = watch_process(scope, cpus, pids.items[i], i < settings_of(scope)->named_count,
					      &watched);
		VEC_FREE(&pids);
	}
	return error;
}

static struct error *watch_cgroups(struct scope *scope, int cpu)
{
	const struct cgroup_target *target = &settings_of(scope)->cgroup;
	const struct cgroup_hierarchy *hierarchy =
		cgroups_hierarchy(scope->tasks->cgroups, target->hierarchy);

	for (uint32_t i = 0; i < target->id_count; i++) {
		AUTO_FREE char *path = cgroup_path_of_id(hierarchy, target->ids[i]);
		AUTO_CLOSE int fd = path ? cgroup_open_directory(hierarchy, path) : -1;

		TRY(copy_events_watch_cgroup(scope->events, cpu, fd));
	}
	return NULL;
}

/* The kernel can watch a cgroup only in the hierarchy that has the perf_event controller. */
static void choose_for_cgroups(struct scope *scope)
{
	int cpu = cpus_next(&scope->online, 0);
	struct error *error = watch_cgroups(scope, cpu);

	scope->kind = error ? SCOPE_CPUS : SCOPE_CGROUPS;
	scope->tasks->target = error ? &settings_of(scope)->cgroup : NULL;
	copy_events_remove(scope->events, cpu);
	error_free(error);
}

static struct error *watch(struct scope *scope, const struct cpu_set *cpus)
{
	if (scope->kind == SCOPE_THREADS)
		TRY(watch_threads(scope, cpus));
	for (CPUS_EACH(cpu, cpus)) {
		/* A process may change its mappings before it joins a target cgroup. */
		if (scope->kind != SCOPE_THREADS)
			TRY(copy_events_watch_cpu(scope->events, cpu,
						  EVENT_REPORTS_TASKS |
							  (scope->kind == SCOPE_CPUS ? EVENT_SAMPLES : 0)));
		if (scope->kind == SCOPE_CGROUPS)
			TRY(watch_cgroups(scope, cpu));
	}
	for (CPUS_EACH(cpu, cpus))
		copy_events_enable(scope->events, cpu);
	return NULL;
}

/* Forks are reported only from here on. */
static void mark_descendants(struct scope *scope)
{
	number_list pids = list_processes(scope);

	VEC_EACH(pid, &pids)
		known_tasks_get(scope->tasks, *pid, monotonic_ns())->is_target = true;
	VEC_FREE(&pids);
}

struct error *scope_start(struct scope *scope)
{
	enum filter_kind filter = settings_of(scope)->filter;

	scope->kind = SCOPE_CPUS;
	scope->oversampling = 1;
	TRY(cpus_online(&scope->online));
	if (filter == FILTER_PIDS || filter == FILTER_TIDS)
		TRY(choose_for_tasks(scope));
	TRY(copy_events_open(scope->events, &scope->online, scope->oversampling));
	if (filter == FILTER_CGROUPS)
		choose_for_cgroups(scope);
	TRY(watch(scope, &scope->online));
	if (scope->kind == SCOPE_CPUS && has_children(scope))
		mark_descendants(scope);
	return NULL;
}

/* An event on a whole CPU ends when the CPU goes offline. That of a thread does not. */
bool scope_follow_hotplug(struct scope *scope)
{
	struct cpu_set online = scope->online, added = { 0 };

	error_free(cpus_online(&online));
	for (CPUS_EACH(cpu, &online)) {
		struct error *error =
			cpus_has(&scope->online, cpu) ? NULL : copy_events_reset_cpu(scope->events, cpu);

		if (!error && !cpus_has(&scope->online, cpu))
			added.words[cpu / 64] |= 1ULL << cpu % 64;
		error_free(error);
	}
	for (size_t i = 0; i < ARRAY_LEN(online.words); i++)
		scope->online.words[i] =
			added.words[i] |
			(scope->online.words[i] & (scope->kind == SCOPE_THREADS ? ~0ULL : online.words[i]));
	if (!cpus_count(&added))
		return false;
	error_free(watch(scope, &added));
	return true;
}

/* If a thread has two events on a CPU, only the one that fired first counts. */
static bool is_first_event(struct known_task *thread, uint64_t event_id, int cpu)
{
	if ((size_t)cpu >= thread->event_ids.len)
		VEC_RESIZE(&thread->event_ids, cpu + 1);
	if (!thread->event_ids.items[cpu])
		thread->event_ids.items[cpu] = event_id;
	return thread->event_ids.items[cpu] == event_id;
}

bool scope_includes(struct scope *scope, const struct record_identity *sample, int cpu)
{
	const struct capture_settings *settings = settings_of(scope);

	/* The idle task has pid 0, and so has every task outside our pid namespace. */
	if (!sample->pid)
		return settings->filter == FILTER_NONE && !settings->in_pid_namespace;
	if (settings->filter == FILTER_NONE || scope->kind == SCOPE_CGROUPS)
		return true;
	if (settings->filter == FILTER_CGROUPS)
		return known_tasks_process(scope->tasks, sample->pid, sample->time_ns)->is_in_target_cgroup;

	uint32_t id = settings->filter == FILTER_TIDS ? sample->tid : sample->pid;
	const struct known_task *task = known_tasks_get(scope->tasks, id, sample->time_ns);

	/* The event of its exec may have been lost. */
	if (task->awaits_exec)
		task = known_tasks_thread(scope->tasks, id, sample->time_ns);
	if (task->awaits_exec || !(task->is_target || (scope->kind == SCOPE_THREADS && has_children(scope))))
		return false;
	return scope->kind != SCOPE_THREADS ||
	       is_first_event(known_tasks_thread(scope->tasks, sample->tid, sample->time_ns),
			      sample->event_id, cpu);
}
