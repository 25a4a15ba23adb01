#include "record/target.h"

#include "host/cpu_time.h"

#define MAX_MARKING_PASSES 8

static number_list sampled_ids(const struct plan *plan)
{
	number_list ids = { 0 };

	VEC_EACH(id, &plan->ids)
		VEC_PUSH(&ids, *id);
	if (plan->filter == FILTER_PIDS && !plan->settings->target.no_children)
		plan->host->add_descendants(plan->host, &ids);
	return ids;
}

void target_mark(const struct plan *plan, struct capture *capture)
{
	bool found_new = true;

	/* A descendant that was not marked yet may have forked during the pass before. */
	for (int pass = 0; found_new && pass < MAX_MARKING_PASSES; pass++) {
		number_list ids = sampled_ids(plan);

		found_new = false;
		VEC_EACH(id, &ids)
			found_new |= capture->add_target(capture, *id);
		VEC_FREE(&ids);
	}
}

number_list target_processes(const struct plan *plan, size_t max_count)
{
	number_list ids = sampled_ids(plan);

	if (plan->filter == FILTER_CGROUPS)
		cgroup_target_add_processes(&plan->cgroup, plan->cgroups, max_count, &ids);
	ids.len = MIN(ids.len, max_count);
	return ids;
}

number_list target_threads(const struct plan *plan, size_t max_count)
{
	number_list ids = sampled_ids(plan), tids = { 0 };

	for (size_t i = 0; i < ids.len && tids.len < max_count; i++) {
		if (plan->filter == FILTER_TIDS)
			VEC_PUSH(&tids, ids.items[i]);
		else
			plan->host->add_threads(plan->host, ids.items[i], &tids);
	}
	VEC_FREE(&ids);
	tids.len = MIN(tids.len, max_count);
	return tids;
}

bool target_lives(const struct plan *plan)
{
	if (plan->filter == FILTER_CGROUPS)
		return cgroup_target_exists(&plan->cgroup, plan->cgroups);
	VEC_EACH(id, &plan->ids) {
		struct task_status status;

		if (plan->filter == FILTER_TIDS
			    ? plan->host->task_status(plan->host, *id, &status) && !status.is_zombie
			    : host_process_lives(plan->host, *id))
			return true;
	}
	return plan->filter == FILTER_NONE || plan->settings->target.command_pid;
}

enum task_time target_task_time(const struct plan *plan)
{
	if (plan->filter == FILTER_TIDS)
		return TIME_OF_THREAD;
	return plan->settings->target.no_children ? TIME_OF_PROCESS : TIME_OF_PROCESS_AND_REAPED;
}

static bool tasks_cpu_time(const struct plan *plan, uint64_t *ns)
{
	number_list ids = sampled_ids(plan);
	enum task_time which = target_task_time(plan);
	bool is_known = true;

	*ns = 0;
	for (size_t i = 0; i < ids.len; i++) {
		uint64_t own_ns = 0;
		bool found = plan->host->task_time(plan->host, which, ids.items[i], &own_ns);

		/*
		 * The time of a descendant that has just exited is in its parent's figure. The time of a
		 * named target that has exited cannot be read.
		 */
		is_known &= found || i >= plan->ids.len;
		*ns += own_ns;
	}
	VEC_FREE(&ids);
	return is_known;
}

bool target_cpu_time(const struct plan *plan, uint64_t *ns)
{
	if (!plan_samples(plan) || !plan->period_ns || plan->event.exclude_user ||
	    plan->event.exclude_kernel || plan->settings->reads_tasks)
		return false;
	if (plan->filter == FILTER_NONE)
		return !plan->facts.in_pid_namespace && !plan->settings->keeps_idle &&
		       plan->host->busy_time(plan->host, &plan->cpus, ns);
	if (cpus_count(&plan->settings->cpus))
		return false;
	return plan->filter == FILTER_CGROUPS ? cpu_time_of_cgroups(plan->cgroups, &plan->cgroup, ns)
					      : tasks_cpu_time(plan, ns);
}
