/* Reads CPU time from /proc, the process clocks and the cgroup files. */
#include "host/cpu_time.h"

#include <ctype.h>
#include <unistd.h>

#include "base/clock.h"
#include "host/cgroup/cpu.h"
#include "host/cgroup/tree.h"
#include "host/kernel_file.h"
#include "host/task_stat.h"

/* The columns of a CPU's line in /proc/stat. */
enum {
	TICKS_USER,
	TICKS_NICE,
	TICKS_SYSTEM,
	TICKS_IDLE,
	TICKS_IOWAIT,
	TICKS_IRQ,
	TICKS_SOFTIRQ,
	TICKS_COLUMNS
};

enum {
	SCHEDSTAT_RUNNING,
	SCHEDSTAT_QUEUED
};

static uint64_t ticks_to_ns(uint64_t ticks)
{
	return ticks * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
}

bool cpu_time_of_cpus(const struct cpu_set *cpus, uint64_t *ns)
{
	AUTO_FREE char *text = kernel_file_read("/proc/stat");
	uint64_t busy = 0;

	if (!text)
		return false;
	for (char *at = text; (at = strstr(at, "\ncpu"));) {
		if (!cpus_has(cpus, strtoul(at + strlen("\ncpu"), &at, 10)))
			continue;
		for (int column = 0; column < TICKS_COLUMNS; column++) {
			uint64_t ticks = strtoull(at, &at, 10);

			if (column != TICKS_IDLE && column != TICKS_IOWAIT)
				busy += ticks;
		}
	}
	*ns = ticks_to_ns(busy);
	return true;
}

static bool add_ticks(const char *stat, enum stat_field field, uint64_t *ns)
{
	uint64_t ticks;

	if (!task_stat_field(stat, field, &ticks))
		return false;
	*ns += ticks_to_ns(ticks);
	return true;
}

static bool add_reaped_time(pid_t pid, uint64_t *ns)
{
	AUTO_FREE char *stat = kernel_file_read("/proc/%d/stat", pid);

	return add_ticks(stat, STAT_CHILDREN_USER_TIME, ns) && add_ticks(stat, STAT_CHILDREN_SYSTEM_TIME, ns);
}

bool cpu_system_time_of_process(pid_t pid, bool with_reaped, uint64_t *ns)
{
	AUTO_FREE char *stat = kernel_file_read("/proc/%d/stat", pid);

	*ns = 0;
	return add_ticks(stat, STAT_SYSTEM_TIME, ns) &&
	       (!with_reaped || add_ticks(stat, STAT_CHILDREN_SYSTEM_TIME, ns));
}

bool cpu_system_time_of_thread(pid_t tid, uint64_t *ns)
{
	AUTO_FREE char *stat = kernel_file_read("/proc/%d/task/%d/stat", tid, tid);

	*ns = 0;
	return add_ticks(stat, STAT_SYSTEM_TIME, ns);
}

bool cpu_time_of_process(pid_t pid, bool with_reaped, uint64_t *ns)
{
	struct timespec time;
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
		return false;
	*ns = timespec_to_ns(time);
	return !with_reaped || add_reaped_time(pid, ns);
}

static bool read_schedstat(pid_t tid, int column, uint64_t *ns)
{
	AUTO_FREE char *text = kernel_file_read("/proc/%d/task/%d/schedstat", tid, tid);
	char *at = text;

	if (!text || !isdigit((unsigned char)*text))
		return false;
	for (int i = 0; i <= column; i++)
		*ns = strtoull(at, &at, 10);
	return true;
}

bool cpu_time_of_thread(pid_t tid, uint64_t *ns)
{
	return read_schedstat(tid, SCHEDSTAT_RUNNING, ns);
}

bool cpu_queue_time_of_thread(pid_t tid, uint64_t *ns)
{
	return read_schedstat(tid, SCHEDSTAT_QUEUED, ns);
}

bool cpu_time_of_cgroups(const struct cgroups *cgroups, const struct cgroup_target *target, uint64_t *ns)
{
	const struct cgroup_hierarchy *hierarchy = cgroups_hierarchy(cgroups, target->hierarchy);

	*ns = 0;
	for (uint32_t i = 0; i < target->id_count; i++) {
		AUTO_FREE char *path = cgroup_path_of_id(hierarchy, target->ids[i]);
		uint64_t usage_ns;

		if (!path || !cgroup_cpu_usage(cgroups, hierarchy, path, &usage_ns))
			return false;
		*ns += usage_ns;
	}
	return true;
}
