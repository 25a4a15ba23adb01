#include "cli/record/triggers.h"

#include <inttypes.h>
#include <unistd.h>

#include "cli/options.h"
#include "host/cgroup/table.h"
#include "host/cgroup/tree.h"
#include "host/kernel_file.h"
#include "record/target.h"

#define MAX_PROCESSES 1024 /* whose memory is added up */

static struct error *parse_limit(enum trigger_kind kind, const char *text, double *limit)
{
	uint64_t bytes;

	if (kind == TRIGGER_RSS) {
		TRY(text_parse_size(text, &bytes));
		*limit = (double)bytes;
	} else {
		TRY(kind == TRIGGER_CPU ? text_parse_real(text, limit) : option_percent(limit, text));
	}
	if (*limit <= 0 || (kind == TRIGGER_PRESSURE && *limit >= 100))
		return error_usage("'%s' must be above 0%s", text,
				   kind == TRIGGER_PRESSURE ? " and below 100" : "");
	return NULL;
}

struct error *triggers_parse(void *field, const char *text)
{
	static const char *const names[TRIGGER_COUNT] = { "oom", "cpu=", "pressure=", "throttled", "rss=" };
	struct triggers *triggers = field;

	for (enum trigger_kind kind = 0; kind < TRIGGER_COUNT; kind++) {
		bool has_limit = text_ends_with(names[kind], "=");

		if (has_limit ? !text_starts_with(text, names[kind]) : strcmp(text, names[kind]) != 0)
			continue;
		triggers->is_set[kind] = true;
		return has_limit ? parse_limit(kind, text + strlen(names[kind]), &triggers->limits[kind])
				 : NULL;
	}
	return error_hint(error_usage("'%s' is not a trigger", text),
			  "use cpu=CORES, pressure=PERCENT, throttled, rss=SIZE or oom");
}

bool triggers_any(const struct triggers *triggers)
{
	return memchr(triggers->is_set, true, sizeof(triggers->is_set));
}

static const struct cgroup_hierarchy *memory_hierarchy(const struct cgroups *cgroups)
{
	VEC_EACH(hierarchy, &cgroups->hierarchies)
		if (cgroup_list_has(hierarchy->controllers, "memory"))
			return hierarchy;
	return cgroups->v2;
}

static bool read_oom_kills(const struct cgroups *cgroups, const char *path, uint64_t *kills)
{
	const struct cgroup_hierarchy *hierarchy = memory_hierarchy(cgroups);
	AUTO_FREE char *text =
		path ? cgroup_read(hierarchy, path,
				   hierarchy == cgroups->v2 ? "memory.events" : "memory.oom_control")
		     : NULL;

	return kernel_file_number(text, "oom_kill", kills);
}

/* A kill often ends the cgroup, and its counter with it. So the host's counter decides, unless the cgroup's
 * disagrees. */
static uint64_t new_oom_kills(struct trigger_watch *watch, const struct plan *plan)
{
	AUTO_FREE char *text = kernel_file_read("/proc/vmstat");
	uint64_t before = watch->host_oom_kills, ours = 0;
	bool is_known = watch->cgroups.len;

	kernel_file_number(text, "oom_kill", &watch->host_oom_kills);
	VEC_EACH(cgroup, &watch->cgroups) {
		uint64_t known = cgroup->oom_kills;

		is_known &= read_oom_kills(plan->cgroups, cgroup->memory_path, &cgroup->oom_kills);
		ours += cgroup->oom_kills - known;
	}
	return is_known ? ours : watch->host_oom_kills - before;
}

static uint64_t resident_bytes(const struct plan *plan)
{
	number_list pids = target_processes(plan, MAX_PROCESSES);
	uint64_t pages = 0;

	/* Named threads share their memory. */
	for (size_t i = 0; i < (plan->filter == FILTER_TIDS ? MIN(pids.len, 1) : pids.len); i++) {
		CLEANUP(buffer_free) struct buffer text = { 0 };

		if (plan->host->read_task_file(plan->host, pids.items[i], "statm", &text))
			pages += strtoull(strchrnul(buffer_text(&text), ' '), NULL, 10);
	}
	VEC_FREE(&pids);
	return pages * (uint64_t)getpagesize();
}

/* Takes the worst of the cgroups. */
static void read_cgroups(struct trigger_watch *watch, const struct plan *plan, uint64_t elapsed_ns,
			 double *readings)
{
	VEC_EACH(cgroup, &watch->cgroups) {
		if (!cgroup->path)
			continue;
		cgroup_meter_start_window(&cgroup->meter);
		cgroup_meter_read(&cgroup->meter, plan->cgroups, cgroup->path);

		const struct cgroup_limit *limit = cgroup_meter_limit(&cgroup->meter);

		readings[TRIGGER_PRESSURE] =
			MAX(readings[TRIGGER_PRESSURE],
			    100 * (double)cgroup->meter.pressure_ns.gained / (double)elapsed_ns);
		readings[TRIGGER_THROTTLED] += limit ? (double)limit->throttled_periods.gained : 0;
	}
}

