#include "record/allocations/resident_meter.h"

#include "host/cgroup/memory.h"
#include "host/cgroup/tree.h"
#include "host/kernel_file.h"
#include "record/target.h"

#define POLL_INTERVAL_NS (50 * NS_PER_MS)
#define PROCESSES_PER_POLL 16
#define MAX_FIRST_PROCESSES 1024

static bool read_cgroups(const struct plan *plan, uint64_t *bytes)
{
	const struct cgroup_hierarchy *hierarchy = cgroups_hierarchy(plan->cgroups, plan->cgroup.hierarchy);

	*bytes = 0;
	for (uint32_t i = 0; i < plan->cgroup.id_count; i++) {
		AUTO_FREE char *path = cgroup_path_of_id(hierarchy, plan->cgroup.ids[i]);
		struct cgroup_memory_use use;

		if (!path || !cgroup_memory_use(plan->cgroups, path, &use))
			return false;
		*bytes += use.anonymous;
	}
	return true;
}

static struct metered_process *process_of(struct resident_meter *meter, uint32_t pid)
{
	if (!hashmap_get(&meter->by_pid, pid)) {
		VEC_PUSH(&meter->processes, (struct metered_process){ .pid = pid });
		hashmap_put(&meter->by_pid, pid, meter->processes.len);
	}
	return &meter->processes.items[hashmap_get(&meter->by_pid, pid) - 1];
}

/* A process that is first read late, such as a forked child, is taken to have grown by its samples. */
static void read_process(const struct host *host, struct metered_process *process)
{
	CLEANUP(buffer_free) struct buffer status = { 0 };
	uint64_t anonymous_kb = 0, shared_kb = 0, file_kb = 0;

	host->read_task_file(host, process->pid, "status", &status);
	process->has_gone = !kernel_file_number(buffer_text(&status), "RssAnon:", &anonymous_kb);
	kernel_file_number(buffer_text(&status), "RssShmem:", &shared_kb);
	kernel_file_number(buffer_text(&status), "RssFile:", &file_kb);
	process->now = (anonymous_kb + shared_kb) << 10;
	process->file_now = file_kb << 10;
	if (process->has_baseline) {
		process->before = MIN(process->before, process->now);
		return;
	}
	process->has_baseline = true;
	process->before = process->now - MIN(process->sampled, process->now);
	process->file_before = process->file_now;
}

static void drop_gone_processes(struct resident_meter *meter)
{
	size_t kept = 0;

	VEC_EACH(process, &meter->processes) {
		hashmap_put(&meter->by_pid, process->pid, process->has_gone ? 0 : kept + 1);
		if (!process->has_gone)
			meter->processes.items[kept++] = *process;
	}
	meter->processes.len = kept;
}

static struct resident_reading take_reading(struct resident_meter *meter, size_t max_processes)
{
	const struct plan *plan = meter->plan;
	struct resident_reading reading = { 0 };

	for (size_t i = 0; i < MIN(meter->processes.len, max_processes); i++)
		read_process(plan->host,
			     &meter->processes.items[meter->next_process++ % meter->processes.len]);
	drop_gone_processes(meter);
	VEC_EACH(process, &meter->processes) {
		reading.before += process->before;
		reading.now += process->now;
		reading.file_growth += process->file_now - MIN(process->file_before, process->file_now);
	}
	if (meter->reads_cgroups ? !read_cgroups(plan, &reading.now) : !meter->processes.len)
		return (struct resident_reading){ 0 };
	if (meter->reads_cgroups)
		reading.before = meter->cgroups_before = MIN(meter->cgroups_before, reading.now);
	reading.time_ns = host_now_ns(plan->host);
	meter->readings[meter->reading_count++ % RESIDENT_READINGS] = reading;
	return reading;
}

void resident_meter_start(struct resident_meter *meter, const struct plan *plan)
{
	meter->plan = plan;
	meter->reads_cgroups = plan->filter == FILTER_CGROUPS && read_cgroups(plan, &meter->cgroups_before);
	if (meter->reads_cgroups)
		return;
	meter->cgroups_before = 0;
	/* A thread has no figure of its own. */
	if (plan->filter == FILTER_TIDS)
		return;

	number_list pids = target_processes(plan, MAX_FIRST_PROCESSES);

	VEC_EACH(pid, &pids)
		process_of(meter, *pid);
	VEC_FREE(&pids);
	take_reading(meter, SIZE_MAX);
}

void resident_meter_note(struct resident_meter *meter, const struct process *process, uint64_t sampled_bytes)
{
	if (meter->reads_cgroups || meter->plan->filter == FILTER_TIDS)
		return;

	struct metered_process *metered = process_of(meter, process->pid);

	metered->sampled += sampled_bytes;
	/* It ran its exec during the recording, and so began with nothing. */
	if (process->began_ns > process->forked_ns) {
		metered->has_baseline = true;
		metered->before = metered->file_before = 0;
	}
}

void resident_meter_poll(struct resident_meter *meter)
{
	uint64_t now_ns = host_now_ns(meter->plan->host);

	if (now_ns >= resident_meter_before(meter, now_ns).time_ns + POLL_INTERVAL_NS)
		take_reading(meter, PROCESSES_PER_POLL);
}

struct resident_reading resident_meter_before(const struct resident_meter *meter, uint64_t time_ns)
{
	struct resident_reading latest = { 0 };

	for (size_t i = 0; i < RESIDENT_READINGS; i++)
		if (meter->readings[i].time_ns <= time_ns && meter->readings[i].time_ns > latest.time_ns)
			latest = meter->readings[i];
	return latest;
}

struct resident_reading resident_meter_read(struct resident_meter *meter)
{
	return take_reading(meter, SIZE_MAX);
}

void resident_meter_free(struct resident_meter *meter)
{
	VEC_FREE(&meter->processes);
	hashmap_free(&meter->by_pid);
}
