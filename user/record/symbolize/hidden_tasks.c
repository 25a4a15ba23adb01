#include "record/symbolize/hidden_tasks.h"

#include "profile/classify/wildcards.h"

static const struct scheduler {
	const char *tasks;
	bool can_be_read;
	wildcards names;
	const char *file; /* a pattern for their source file, or else their module; or NULL */
} schedulers[] = {
	{ "goroutines", true, ANY_OF("runtime.find[Rr]unnable", "runtime.sysmon"), NULL },
	{ "asyncio tasks", true, ANY_OF("BaseEventLoop.run_forever", "Runner.run"), "*/asyncio/*" },
	{ "asyncio tasks", true, ANY_OF("*"), "*/uvloop/*" },
	{ "asyncio tasks of Python before 3.11", false, ANY_OF("run_forever"), "*/asyncio/*" },
	{ "tokio's tasks", false, ANY_OF("tokio::runtime::*"), NULL },
	{ "Node's promises and callbacks", false, ANY_OF("node::SpinEventLoop*"), NULL },
	{ "parked virtual threads", false,
	  ANY_OF("java.lang.VirtualThread*", "jdk.internal.vm.Continuation.*", "sun.nio.ch.Poller.*"), NULL },
};

/* Its position in `schedulers`, plus one; or 0. */
static uint8_t scheduler_of(const struct profile *profile, const struct profile_function *function)
{
	const char *file =
		profile_text(profile, function->file ?: profile->modules.items[function->module].path);

	for (size_t i = 0; i < ARRAY_LEN(schedulers); i++)
		if (wildcards_match(schedulers[i].names, profile_text(profile, function->name)) &&
		    (!schedulers[i].file || !fnmatch(schedulers[i].file, file, 0)))
			return i + 1;
	return 0;
}

/* The same by stack, for the caller to free. */
static uint8_t *find_schedulers(const struct profile *profile)
{
	AUTO_FREE uint8_t *functions = xcalloc(profile->functions.len + 1, sizeof(*functions));
	uint8_t *stacks = xcalloc(profile->stacks.len, sizeof(*stacks));

	for (function_id id = 0; id < profile->functions.len; id++)
		functions[id] = scheduler_of(profile, &profile->functions.items[id]);
	for (stack_id id = 1; id < profile->stacks.len; id++)
		stacks[id] = stacks[profile->stacks.items[id].parent]
				     ?: functions[profile_leaf(profile, id) - profile->functions.items];
	return stacks;
}

static void note(struct findings *findings, const struct plan *plan, const struct scheduler *scheduler,
		 uint32_t pid, uint64_t samples)
{
	const struct record_target *target = &plan->settings->target;
	const char *mode = plan->settings->mode == MODE_WALL ? "--wall" : "--off-cpu";
	/* The process that was named has its workers recorded with it. */
	AUTO_FREE char *command =
		target->command_pid
			? xasprintf("ebprof %s --async -- COMMAND", mode)
			: xasprintf("ebprof %s --async -p %u", mode,
				    target->pids.len == 1 ? (uint32_t)target->pids.items[0] : pid);

	if (scheduler->can_be_read)
		findings_note(findings, FINDING_HIDDEN_TASKS, samples, NULL, "to see where %s wait, run: %s",
			      scheduler->tasks, command);
	else
		findings_note(findings, FINDING_UNSEEN_TASKS, samples, NULL,
			      "these are the waits of threads; those of %s cannot be seen", scheduler->tasks);
}

void hidden_tasks_note(const struct profile *profile, const struct plan *plan, struct findings *findings)
{
	AUTO_FREE uint8_t *by_stack = find_schedulers(profile);
	AUTO_FREE uint8_t *by_process = xcalloc(profile->processes.len + 1, sizeof(*by_process));
	AUTO_FREE uint64_t *samples = xcalloc(profile->processes.len + 1, sizeof(*samples));
	uint64_t sums[ARRAY_LEN(schedulers) + 1] = { 0 };
	process_id busiest[ARRAY_LEN(schedulers) + 1] = { 0 };

	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total total = profile_weight_at(profile, i);
		process_id process = profile->threads.items[total.key.thread].process;

		by_process[process] = by_process[process] ?: by_stack[total.key.stack];
		samples[process] += total.count;
	}
	for (process_id id = 0; id < profile->processes.len; id++) {
		uint8_t found = by_process[id];

		if (!sums[found] || samples[id] > samples[busiest[found]])
			busiest[found] = id;
		sums[found] += samples[id];
	}
	for (size_t i = 1; i < ARRAY_LEN(sums); i++)
		if (sums[i])
			note(findings, plan, &schedulers[i - 1], profile->processes.items[busiest[i]].pid,
			     sums[i]);
}
