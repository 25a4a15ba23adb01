/* The verdicts on waits: for a CPU or a disk, for locks, and inside an event loop. */
#include "base/hashmap.h"
#include "reports/summary/tally.h"
#include "reports/summary/wait_rows.h"

#define STATE_SHARE 0.25 /* of the time with work */
#define STUCK_SHARE 0.9  /* of the recording */
#define MIN_STUCK_SECONDS 0.5
#define LOCK_SHARE 0.25        /* of the time of threads that had work */
#define MIN_LOCK_THREADS 0.2   /* that wait at once, on average */
#define BLOCKED_LOOP_SHARE 0.1 /* of the recording */

static double time_with_work(const struct summary *summary)
{
	return summary->running + summary->waiting - summary->idle;
}

static void state_verdicts(struct summary *summary)
{
	static const char *const meanings[STATE_COUNT] = {
		[STATE_THROTTLED] = "throttled by a CPU quota",
		[STATE_RUNNABLE] = "waiting for a CPU: more threads want one than there are",
		[STATE_IO] = "in uninterruptible waits, which are mostly for disks",
	};
	double with_work = time_with_work(summary);

	for (size_t state = 0; state < STATE_COUNT; state++) {
		if (meanings[state] && with_work > 0 && summary->by_state[state] >= STATE_SHARE * with_work)
			VERDICT(summary, "%.0f%% of the time with work is spent %s",
				100 * summary->by_state[state] / with_work, meanings[state]);
	}
	if (summary->running + summary->waiting == 0)
		VERDICT(summary, "no thread woke: the target is idle, or stuck in the waits below");
}

/* The weight of one thread over the whole recording; 0 if that is not known. */
static double recording_weight(const struct summary *summary)
{
	return summary->seconds_per_weight > 0 ? summary->seconds / summary->seconds_per_weight : 0;
}

/* A thread is stuck if it got the lock at no time: a timeout or a signal may wake it once. */
static struct hashmap find_stuck(const struct summary *summary, const struct wait_rows *locks)
{
	CLEANUP(tally_free) struct tally threads = { 0 };
	struct hashmap stuck = { 0 };

	VEC_EACH(member, &locks->members)
		if (member->longest >= STUCK_SHARE / 2 * recording_weight(summary))
			tally_add(&threads, member->key.thread, member->weight);
	VEC_EACH(thread, &threads)
		if (summary->seconds >= MIN_STUCK_SECONDS &&
		    thread->weight >= STUCK_SHARE * recording_weight(summary))
			hashmap_put(&stuck, thread->key, true);
	return stuck;
}

/* The function of the program's that is nearest to the lock, and that is not only a helper for waiting. */
static void append_lock_user(struct buffer *text, const struct summary *summary, const struct wait_row *row)
{
	const struct profile *profile = summary->profile;
	stack_id at = row->parts.site;
	size_t depth = 1;

	for (; at && depth <= row->depth; depth++, at = profile->stacks.items[at].parent)
		if (depth >= row->distinctive_depth && !(profile_leaf(profile, at)->flags & FUNCTION_UNNAMED))
			break;
	if (!at || depth > row->depth)
		at = row->parts.site;
	readable_append_name(text, at ? profile_text(profile, profile_leaf(profile, at)->name) : "[unknown]",
			     50);
}

/* The time of the stuck threads, or else of the others. `user` gets the function with the most of it. */
static double weigh_locks(struct buffer *user, const struct summary *summary, const struct wait_rows *locks,
			  const struct hashmap *stuck, bool of_stuck)
{
	const struct wait_row *heaviest = NULL;
	double sum = 0, most = 0;

	VEC_EACH(row, &locks->list) {
		double weight = 0;

		for (size_t i = 0; i < row->member_count; i++)
			if ((bool)hashmap_get(stuck, row->members[i].key.thread) == of_stuck)
				weight += row->members[i].weight;
		sum += weight;
		if (weight > most) {
			most = weight;
			heaviest = row;
		}
	}
	if (heaviest)
		append_lock_user(user, summary, heaviest);
	return sum;
}

static void lock_verdicts(struct summary *summary)
{
	CLEANUP(wait_rows_free) struct wait_rows locks;
	CLEANUP(buffer_free) struct buffer stuck_in = { 0 }, waited_in = { 0 };

	wait_rows_collect(&locks, summary, 1U << WAIT_LOCK);
	if (!locks.list.len || recording_weight(summary) <= 0)
		return;

	CLEANUP(hashmap_free) struct hashmap stuck = find_stuck(summary, &locks);
	double with_work = time_with_work(summary) - weigh_locks(&stuck_in, summary, &locks, &stuck, true);
	double waited = weigh_locks(&waited_in, summary, &locks, &stuck, false);

	if (stuck.len)
		VERDICT(summary,
			"%zu thread%s stuck on a lock for the whole recording, most of all in %s: look for a deadlock, or for a holder that is itself waiting",
			stuck.len, stuck.len == 1 ? " was" : "s were", buffer_text(&stuck_in));
	if (waited >= LOCK_SHARE * with_work && waited >= MIN_LOCK_THREADS * recording_weight(summary))
		VERDICT(summary, "on average %.1f threads wait for a lock, most of all in %s%s",
			waited / recording_weight(summary), buffer_text(&waited_in),
			summary->has_wakers ? "" : ": add --wakers to see who holds it");
}

static bool blocks_event_loop(const struct summary *summary, const struct profile_total *total)
{
	enum wait_kind kind = summary_wait_kind(summary, total);

	return (kind == WAIT_OTHER || kind == WAIT_LOCK) &&
	       summary->wait_reasons[total->key.stack].is_in_event_loop &&
	       (total->key.state == STATE_SLEEPING || total->key.state == STATE_IO) &&
	       !summary->wait_parts[total->key.stack].gil;
}

static void event_loop_verdict(struct summary *summary)
{
	const struct profile *profile = summary->profile;
	CLEANUP(tally_free) struct tally threads = { 0 }, sites = { 0 };
	CLEANUP(buffer_free) struct buffer place = { 0 };
	double longest = 0;

	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total total = profile_weight_at(profile, i);

		if (!blocks_event_loop(summary, &total) || !summary->wait_parts[total.key.stack].site)
			continue;
		tally_add(&threads, total.key.thread, total.weight);
		tally_add(&sites, profile_leaf(profile, summary->wait_parts[total.key.stack].site)->name,
			  total.weight);
		longest = MAX(longest, total.longest);
	}
	tally_sort(&threads);
	tally_sort(&sites);
	if (!threads.len || recording_weight(summary) <= 0 ||
	    threads.items->weight < BLOCKED_LOOP_SHARE * recording_weight(summary))
		return;
	readable_append_name(&place, profile_text(profile, sites.items->key), 50);
	VERDICT(summary,
		"an event loop was blocked %.0f%% of the time, for up to %s, most of all in %s: use a call that does not block, or another thread",
		MIN(100 * threads.items->weight / recording_weight(summary), 100),
		readable_weight(profile, longest).text, buffer_text(&place));
}

void summary_wait_verdicts(struct summary *summary)
{
	AUTO_FREE char *gil = summary_gil_verdict(summary);

	if (gil)
		VERDICT(summary, "%s", gil);
	event_loop_verdict(summary);
	lock_verdicts(summary);
	state_verdicts(summary);
}
