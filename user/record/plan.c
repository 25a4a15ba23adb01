#include "record/plan.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "containers/target.h"
#include "host/live.h"

/* The shortest period that the kernel's clock events support. */
#define MIN_CLOCK_PERIOD_NS 10000
#define NAMED_IN_DESCRIPTION 3

void plan_warn(struct plan *plan, struct error *warning)
{
	if (warning)
		VEC_PUSH(&plan->warnings, warning);
}

static struct error *choose_cpus(struct plan *plan)
{
	struct cpu_set online = plan->facts.online_cpus;

	plan->cpus = cpus_count(&plan->settings->cpus) ? plan->settings->cpus : plan->facts.possible_cpus;

	AUTO_FREE char *online_list = cpus_format(&online);
	AUTO_FREE char *wanted_list = cpus_format(&plan->cpus);

	cpus_intersect(&online, &plan->cpus);
	if (!cpus_count(&online))
		return error_hint(error_usage("-C: no CPU of %s is online", wanted_list),
				  "the online CPUs are %s", online_list);
	if (cpus_count(&plan->settings->cpus) > cpus_count(&online))
		plan_warn(plan, error_new("-C: not all of %s are online; the online CPUs are %s", wanted_list,
					  online_list));
	return NULL;
}

static struct error *choose_page_rate(struct plan *plan)
{
	uint64_t page_size = sysconf(_SC_PAGESIZE);

	plan->period = plan->settings->period ?: DEFAULT_RESIDENT_SAMPLE_BYTES;
	if (plan->period < page_size || plan->period > INT32_MAX || (plan->period & (plan->period - 1)))
		return error_hint(
			error_usage("--rss cannot sample one page in %" PRIu64 " bytes", plan->period),
			"give -c a power of two from %" PRIu64 " to 1073741824", page_size);
	return NULL;
}

static struct error *choose_rate(struct plan *plan)
{
	const struct record_settings *settings = plan->settings;
	uint64_t max_rate = plan->facts.max_sample_rate;

	plan->event = settings->event;
	if (!plan->event.name[0])
		TRY(event_parse(&plan->event, "cpu-clock"));
	if (settings->memory == MEMORY_RESIDENT)
		return choose_page_rate(plan);
	plan->period = settings->period;
	if (plan->event.probe && !plan->period)
		plan->period = plan->event.probe == PROBE_HEAP ? DEFAULT_HEAP_PERIOD : 1;
	if (plan->event.probe && plan->period > MAX_PROBE_PERIOD)
		return error_usage("-c: the period of a probe is at most %llu", MAX_PROBE_PERIOD);
	plan->frequency = plan->period ? 0 : settings->frequency ?: DEFAULT_FREQUENCY;
	if (settings->reads_tasks && settings->mode == MODE_OFF_CPU && !plan->period)
		plan->frequency = 1; /* no running task is shown */
	if (plan->frequency > max_rate && plan_samples(plan)) {
		plan_warn(plan, error_hint(error_new("sampling at %" PRIu64 " Hz in place of %" PRIu64,
						     max_rate, plan->frequency),
					   "the sysctl kernel.perf_event_max_sample_rate allows no more"));
		plan->frequency = max_rate;
	}
	if (!plan->event.is_clock)
		return NULL;
	plan->period_ns = plan->period ?: NS_PER_SECOND / plan->frequency;
	if (plan->period_ns < MIN_CLOCK_PERIOD_NS)
		return error_hint(
			error_usage("%s cannot fire every %" PRIu64 " ns", plan->event.name, plan->period_ns),
			"for a clock, -c is in nanoseconds and at least 10000; or give a rate with -F");
	return NULL;
}

static struct error *check_task(const struct plan *plan, uint32_t id, bool is_thread,
				struct task_status *status)
{
	const char *noun = is_thread ? "thread" : "process";

	if (!id || !plan->host->task_status(plan->host, id, status))
		return error_hint(
			error_new("no such %s: %u", noun, id), "%s",
			!plan->facts.in_pid_namespace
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

		TRY(check_task(plan, *id, filter == FILTER_TIDS, &status));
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

static struct error *resolve_target(struct plan *plan)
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
		plan->description = xstrdup(!plan->facts.in_pid_namespace ? "the whole system"
									  : "all of this pid namespace");
	}
	return NULL;
}

struct error *plan_make(struct plan *plan, const struct record_settings *settings)
{
	const struct host *host = settings->host ?: &live_host;

	*plan = (struct plan){ .settings = settings, .host = host };
	TRY(host->read_facts(host, &plan->facts));
	TRY(choose_cpus(plan));
	TRY(choose_rate(plan));
	TRY(host->prepare(host, &plan->naming_warning));
	plan->cgroups = host->open_cgroups(host);
	TRY(resolve_target(plan));
	if (plan->event.probe == PROBE_HEAP && plan->filter == FILTER_NONE)
		return error_hint(
			error_usage("--heap needs a target, because it slows every allocation"),
			"give -p PID, --container NAME or a COMMAND; for the whole system, use --rss");
	return NULL;
}

struct capture_settings plan_capture_settings(const struct plan *plan)
{
	const struct record_settings *settings = plan->settings;

	return (struct capture_settings){
		.filter = plan->filter,
		.cgroup = plan->cgroup,
		.named_count = plan->ids.len,
		.command_pid = settings->target.command_pid,
		.follows_children = !settings->target.no_children,
		.keeps_idle = settings->keeps_idle,
		.in_pid_namespace = plan->facts.in_pid_namespace,
		.cpus = plan->cpus,
		.cpu_limit = cpus_limit(&plan->facts.possible_cpus),
		.samples = plan_samples(plan),
		.event = plan->event,
		.frequency = plan->frequency,
		.period = plan->period,
		.waits = plan_has_waits(plan),
		.wakers = settings->wakers,
		.probes = { .host = plan->host,
			    .command = settings->target.command_name,
			    .debug_dirs = settings->symbols.debug_dirs,
			    .debug_dir_count = settings->symbols.debug_dir_count,
			    .max_overhead = settings->max_overhead ?: DEFAULT_MAX_OVERHEAD },
		.resident_sample_bytes = settings->memory == MEMORY_RESIDENT ? plan->period : 0,
		.kernel_stacks = !settings->user_only,
		.user_stacks = !settings->kernel_only,
		.frame_pointers_only = plan->frame_pointers_only,

		.named_v1_hierarchy = plan->cgroups->v1_cpu ? plan->cgroups->v1_cpu->number : 0,
		.log = settings->kernel_log,
	};
}

void plan_free(struct plan *plan)
{
	if (plan->cgroups)
		cgroups_close(plan->cgroups);
	VEC_FREE(&plan->ids);
	free(plan->description);
	error_free(plan->naming_warning);
	VEC_EACH(warning, &plan->warnings)
		error_free(*warning);
	VEC_FREE(&plan->warnings);
}
