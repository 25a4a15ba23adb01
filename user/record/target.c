#include "record/target.h"

#include "containers/target.h"
#include "host/cpu_time.h"
#include "host/privileges.h"
#include "tasks/procfs.h"

enum {
	NAMED_IN_DESCRIPTION = 3,
	MAX_MARKING_PASSES = 8
};

static struct error *check_task(uint32_t id, bool is_thread, struct task_status *status)
{
	const char *noun = is_thread ? "thread" : "process";

	if (!id || !procfs_status(id, status))
		return error_hint(
			error_new("no such %s: %u", noun, id), "%s",
			privileges_in_initial_pid_namespace()
				? (is_thread ? "list threads with: ps -eL" : "list processes with: ps -e")
				: "ebprof is in a pid namespace, and takes the numbers that ps shows there");
	if (!is_thread && status->pid != id)
		return error_hint(error_new("%u is a thread of process %u", id, status->pid),
				  "use -p %u, or -t %u for that thread alone", status->pid, id);
	if (status->is_zombie && (is_thread || status->threads <= 1))
		return error_new("%s %u (%s) has already exited", noun, id, status->name);
	return NULL;
}

static struct error *resolve_tasks(struct plan *plan, const number_list *ids, enum filter_kind filter)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	plan->filter = filter;
	buffer_printf(&text, "%s%s", filter == FILTER_TIDS ? "tid" : "pid", ids->len > 1 ? "s" : "");
	VEC_EACH(id, ids) {
		struct task_status status = { 0 };

		TRY(check_task(*id, filter == FILTER_TIDS, &status));
		if (plan->ids.len < NAMED_IN_DESCRIPTION)
			buffer_printf(&text, "%s %u (%s)", plan->ids.len ? "," : "", *id, status.name);
		VEC_PUSH(&plan->ids, *id);
	}
	if (ids->len > NAMED_IN_DESCRIPTION)
		buffer_printf(&text, " and %zu more", ids->len - NAMED_IN_DESCRIPTION);
	plan->description = buffer_take(&text);
	return NULL;
}

static struct error *resolve_cgroups(struct plan *plan, const struct record_target *target)
{
	if (target->cgroup)
		return cgroup_target_of_path(&plan->cgroup, plan->cgroups, target->cgroup);
	if (target->cgroup_of)
		return cgroup_target_of_process(&plan->cgroup, plan->cgroups, (pid_t)target->cgroup_of);
	if (target->container)
		return container_target_of_name(&plan->cgroup, plan->cgroups, target->container);
	return container_target_of_pod(&plan->cgroup, plan->cgroups, target->pod);
}

struct error *target_resolve(struct plan *plan)
{
	const struct record_target *target = &plan->settings->target;

	if (target->pids.len)
		return resolve_tasks(plan, &target->pids, FILTER_PIDS);
	if (target->tids.len)
		return resolve_tasks(plan, &target->tids, FILTER_TIDS);
	if (target->cgroup || target->cgroup_of || target->container || target->pod) {
		TRY(resolve_cgroups(plan, target));
		plan->filter = FILTER_CGROUPS;
		plan->description = xstrdup(plan->cgroup.description);
	} else if (target->command_pid) {
		plan->filter = FILTER_PIDS;
		VEC_PUSH(&plan->ids, target->command_pid);
		plan->description = xasprintf("command %s", target->command_name);
	} else {
		plan->description =
			xstrdup(privileges_in_initial_pid_namespace() ? "the whole system"
								      : "all of this pid namespace");
	}
	return NULL;
}

static number_list sampled_ids(const struct plan *plan)
{
	number_list ids = { 0 };

	VEC_EACH(id, &plan->ids)
		VEC_PUSH(&ids, *id);
	if (plan->filter == FILTER_PIDS && !plan->settings->target.no_children)
		procfs_add_descendants(&ids);
	return ids;
}

void target_mark(const struct plan *plan, struct programs *programs)
{
	bool found_new = true;

	/* A descendant that was not marked yet may have forked during the pass before. */
	for (int pass = 0; found_new && pass < MAX_MARKING_PASSES; pass++) {
		number_list ids = sampled_ids(plan);

		found_new = false;
		VEC_EACH(id, &ids)
			found_new |= programs_add_target(programs, *id);
		VEC_FREE(&ids);
	}
}

number_list target_threads(const struct plan *plan, size_t most)
{
	number_list ids = sampled_ids(plan), tids = { 0 };

	for (size_t i = 0; i < ids.len && tids.len < most; i++) {
		if (plan->filter == FILTER_TIDS)
			VEC_PUSH(&tids, ids.items[i]);
		else
			procfs_add_threads(ids.items[i], &tids);
	}
	VEC_FREE(&ids);
	tids.len = MIN(tids.len, most);
	return tids;
}

bool target_lives(const struct plan *plan)
{
	if (plan->filter == FILTER_CGROUPS)
		return cgroup_target_exists(&plan->cgroup, plan->cgroups);
	VEC_EACH(id, &plan->ids) {
		struct task_status status;

		if (plan->filter == FILTER_TIDS ? procfs_status(*id, &status) && !status.is_zombie
						: procfs_process_lives(*id))
			return true;
	}
	return plan->filter == FILTER_NONE || plan->settings->target.command_pid;
}

static bool tasks_cpu_time(const struct plan *plan, uint64_t *ns)
{
	number_list ids = sampled_ids(plan);
	bool is_known = true;

	*ns = 0;
	for (size_t i = 0; i < ids.len; i++) {
		pid_t id = (pid_t)ids.items[i];
		uint64_t own_ns = 0;
		bool found = plan->filter == FILTER_TIDS
				     ? cpu_time_of_thread(id, &own_ns)
				     : cpu_time_of_process(id, !plan->settings->target.no_children, &own_ns);

		/* A descendant that has just gone is in its parent's figure, but one that was named is in
		 * none. */
		is_known &= found || i >= plan->ids.len;
		*ns += own_ns;
	}
	VEC_FREE(&ids);
	return is_known;
}

bool target_cpu_time(const struct plan *plan, uint64_t *ns)
{
	if (!plan_samples(plan) || !plan->period_ns || plan->event.exclude_user || plan->event.exclude_kernel)
		return false;
	if (plan->filter == FILTER_NONE)
		return privileges_in_initial_pid_namespace() && !plan->settings->keeps_idle &&
		       cpu_time_of_cpus(&plan->cpus, ns);
	if (cpus_count(&plan->settings->cpus))
		return false;
	return plan->filter == FILTER_CGROUPS ? cpu_time_of_cgroups(plan->cgroups, &plan->cgroup, ns)
					      : tasks_cpu_time(plan, ns);
}
