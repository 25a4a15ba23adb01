/* The verdicts on tasks: a queue for a lock, a slow peer, a blocked event loop, and a leak. */
#include <math.h>

#include "base/clock.h"
#include "base/hash.h"
#include "profile/time/task_counts.h"
#include "reports/summary/async.h"
#include "reports/summary/tally.h"

#define MIN_JUDGED_SECONDS 0.5
#define MIN_READS 10
#define MIN_QUEUED_TASKS 1.0
#define QUEUED_SHARE 0.25 /* of the time with work */
#define MIN_PEER_TASKS 2.0
#define PEER_SHARE 0.5
#define BLOCKED_LOOP_SHARE 0.5

/* A task that sleeps between its jobs has no work meanwhile, and one that waits for others has theirs. */
static bool has_work(const struct task_place *place)
{
	if (place->doing.role == TASK_ROLE_OTHER)
		return (place->doing.serves && place->doing.reason != REASON_TASKS) ||
		       place->state != STATE_SLEEPING;
	return place->doing.role != TASK_ROLE_IDLE;
}

static double time_with_work(const struct summary *summary)
{
	double weight = 0;

	VEC_EACH(place, &summary->tasks->places)
		weight += has_work(place) ? place->weight : 0;
	return weight;
}

/* Folded stacks and pprof files have one mark for both kinds. */
static bool is_python(const struct profile_function *function)
{
	return function->kind == KIND_INTERPRETED || function->kind == KIND_JIT;
}

static bool has_interpreter(const struct profile *profile)
{
	VEC_EACH(function, &profile->functions)
		if (is_python(function))
			return true;
	return false;
}

/* Among many tasks, one that is read by chance stands for several. Rare goroutines are read more often. */
static bool is_beyond_chance(const struct summary *summary, double weight)
{
	const struct profile *profile = summary->profile;

	return !profile->stats.samples || !has_interpreter(profile) ||
	       weight * (double)profile->stats.samples >= MIN_READS * (summary->running + summary->waiting);
}

static string_id name_of(const struct summary *summary, stack_id stack)
{
	return stack ? profile_leaf(summary->profile, stack)->name : 0;
}

/* The function of the program's own that called a site, if there is one. */
static stack_id caller_of(const struct summary *summary, stack_id site)
{
	stack_id caller = site ? summary->own_frames[summary->profile->stacks.items[site].parent] : 0;

	return summary->tasks->doings[caller].is_plumbing ? 0 : caller;
}

static void append_site(struct buffer *text, const struct summary *summary, string_id site, string_id caller)
{
	readable_append_name(text, site ? profile_text(summary->profile, site) : "[unknown]", 50);
	if (!caller || caller == site)
		return;
	buffer_puts(text, " under ");
	readable_append_name(text, profile_text(summary->profile, caller), 50);
}

/* Returns the time of a role, or 0 if it has too few reads. `where` gets its heaviest site, and that site's
 * main caller if it has one. */
static double weigh_role(struct buffer *where, const struct summary *summary, enum task_role role)
{
	CLEANUP(tally_free) struct tally sites = { 0 }, callers = { 0 };

	VEC_EACH(place, &summary->tasks->places)
		if (place->doing.role == role)
			tally_add(&sites, name_of(summary, place->site), place->weight);
	tally_sort(&sites);
	if (!sites.len || !is_beyond_chance(summary, sites.total))
		return 0;
	VEC_EACH(place, &summary->tasks->places)
		if (place->doing.role == role && name_of(summary, place->site) == sites.items->key)
			tally_add(&callers, name_of(summary, caller_of(summary, place->site)), place->weight);
	tally_sort(&callers);
	buffer_puts(where, sites.items->weight < 0.9 * sites.total ? ", most of all in " : " in ");
	append_site(where, summary, sites.items->key,
		    callers.items->weight > callers.total / 2 ? callers.items->key : 0);
	return sites.total;
}

static void queue_verdict(struct summary *summary, double with_work)
{
	CLEANUP(buffer_free) struct buffer where = { 0 };
	double queued = weigh_role(&where, summary, TASK_ROLE_QUEUED);

	if (task_summary_count(summary, queued) >= MIN_QUEUED_TASKS && queued >= QUEUED_SHARE * with_work)
		VERDICT(summary,
			"a lock queue: on average %s tasks wait for a lock or a pool%s, which is %.0f%% of the time with work; see what its holders wait for",
			task_summary_figure(summary, queued).text, buffer_text(&where),
			100 * queued / with_work);
}

/*
 * A healthy service waits for its peers too, and a profile does not say how long one wait takes. But a
 * request computes for about 0.1 ms, or 0.5 ms in an interpreter, so these ratios amount to waits of 10 ms
 * and more. Time spent runnable shows a service that is itself too busy to take its answers.
 */
static bool outweighs_computing(const struct summary *summary, double waited)
{
	bool is_interpreted = has_interpreter(summary->profile);

	return waited >= (is_interpreted ? 30 : 100) * summary->running &&
	       waited >= (is_interpreted ? 3 : 50) * summary->by_state[STATE_RUNNABLE];
}

