#include "record/plan_backend.h"

#include <errno.h>
#include <sys/uio.h>

#include "capture/bpf/freeze.h"
#include "record/likely_runtimes.h"

static bool may_freeze(const struct plan *plan)
{
	return !plan->settings->risks_freeze && !plan->settings->kernel_only &&
	       freeze_is_possible(plan->facts.kernel.version, plan->facts.kernel_files_root);
}

static void follow_frame_pointers(struct plan *plan)
{
	plan->frame_pointers_only = true;
	plan_warn(plan,
		  backend_freeze_error(plan->facts.kernel.version, ", so only frame pointers are followed"));
}

static bool occurs_only_in_kernel(const struct event_spec *event)
{
	return event->exclude_user ||
	       (event->type == PERF_TYPE_SOFTWARE && (event->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
						      event->config == PERF_COUNT_SW_CPU_MIGRATIONS));
}

static struct error *check_access(const struct plan *plan, struct perf_access access)
{
	const char *kernel_fix = "run it with sudo, or set the sysctl kernel.perf_event_paranoid to 1";

	if (!access.all_tasks && (plan->filter == FILTER_NONE || plan->filter == FILTER_CGROUPS))
		return error_hint(
			error_new("no permission to sample %s", plan->description),
			"run it with sudo or CAP_PERFMON, or profile your own program: ebprof -- COMMAND, or ebprof -p PID");
	if (!access.kernel && plan->settings->kernel_only)
		return error_hint(error_new("-K: no permission to sample the kernel"), "%s", kernel_fix);
	if (!access.kernel && occurs_only_in_kernel(&plan->event))
		return error_hint(
			error_new("no permission to sample %s, which occurs in the kernel", plan->event.name),
			"%s", kernel_fix);
	return NULL;
}

static struct error *use_perf(struct plan *plan, const char *reason)
{
	struct backend_choice choice = { .kind = BACKEND_PERF, .reason = reason };

	TRY(perf_access_probe(&choice.access));
	TRY(check_access(plan, choice.access));
	plan->backend = choice;
	plan->frame_pointers_only = false;
	return NULL;
}

static bool only_bpf_can(const struct plan *plan)
{
	return plan_has_waits(plan) || plan->event.probe || plan->settings->memory;
}

static const char *bpf_option(const struct plan *plan)
{
	if (plan->settings->memory)
		return plan->settings->memory == MEMORY_HEAP ? "--heap" : "--rss";
	if (plan->event.probe)
		return plan->event.name;
	return plan->settings->mode == MODE_WALL ? "--wall"
	       : plan->settings->wakers          ? "--wakers"
						 : "--off-cpu";
}

static struct error *choose(struct plan *plan)
{
	enum backend_kind wanted = plan->settings->backend;
	bool needs_bpf = wanted == BACKEND_BPF || only_bpf_can(plan);
	const char *reason = NULL;

	plan->backend = (struct backend_choice){ wanted ?: BACKEND_BPF, .access = { true, true, true } };
	if (wanted == BACKEND_PERF && (plan->event.probe || plan->settings->memory))
		return error_hint(error_usage("--backend perf cannot record %s", bpf_option(plan)),
				  "leave out one of the two; probes need BPF, and so root");
	if (wanted == BACKEND_PERF && needs_bpf)
		return error_hint(error_usage("--backend perf cannot record waits, which %s asks for",
					      bpf_option(plan)),
				  "leave out one of the two; waits need BPF, and so root");
	/* The caller has brought the capture. */
	if (plan->settings->capture) {
		if (wanted != BACKEND_PERF && may_freeze(plan))
			follow_frame_pointers(plan);
		return NULL;
	}
	if (wanted == BACKEND_PERF)
		return use_perf(plan, NULL);

	struct error *obstacle = backend_check_bpf(&reason);

	if (obstacle && needs_bpf)
		return wanted == BACKEND_BPF ? obstacle
					     : error_wrap(obstacle, "%s needs BPF", bpf_option(plan));
	error_free(obstacle);
	if (reason)
		return use_perf(plan, reason);
	if (!may_freeze(plan))
		return NULL;

	struct error *refusal = needs_bpf ? NULL : use_perf(plan, "BPF can freeze this kernel");

	if (needs_bpf || refusal)
		follow_frame_pointers(plan);
	error_free(refusal);
	return NULL;
}

/* Yama can let a user sample a process, and still not read its memory. */
static struct error *check_memory_access(const struct plan *plan)
{
	char byte;
	struct iovec local = { &byte, 1 }, nowhere = { NULL, 1 };

	if (!plan->ids.len || process_vm_readv((pid_t)plan->ids.items[0], &local, 1, &nowhere, 1, 0) >= 0 ||
	    errno != EPERM || !likely_runtimes(plan))
		return NULL;
	return error_hint(
		error_new(
			"no permission to read the memory of %s, so its generated code may lack names and callers",
			plan->description),
		"run it with sudo, or set the sysctl kernel.yama.ptrace_scope to 0");
}

struct error *plan_choose_backend(struct plan *plan)
{
	TRY(choose(plan));
	/* Whoever may sample only their own processes needs no capability to name them. */
	if (plan->backend.access.all_tasks)
		plan_warn(plan, TAKE(plan->naming_warning));
	else
		plan_warn(plan, check_memory_access(plan));
	if (!backend_samples_kernel(&plan->backend) && cpus_count(&plan->settings->cpus))
		plan_warn(plan,
			  error_hint(error_new("-C: the time in the kernel cannot be sampled or measured"),
				     "leave out -C, or run it with sudo"));
	return NULL;
}

struct error *plan_fall_back(struct plan *plan, struct error *refusal)
{
	if (plan->settings->backend || plan->settings->capture || plan->backend.kind != BACKEND_BPF ||
	    only_bpf_can(plan))
		return refusal;

	struct error *error = use_perf(plan, "the kernel refused BPF");

	if (error) {
		error_free(error);
		return refusal;
	}
	plan_warn(plan, error_wrap(refusal, "using perf events instead of BPF"));
	return NULL;
}
