#include "record/async/search.h"

#include <unistd.h>

#include "host/cgroup/tree.h"
#include "host/task_stat.h"
#include "record/target.h"
#include "tasks/process_maps.h"

#define THREAD_NAME "[tasks]"
#define MAX_PROCESSES 65536
#define MAX_STEP_NS (20 * NS_PER_MS)
/* The pause between two passes is this many times the CPU time of one. */
#define PAUSE_FACTOR 200
#define MIN_PAUSE_NS (100 * NS_PER_MS)
#define MAX_PAUSE_NS (10 * NS_PER_SECOND)

static struct processes *processes_of(const struct search *search)
{
	return search->stacks->frames.modules->processes;
}

static uint64_t cgroup_id_of(const struct cgroup_hierarchy *hierarchy, uint32_t pid)
{
	AUTO_FREE char *path = cgroup_path_of_process(hierarchy, (pid_t)pid);

	return path ? cgroup_id_of_path(hierarchy, path) : 0;
}

static void describe(const struct plan *plan, const struct process *process, struct sample_record *record)
{
	CLEANUP(buffer_free) struct buffer stat = { 0 };
	struct task_status status = { 0 };
	uint64_t ticks = 0;

	plan->host->read_task_file(plan->host, process->pid, "stat", &stat);
	task_stat_field(stat.data, STAT_START_TIME, &ticks);
	plan->host->task_status(plan->host, process->pid, &status);
	*record = (struct sample_record){
		.pid = process->pid,
		.exec_id = process->serial,
		.start_ns = ticks * (NS_PER_SECOND / sysconf(_SC_CLK_TCK)),
		.cgroup_id = cgroup_id_of(plan->cgroups->v2, process->pid),
		.cgroup_v1_id = cgroup_id_of(plan->cgroups->v1_cpu, process->pid),
		.thread_name = THREAD_NAME,
	};
	memcpy(record->process_name, status.name, TASK_NAME_SIZE - 1);
}

static uint64_t key_of(uint32_t pid, unsigned int kind)
{
	return (uint64_t)kind << 32 | pid;
}

static struct followed *follow(struct search *search, struct process *process,
			       const struct runtime_file *file, uint64_t now_ns)
{
	const struct plan *plan = search->stacks->frames.modules->plan;
	CLEANUP(buffer_free) struct buffer arguments = { 0 };
	struct followed *followed = NEW(struct followed);
	uint64_t since_ns = MAX(MAX(search->since_ns, search->stacks->window->start_ns), process->began_ns);

	if (!process->command_line &&
	    plan->host->read_task_file(plan->host, process->pid, "cmdline", &arguments))
		process_set_command_line(process, arguments.data, arguments.len);
	describe(plan, process, &followed->record);
	followed->serial = process->serial;
	followed->kind = file->kind;
	followed->needs_cpu_samples =
		file->runtime->tasks->gives_entries && plan->settings->mode == MODE_WALL;
	followed->choice.seed = hash_word(now_ns + process->pid);
	followed->command_line = process->command_line ? xstrdup(process->command_line) : NULL;
	followed->slices.slice_start_ns = followed->slices.charged_ns = MIN(since_ns, now_ns);
	VEC_PUSH(&search->followed, followed);
	hashmap_put_pointer(&search->by_runtime, key_of(process->pid, file->kind), followed);
	return followed;
}

struct followed *search_check(struct search *search, struct process *process, uint64_t now_ns)
{
	const struct process_extras *extras = process->owner_data;
	struct followed *sampled = NULL;

	if (!extras)
		return NULL;
	VEC_EACH(attached, &extras->runtimes.all) {
		const struct runtime_file *file = attached->instance.file;
		struct followed *known =
			hashmap_get_pointer(&search->by_runtime, key_of(process->pid, file->kind));

		if (!known || known->serial != process->serial)
			known = file->runtime->tasks && !process->ended_ns
					? follow(search, process, file, now_ns)
					: NULL;
		if (known && known->needs_cpu_samples)
			sampled = known;
	}
	return sampled;
}

static void check_pid(struct search *search, uint32_t pid, uint64_t now_ns)
{
	struct frames *frames = &search->stacks->frames;
	struct process *process = processes_of_pid(processes_of(search), pid, now_ns);

	if (process->ended_ns)
		return;
	process_maps_complete(processes_of(search), process);
	if (!process->root && process->space.live.len)
		processes_root(processes_of(search), process);
	frames_search_runtimes(frames, process);
	search_check(search, process, now_ns);
}

static void list_processes(struct search *search, const struct plan *plan)
{
	VEC_FREE(&search->unchecked);
	search->unchecked = target_processes(plan, MAX_PROCESSES);
	if (plan->filter == FILTER_NONE)
		plan->host->add_processes(plan->host, &search->unchecked);
}

void search_step(struct search *search, uint64_t now_ns)
{
	const struct plan *plan = search->stacks->frames.modules->plan;
	uint64_t pause_ns = MIN(MAX(search->cpu_ns * PAUSE_FACTOR, MIN_PAUSE_NS), MAX_PAUSE_NS);

	if (!search->unchecked.len && search->listed_ns && now_ns < search->listed_ns + pause_ns)
		return;

	uint64_t before_ns = host_thread_cpu_ns(plan->host);
	uint64_t until_ns = host_now_ns(plan->host) + MAX_STEP_NS;

	if (!search->unchecked.len) {
		search->since_ns = MAX(search->since_ns, search->listed_ns);
		search->listed_ns = now_ns;
		search->cpu_ns = 0;
		list_processes(search, plan);
	}
	while (search->unchecked.len) {
		check_pid(search, search->unchecked.items[--search->unchecked.len], now_ns);
		if (host_now_ns(plan->host) >= until_ns)
			break;
	}
	search->cpu_ns += host_thread_cpu_ns(plan->host) - before_ns;
}

struct process *search_process_of(struct search *search, const struct followed *followed, uint64_t now_ns,
				  struct runtime_instance **instance)
{
	struct process *process = processes_of_pid(processes_of(search), followed->record.pid, now_ns);

	if (process->serial != followed->serial || process->ended_ns)
		return NULL;
	*instance = NULL;
	VEC_EACH(attached, &process_extras(process)->runtimes.all)
		if (attached->instance.file->kind == followed->kind)
			*instance = &attached->instance;
	return *instance ? process : NULL;
}

void search_forget(struct search *search, size_t index)
{
	struct followed *followed = search->followed.items[index];
	uint64_t key = key_of(followed->record.pid, followed->kind);

	if (hashmap_get_pointer(&search->by_runtime, key) == followed)
		hashmap_remove(&search->by_runtime, key);
	search->followed.items[index] = search->followed.items[--search->followed.len];
	choice_free(&followed->choice);
	slices_free(&followed->slices);
	free(followed->command_line);
	free(followed);
}

void search_free(struct search *search)
{
	while (search->followed.len)
		search_forget(search, 0);
	VEC_FREE(&search->followed);
	VEC_FREE(&search->unchecked);
	hashmap_free(&search->by_runtime);
}