static void peer_verdict(struct summary *summary, double with_work)
{
	CLEANUP(buffer_free) struct buffer where = { 0 };
	double waited = weigh_role(&where, summary, TASK_ROLE_PEER);

	if (task_summary_count(summary, waited) >= MIN_PEER_TASKS && waited >= PEER_SHARE * with_work &&
	    outweighs_computing(summary, waited))
		VERDICT(summary,
			"a slow peer: on average %s tasks wait for an answer from the network%s, which is %.0f%% of the time with work",
			task_summary_figure(summary, waited).text, buffer_text(&where),
			100 * waited / with_work);
}

/*
 * An interpreter's loop runs one task at a time. A busy loop is at many places in libraries; one that is held
 * is in one function of the program's, or stands still in one call.
 */
static void loop_verdict(struct summary *summary)
{
	const struct profile *profile = summary->profile;
	CLEANUP(tally_free) struct tally stacks = { 0 };
	CLEANUP(buffer_free) struct buffer where = { 0 };
	AUTO_FREE stack_id *first_of = xcalloc(profile->functions.len + 1, sizeof(*first_of));

	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total total = profile_weight_at(profile, i);
		stack_id stack = total.key.stack, site = summary->own_frames[stack];

		if (total.key.state != STATE_RUNNING || !site || !is_python(profile_leaf(profile, site)))
			continue;

		stack_id *first = &first_of[profile_leaf(profile, site) - profile->functions.items];

		if (stack == site)
			stack = *first = *first ?: site;
		tally_add(&stacks, pack_pair(profile->threads.items[total.key.thread].process, stack),
			  total.weight);
	}
	tally_sort(&stacks);

	double share = stacks.len ? task_summary_count(summary, stacks.items->weight) : 0;

	if (share < BLOCKED_LOOP_SHARE || !is_beyond_chance(summary, stacks.items->weight))
		return;
	append_site(&where, summary, name_of(summary, summary->own_frames[(stack_id)stacks.items->key]), 0);
	VERDICT(summary,
		"a blocked event loop: %s holds it %.0f%% of the time, and its other tasks cannot run; --wall without --async shows why",
		buffer_text(&where), MIN(100 * share, 100));
}

struct site_counts {
	uint64_t key; /* its name and its reason */
	struct task_counts counts;
};

static double growth_of(const struct task_counts *counts, const struct task_bins *bins)
{
	return counts->by_bin[bins->count - 1] - counts->by_bin[0];
}

static void say_growth(struct summary *summary, const struct task_counts *counts,
		       const struct task_bins *bins, const char *where)
{
	double seconds = (double)(bins->count - 1) * bins->bin_ns / NS_PER_SECOND;
	double rate = growth_of(counts, bins) / seconds;

	VERDICT(summary,
		"a leak or a backlog: the number of tasks%s keeps growing, from %s to %s, by %.*f a second",
		where, readable_count(round(counts->by_bin[0])).text,
		readable_count(round(counts->by_bin[bins->count - 1])).text, rate < 10, rate);
}

/* Where only some tasks were read, the whole count is more exact than that of a site. */
static void growth_verdict(struct summary *summary)
{
	struct task_bins bins = task_bins_of(summary->profile);
	INTERNED(struct site_counts) sites = { 0 };
	struct task_counts all = { 0 };
	const struct site_counts *worst = NULL;
	CLEANUP(buffer_free) struct buffer where = { 0 };

	if (!bins.count)
		return;
	VEC_EACH(sample, &summary->profile->samples) {
		stack_id stack = sample->key.stack;
		struct site_counts new = { .key = pack_pair(name_of(summary, summary->tasks->sites[stack]),
							    summary->tasks->doings[stack].reason) };

		task_counts_add(&all, &bins, sample);

		uint32_t id = INTERN_BY_PREFIX(&sites, &new, sizeof(new.key));

		task_counts_add(&sites.items[id].counts, &bins, sample);
	}
	VEC_EACH(site, &sites)
		if (task_counts_keep_growing(&site->counts, &bins) &&
		    (!worst || growth_of(&site->counts, &bins) > growth_of(&worst->counts, &bins)))
			worst = site;
	if (worst) {
		buffer_puts(&where, " in ");
		append_site(&where, summary, worst->key >> 32, 0);
	}
	if (worst || task_counts_keep_growing(&all, &bins))
		say_growth(summary, worst ? &worst->counts : &all, &bins, buffer_text(&where));
	INTERNED_FREE(&sites);
}

void task_summary_verdicts(struct summary *summary)
{
	double with_work = time_with_work(summary);

	if (!summary->tasks->places.len)
		VERDICT(summary, "no tasks were found");
	if (summary->seconds < MIN_JUDGED_SECONDS)
		return;
	loop_verdict(summary);
	queue_verdict(summary, with_work);
	peer_verdict(summary, with_work);
	growth_verdict(summary);
}