unsigned int trigger_watch_judge(struct trigger_watch *watch)
{
	const struct plan *plan = recorder_plan(watch->recorder);
	const struct triggers *triggers = watch->triggers;
	uint64_t now_ns = monotonic_ns(),
		 elapsed_ns = MAX(now_ns - watch->read_ns, TRIGGER_INTERVAL_MS * NS_PER_MS);
	double *readings = memset(watch->readings, 0, sizeof(watch->readings));
	unsigned int fired = 0;

	readings[TRIGGER_CPU] = recorder_take_peak_cores(watch->recorder);
	watch->read_ns = now_ns;
	if (triggers->is_set[TRIGGER_PRESSURE] || triggers->is_set[TRIGGER_THROTTLED])
		read_cgroups(watch, plan, elapsed_ns, readings);
	if (triggers->is_set[TRIGGER_RSS])
		readings[TRIGGER_RSS] = (double)resident_bytes(plan);
	if (triggers->is_set[TRIGGER_OOM])
		readings[TRIGGER_OOM] = (double)new_oom_kills(watch, plan);
	for (enum trigger_kind kind = 0; kind < TRIGGER_COUNT; kind++)
		fired |= (triggers->is_set[kind] && readings[kind] > triggers->limits[kind]) << kind;
	return fired;
}

char *trigger_watch_describe(const struct trigger_watch *watch, enum trigger_kind kind)
{
	const double *readings = watch->readings;

	switch (kind) {
	case TRIGGER_CPU:
		return xasprintf("%.2f cores in use", readings[kind]);
	case TRIGGER_PRESSURE:
		return xasprintf("%.0f%% CPU pressure", readings[kind]);
	case TRIGGER_THROTTLED:
		return xstrdup("throttling");
	case TRIGGER_RSS:
		return xasprintf("%.0f MB resident", readings[kind] / (1 << 20));
	default:
		return xstrdup("an OOM kill");
	}
}

static void find_cgroups(struct trigger_watch *watch, const struct plan *plan)
{
	const struct cgroup_hierarchy *named = cgroups_hierarchy(plan->cgroups, plan->cgroup.hierarchy);

	for (size_t i = 0; plan->filter == FILTER_CGROUPS && i < plan->cgroup.id_count; i++)
		VEC_PUSH(&watch->cgroups,
			 (struct watched_cgroup){ cgroup_path_of_id(named, plan->cgroup.ids[i]),
						  .memory_path =
							  cgroup_path_of_id(named, plan->cgroup.ids[i]) });
	if (plan->ids.len)
		VEC_PUSH(&watch->cgroups,
			 (struct watched_cgroup){
				 cgroup_path_of_process(cgroup_cpu_hierarchy(plan->cgroups),
							(pid_t)plan->ids.items[0]),
				 .memory_path = cgroup_path_of_process(memory_hierarchy(plan->cgroups),
								       (pid_t)plan->ids.items[0]) });
	if (plan->filter == FILTER_NONE)
		VEC_PUSH(&watch->cgroups, (struct watched_cgroup){ .path = xstrdup("/") });
	VEC_EACH(cgroup, &watch->cgroups)
		if (cgroup->path)
			cgroup_meter_find_limits(&cgroup->meter, plan->cgroups, cgroup->path);
}

struct error *trigger_watch_open(struct trigger_watch *watch, const struct triggers *triggers,
				 struct recorder *recorder)
{
	const struct plan *plan = recorder_plan(recorder);
	bool has_quota = false, has_pressure = false;

	*watch = (struct trigger_watch){ triggers, .recorder = recorder };
	find_cgroups(watch, plan);
	trigger_watch_judge(watch); /* the first readings, from which the counters rise */
	VEC_EACH(cgroup, &watch->cgroups) {
		has_quota |= cgroup->meter.limit_count > 0;
		has_pressure |= cgroup->meter.pressure_ns.has_last;
	}
	if (triggers->is_set[TRIGGER_CPU] && !(plan->settings->mode != MODE_OFF_CPU && plan->period_ns))
		return error_hint(error_usage("--trigger cpu needs samples of CPU time"),
				  "leave out -e, and use --wall instead of --off-cpu");
	if (triggers->is_set[TRIGGER_RSS] && plan->filter == FILTER_NONE)
		return error_hint(error_usage("--trigger rss needs a target"),
				  "name a process or a container, or use --trigger oom");
	if (triggers->is_set[TRIGGER_THROTTLED] && !has_quota)
		return error_hint(
			error_new("--trigger throttled cannot fire, because the target has no CPU quota"),
			"name a container that has one, or use --trigger pressure=PERCENT");
	if (triggers->is_set[TRIGGER_PRESSURE] && !has_pressure)
		return error_hint(
			error_new(
				"--trigger pressure cannot fire, because the target's cgroup has no cpu.pressure"),
			"it needs cgroup v2, and on some kernels the boot option psi=1");
	return NULL;
}

void trigger_watch_close(struct trigger_watch *watch)
{
	VEC_EACH(cgroup, &watch->cgroups) {
		free(cgroup->path);
		free(cgroup->memory_path);
	}
	VEC_FREE(&watch->cgroups);
}
