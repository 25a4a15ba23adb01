/* The verdicts on waits: for a CPU or a disk, for locks, and inside an event loop. */
#include "reports/summary/tally.h"
#include "reports/summary/wait_rows.h"

#define STATE_SHARE 0.25 /* of the time of threads that woke */
#define STUCK_SHARE 0.9  /* of the recording */
#define MIN_STUCK_SECONDS 0.5
#define LOCK_SHARE 0.25        /* of the time of threads that had work */
#define MIN_LOCK_THREADS 0.2   /* that wait at once, on average */
#define BLOCKED_LOOP_SHARE 0.1 /* of the recording */

static void state_verdicts(struct summary *summary)
{
	static const char *const meanings[STATE_COUNT] = {
		[STATE_THROTTLED] = "throttled by a CPU quota",
		[STATE_RUNNABLE] = "waiting for a CPU: more threads want one than there are",
		[STATE_IO] = "in uninterruptible waits, which are mostly for disks",
	};
	double awake = summary->running + summary->waiting;

	for (size_t state = 0; state < STATE_COUNT; state++) {
		if (meanings[state] && awake > 0 && summary->by_state[state] >= STATE_SHARE * awake)
			VERDICT(summary, "%.0f%% of the time is spent %s",
				100 * summary->by_state[state] / awake, meanings[state]);
	}
	if (awake == 0)
		VERDICT(summary, "no thread woke: the target is idle, or stuck in the waits below");
}

/* The weight of one thread over the whole recording; 0 if that is not known. */
static double recording_weight(const struct summary *summary)
{
	return summary->seconds_per_weight > 0 ? summary->seconds / summary->seconds_per_weight : 0;
}

/* A thread is stuck if it got the lock at no time: a timeout or a signal may wake it once. */
static size_t count_stuck(const struct summary *summary, const struct wait_rows *locks)
{
	CLEANUP(tally_free) struct tally threads = { 0 };
	size_t stuck = 0;

	VEC_EACH(member, &locks->members)
		if (member->longest >= STUCK_SHARE / 2 * recording_weight(summary))
			tally_add(&threads, member->key.thread, member->weight);
	VEC_EACH(thread, &threads)
		stuck += thread->weight >= STUCK_SHARE * recording_weight(summary);
	return summary->seconds >= MIN_STUCK_SECONDS ? stuck : 0;
}

/* The function of the program's that is nearest to the lock, and that is not only a helper for waiting. */
static void append_lock_user(struct buffer *text, const struct summary *summary, const struct wait_row *row)
{
	const struct profile *profile = summary->profile;
	stack_id at = row->parts.site;
	size_t depth = 1;

	for (; at && depth <= row->depth; depth++, at = profile->stacks.items[at].parent)
		if (depth >= row->telling_depth && !(profile_leaf(profile, at)->flags & FUNCTION_UNNAMED))
			break;
	if (!at || depth > row->depth)
		at = row->parts.site;
	readable_append_name(text, at ? profile_text(profile, profile_leaf(profile, at)->name) : "[unknown]",
			     50);
}

static void lock_verdict(struct summary *summary)
{
	CLEANUP(wait_rows_free) struct wait_rows locks;
	CLEANUP(buffer_free) struct buffer user = { 0 };
	double waited = 0;

	wait_rows_collect(&locks, summary, 1U << WAIT_LOCK);
	if (!locks.list.len || recording_weight(summary) <= 0)
		return;
	VEC_EACH(row, &locks.list)
		waited += row->weight;
	append_lock_user(&user, summary, locks.list.items);

	size_t stuck = count_stuck(summary, &locks);
	double with_work = summary->running + summary->waiting - summary->idle;

	if (stuck)
		VERDICT(summary,
			"%zu thread%s stuck on a lock for the whole recording, most of all in %s: look for a deadlock, or for a holder that is itself waiting",
			stuck, stuck == 1 ? " was" : "s were", buffer_text(&user));
	else if (waited >= LOCK_SHARE * with_work && waited >= MIN_LOCK_THREADS * recording_weight(summary))
		VERDICT(summary, "on average %.1f threads wait for a lock, most of all in %s%s",
			waited / recording_weight(summary), buffer_text(&user),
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
	lock_verdict(summary);
	state_verdicts(summary);
}
