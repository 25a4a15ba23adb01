#include "record/plan.h"

#include <inttypes.h>

#include "base/clock.h"
#include "host/privileges.h"
#include "record/target.h"

/* The kernel's clock events go no faster. */
#define MIN_CLOCK_PERIOD_NS 10000

static void warn(struct plan *plan, struct error *warning)
{
	if (warning)
		VEC_PUSH(&plan->warnings, warning);
}

static struct error *choose_cpus(struct plan *plan)
{
	struct cpu_set possible;
	struct cpu_set online;

	TRY(cpus_possible(&possible));
	TRY(cpus_online(&online));
	plan->cpu_limit = cpus_limit(&possible);
	plan->cpus = cpus_count(&plan->settings->cpus) ? plan->settings->cpus : possible;

	AUTO_FREE char *online_list = cpus_format(&online);
	AUTO_FREE char *wanted_list = cpus_format(&plan->cpus);

	cpus_intersect(&online, &plan->cpus);
	if (!cpus_count(&online))
		return error_hint(error_usage("-C: no CPU of %s is online", wanted_list),
				  "the online CPUs are %s", online_list);
	if (cpus_count(&plan->settings->cpus) > cpus_count(&online))
		warn(plan, error_new("-C: not all of %s are online; the online CPUs are %s", wanted_list,
				     online_list));
	return NULL;
}

static struct error *choose_rate(struct plan *plan)
{
	const struct record_settings *settings = plan->settings;
	uint64_t most = MAX(kernel_sysctl("kernel/perf_event_max_sample_rate", 100000), 1);

	plan->event = settings->event;
	if (!plan->event.name[0])
		TRY(event_parse(&plan->event, "cpu-clock"));
	plan->period = settings->period;
	plan->frequency = plan->period ? 0 : settings->frequency ?: DEFAULT_FREQUENCY;
	if (plan->frequency > most && plan_samples(plan)) {
		warn(plan, error_hint(error_new("sampling at %" PRIu64 " Hz in place of %" PRIu64, most,
						plan->frequency),
				      "the sysctl kernel.perf_event_max_sample_rate allows no more"));
		plan->frequency = most;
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

static void guard_against_freeze(struct plan *plan)
{
	struct kernel_version version = plan->kernel.version;

	if (!kernel_can_freeze(version) || plan->settings->risks_freeze || plan->settings->kernel_only)
		return;
	plan->frame_pointers_only = true;
	warn(plan,
	     error_hint(
		     error_new(
			     "Linux %u.%u.%u can freeze when BPF reads user memory, so only frame pointers are followed",
			     version.major, version.minor, version.patch),
		     "upgrade to 6.1.36, 6.3.10 or later; if this kernel has the fix, add --risk-freeze"));
}

struct error *plan_make(struct plan *plan, const struct record_settings *settings)
{
	*plan = (struct plan){ .settings = settings, .kernel = kernel_identify() };
	TRY(choose_cpus(plan));
	TRY(choose_rate(plan));
	TRY(privileges_check_proc());
	TRY(privileges_check());
	privileges_raise_limits();
	plan->cgroups = cgroups_open();
	TRY(target_resolve(plan));
	warn(plan, privileges_check_naming());
	guard_against_freeze(plan);
	return NULL;
}

void plan_free(struct plan *plan)
{
	if (plan->cgroups)
		cgroups_close(plan->cgroups);
	VEC_FREE(&plan->ids);
	free(plan->description);
	VEC_EACH(warning, &plan->warnings)
		error_free(*warning);
	VEC_FREE(&plan->warnings);
}
