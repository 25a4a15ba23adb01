/* The line of activities, and a verdict on each that takes much of the time. */
#include "reports/summary/parts.h"
#include "reports/summary/tally.h"

#define MIN_SHARE 0.01
#define MIN_OTHER_SHARE 0.05 /* of all that is not the application's, for the line to be worth reading */
#define MAX_NAMED_CALLS 3
#define DOMINANT_SHARE 0.3
#define MIN_SEEN_SHARE 0.02 /* of the calls that a rule on system calls depends on */
#define MIN_JUDGED_SECONDS 0.5
#define MIN_JUDGED_CORES 0.1
#define MIN_CAUSE_SHARE 0.4

static enum activity activity_of(const struct summary *summary, struct sample_key key)
{
	return activities_rule(&summary->activities, key)->activity;
}

static void add_up(const struct summary *summary, struct tally *activities, struct tally *calls)
{
	for (size_t i = 0; i < profile_weight_count(summary->profile); i++) {
		struct profile_total total = profile_weight_at(summary->profile, i);
		enum activity activity = activity_of(summary, total.key);

		if (total.key.state != STATE_RUNNING)
			continue;
		tally_add(activities, activity, total.weight);
		if (activity == ACTIVITY_SYSTEM_CALLS && summary->calls.by_stack[total.key.stack])
			tally_add(calls, summary->calls.by_stack[total.key.stack], total.weight);
	}
	tally_sort(activities);
	tally_sort(calls);
}

static void append_calls(struct buffer *line, const struct summary *summary, const struct tally *calls)
{
	size_t count = 0;

	for (; count < MIN(calls->len, MAX_NAMED_CALLS) &&
	       calls->items[count].weight >= MIN_SHARE * summary->running;
	     count++) {
		buffer_puts(line, count ? ", " : " (");
		readable_append_name(line, interner_text(&summary->calls.names, calls->items[count].key), 24);
		buffer_printf(line, " %.0f%%", 100 * calls->items[count].weight / summary->running);
	}
	if (count)
		buffer_putc(line, ')');
}

void summary_activities(struct summary *summary)
{
	CLEANUP(tally_free) struct tally activities = { 0 }, calls = { 0 };
	CLEANUP(buffer_free) struct buffer line = { 0 };
	double other = 0;

	add_up(summary, &activities, &calls);
	VEC_EACH(activity, &activities) {
		other += activity->key == ACTIVITY_APPLICATION ? 0 : activity->weight;
		if (activity->weight < MIN_SHARE * summary->running)
			continue;
		buffer_printf(&line, ", %s %s", readable_share(activity->weight, summary->running).text,
			      activity_name(activity->key));
		if (activity->key == ACTIVITY_SYSTEM_CALLS)
			append_calls(&line, summary, &calls);
	}
	if (other > 0 && other >= MIN_OTHER_SHARE * summary->running)
		summary_paragraph(summary, 2, "Activity:%s", buffer_text(&line) + 1);
}

static void add_cause(const struct summary *summary, struct tally *causes, const struct profile_total *total)
{
	stack_id own = summary->own_frames[total->key.stack];

	if (own && total->key.state == STATE_RUNNING)
		tally_add(causes, profile_leaf(summary->profile, own)->name, total->weight);
}

/* A cause is named only if it stands out. */
static void give_verdict(struct summary *summary, const char *title, double weight, const char *remedy,
			 const char *cause_words, struct tally *causes)
{
	CLEANUP(buffer_free) struct buffer cause = { 0 };

	tally_sort(causes);
	if (causes->len && causes->items[0].weight >= MIN_CAUSE_SHARE * MAX(causes->total, weight / 10)) {
		buffer_printf(&cause, ", %s ", cause_words);
		readable_append_name(&cause, profile_text(summary->profile, causes->items[0].key), 50);
	}
	VERDICT(summary, "%s takes %.0f%% of the CPU time%s: %s", title, 100 * weight / summary->running,
		buffer_text(&cause), remedy);
}

/* A collector runs wherever memory happens to run out, so its cause is whoever allocates. */
static void activity_verdict(struct summary *summary, enum activity activity, double weight)
{
	static const char *const titles[ACTIVITY_COUNT] = {
		[ACTIVITY_GC] = "garbage collection",   [ACTIVITY_JIT] = "JIT compilation",
		[ACTIVITY_ALLOCATOR] = "the allocator", [ACTIVITY_SPINNING] = "spinning",
		[ACTIVITY_IMPORTS] = "importing",       [ACTIVITY_PAGE_FAULTS] = "handling page faults",
	};
	CLEANUP(tally_free) struct tally causes = { 0 }, remedies = { 0 };
	const char *remedy = NULL;
	double remedy_weight = 0;

	if (!titles[activity])
		return;
	for (size_t i = 0; i < profile_weight_count(summary->profile); i++) {
		struct profile_total total = profile_weight_at(summary->profile, i);
		const struct activity_rule *rule = activities_rule(&summary->activities, total.key);

		if (rule->activity == activity ||
		    (activity == ACTIVITY_GC && rule->activity == ACTIVITY_ALLOCATOR))
			add_cause(summary, &causes, &total);
		if (rule->activity != activity || total.key.state != STATE_RUNNING)
			continue;

		double sum = tally_add(&remedies, (uintptr_t)rule->remedy, total.weight);

		remedy = sum > remedy_weight ? rule->remedy : remedy;
		remedy_weight = MAX(remedy_weight, sum);
	}
	give_verdict(summary, titles[activity], weight, remedy,
		     activity == ACTIVITY_GC ? "with the most allocation in" : "most of all under", &causes);
}

static void system_call_verdict(struct summary *summary, const struct system_call_rule *rule,
				const struct tally *calls)
{
	AUTO_FREE bool *counts = xcalloc(summary->calls.names.strings.len, sizeof(*counts));
	CLEANUP(tally_free) struct tally causes = { 0 };
	double seen = 0, weight = 0;

	VEC_EACH(call, calls) {
		const char *name = interner_text(&summary->calls.names, call->key);
		bool is_needed = wildcards_match(rule->calls, name);

		counts[call->key] = is_needed || (rule->others && wildcards_match(rule->others, name));
		seen += is_needed ? call->weight : 0;
		weight += counts[call->key] ? call->weight : 0;
	}
	if (seen < MIN_SEEN_SHARE * summary->running || weight < DOMINANT_SHARE * summary->running)
		return;
	for (size_t i = 0; i < profile_weight_count(summary->profile); i++) {
		struct profile_total total = profile_weight_at(summary->profile, i);

		if (counts[summary->calls.by_stack[total.key.stack]])
			add_cause(summary, &causes, &total);
	}
	give_verdict(summary, rule->title, weight, rule->remedy, "most of all under", &causes);
}

/* How a nearly idle target spends its little time does not matter. */
void summary_activity_verdicts(struct summary *summary)
{
	CLEANUP(tally_free) struct tally activities = { 0 }, calls = { 0 };
	double cpu_seconds = summary->running * summary->seconds_per_weight;

	if (!profile_measures_cpu(summary->profile) ||
	    cpu_seconds < MAX(MIN_JUDGED_SECONDS, MIN_JUDGED_CORES * summary->seconds))
		return;
	add_up(summary, &activities, &calls);
	VEC_EACH(activity, &activities)
		if (activity->weight >= DOMINANT_SHARE * summary->running)
			activity_verdict(summary, activity->key, activity->weight);
	for (size_t i = 0; i < system_call_rule_count; i++)
		system_call_verdict(summary, &system_call_rules[i], &calls);
}
