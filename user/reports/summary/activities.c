/* Applies the activity rules, and writes the line of the runtime that took the most time. */
#include <fnmatch.h>

#include "reports/summary/activity_rules.h"
#include "reports/summary/parts.h"

typedef const struct activity_rule *rule_ref; /* NULL if no rule matches */

static bool matches(rule_ref rule, const char *text)
{
	for (const char *const *pattern = rule->patterns; *pattern; pattern++)
		if (!fnmatch(*pattern, text, 0))
			return true;
	return false;
}

static rule_ref rule_of_function(const struct profile *profile, const struct profile_function *function)
{
	const char *module = profile_text(profile, profile->modules.items[function->module].name);

	for (rule_ref rule = activity_rules; rule < activity_rules + activity_rule_count; rule++)
		if (rule->subject != RULE_THREAD && (!rule->module || !fnmatch(rule->module, module, 0)) &&
		    matches(rule, profile_text(profile, rule->subject == RULE_LANGUAGE ? function->language
										       : function->name)))
			return rule;
	return NULL;
}

static rule_ref rule_of_thread(const char *runtime, const char *name)
{
	for (rule_ref rule = activity_rules; rule < activity_rules + activity_rule_count; rule++)
		if (rule->subject == RULE_THREAD && !strcmp(rule->runtime, runtime) && matches(rule, name))
			return rule;
	return NULL;
}

/* By stack_id. */
static rule_ref *rules_of_stacks(const struct profile *profile)
{
	AUTO_FREE rule_ref *functions = xcalloc(profile->functions.len + 1, sizeof(rule_ref));
	rule_ref *stacks = xcalloc(profile->stacks.len, sizeof(rule_ref));

	for (function_id id = 0; id < profile->functions.len; id++)
		functions[id] = rule_of_function(profile, &profile->functions.items[id]);
	for (stack_id id = 1; id < profile->stacks.len; id++) {
		const struct profile_stack *stack = &profile->stacks.items[id];
		rule_ref outer = stacks[stack->parent];
		rule_ref own = functions[profile->frames.items[stack->frame].function];
		bool is_decided =
			outer && (outer->activity == ACTIVITY_GC || outer->activity == ACTIVITY_JIT);

		stacks[id] = own && !is_decided ? own : outer;
	}
	return stacks;
}

/* The position of the runtime's first rule. */
static size_t runtime_of(rule_ref rule)
{
	size_t first = 0;

	while (strcmp(activity_rules[first].runtime, rule->runtime) != 0)
		first++;
	return first;
}

struct runtime_time {
	double total;
	double by_activity[ACTIVITY_COUNT];
};

/* A sample that no rule matches is the application's, if its process has the runtime. */
static void add_up(const struct profile *profile, struct runtime_time *runtimes)
{
	AUTO_FREE rule_ref *stacks = rules_of_stacks(profile);
	AUTO_FREE rule_ref *processes = xcalloc(profile->processes.len + 1, sizeof(rule_ref));
	AUTO_FREE rule_ref *threads = xcalloc(profile->threads.len + 1, sizeof(rule_ref));

	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct sample_key key = profile_weight_at(profile, i).key;

		if (stacks[key.stack] && key.state == STATE_RUNNING)
			processes[profile->threads.items[key.thread].process] = stacks[key.stack];
	}
	for (thread_id id = 0; id < profile->threads.len; id++) {
		const struct profile_thread *thread = &profile->threads.items[id];

		if (processes[thread->process])
			threads[id] = rule_of_thread(processes[thread->process]->runtime,
						     profile_text(profile, thread->name));
	}
	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total total = profile_weight_at(profile, i);
		rule_ref of_process = processes[profile->threads.items[total.key.thread].process];
		rule_ref rule = threads[total.key.thread] ?: stacks[total.key.stack];

		if (!of_process || total.key.state != STATE_RUNNING)
			continue;

		struct runtime_time *time = &runtimes[runtime_of(rule ?: of_process)];

		time->total += total.weight;
		time->by_activity[rule ? rule->activity : ACTIVITY_APPLICATION] += total.weight;
	}
}

void summary_activities(struct summary *summary)
{
	AUTO_FREE struct runtime_time *runtimes = xcalloc(activity_rule_count, sizeof(*runtimes));
	size_t largest = 0;

	add_up(summary->profile, runtimes);
	for (size_t i = 1; i < activity_rule_count; i++)
		largest = runtimes[i].total > runtimes[largest].total ? i : largest;

	const struct runtime_time *time = &runtimes[largest];
	AUTO_FREE char *part = xasprintf(" (%s of all)", readable_share(time->total, summary->running).text);

	/* A profile from a tool that sees only the application must not seem to show that there was no GC. */
	if (time->total > 0 &&
	    (summary->profile->stats.samples || time->total > time->by_activity[ACTIVITY_APPLICATION]))
		summary_paragraph(summary, 2, "%s%s: %s application, %s GC, %s JIT, %s VM",
				  activity_rules[largest].runtime,
				  time->total < 0.99 * summary->running ? part : "",
				  readable_share(time->by_activity[ACTIVITY_APPLICATION], time->total).text,
				  readable_share(time->by_activity[ACTIVITY_GC], time->total).text,
				  readable_share(time->by_activity[ACTIVITY_JIT], time->total).text,
				  readable_share(time->by_activity[ACTIVITY_VM], time->total).text);
}
