#include "record/target_meter.h"

#include "base/clock.h"
#include "host/cpu_time.h"
#include "record/target.h"

/* The kernel keeps some of its figures in clock ticks. */
#define ROUNDING_NS (20 * (int64_t)NS_PER_MS)

static int64_t time_of(const struct plan *plan, enum task_time which, uint32_t id)
{
	uint64_t ns;

	return plan->host->task_time(plan->host, which, id, &ns) ? (int64_t)ns : 0;
}

static int64_t system_time_of(enum task_time which, uint32_t id)
{
	uint64_t ns;
	bool found = which == TIME_OF_THREAD
			     ? cpu_system_time_of_thread((pid_t)id, &ns)
			     : cpu_system_time_of_process((pid_t)id, which != TIME_OF_PROCESS, &ns);

	return found ? (int64_t)ns : 0;
}

static struct target_times read_times(const struct plan *plan)
{
	number_list ids = target_processes(plan, SIZE_MAX);
	enum task_time which = target_task_time(plan);
	struct target_times times = { 0 };

	for (size_t i = 0; i < ids.len; i++) {
		uint64_t ns;

		if (!plan->host->task_time(plan->host, which, ids.items[i], &ns))
			continue;
		times.readable += i < plan->ids.len;
		times.cpu_ns += (int64_t)ns;
		if (!backend_samples_kernel(&plan->backend))
			times.system_ns += system_time_of(which, ids.items[i]);
	}
	times.first_thread_ns = time_of(plan, TIME_OF_THREAD, plan->ids.items[0]);
	times.first_process_ns = which == TIME_OF_THREAD ? times.first_thread_ns
							 : time_of(plan, TIME_OF_PROCESS, plan->ids.items[0]);
	VEC_FREE(&ids);
	return times;
}

void target_meter_start(struct target_meter *meter, const struct plan *plan)
{
	struct task_status status;

	*meter = (struct target_meter){ .plan = plan, .last = read_times(plan) };
	if (plan->host->task_status(plan->host, plan->ids.items[0], &status))
		meter->first_pid = status.pid;
}

static bool is_nearly_all(int64_t part_ns, int64_t whole_ns)
{
	return part_ns + MIN(ROUNDING_NS, whole_ns / 2) >= whole_ns - whole_ns / 20;
}

struct target_reading *target_meter_read(struct target_meter *meter)
{
	struct target_times now = read_times(meter->plan);
	struct target_times *used = &meter->used;

	/* A step can be negative: a child's time is in no figure just while its parent reaps it. */
	if (now.readable == meter->last.readable) {
		used->cpu_ns += now.cpu_ns - meter->last.cpu_ns;
		used->system_ns += now.system_ns - meter->last.system_ns;
		used->first_process_ns += now.first_process_ns - meter->last.first_process_ns;
		used->first_thread_ns += now.first_thread_ns - meter->last.first_thread_ns;
	}
	meter->last = now;
	if (!now.readable)
		return NULL;

	struct target_reading *reading = NEW(struct target_reading);

	reading->cpu_ns = MAX(used->cpu_ns, 0);
	reading->system_ns = MAX(used->system_ns, 0);
	if (!is_nearly_all(used->first_process_ns, used->cpu_ns))
		return reading;
	reading->task.pid = meter->first_pid;
	if (is_nearly_all(used->first_thread_ns, used->cpu_ns))
		reading->task.tid = meter->plan->ids.items[0];
	return reading;
}
