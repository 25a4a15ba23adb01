/* The summary's tables of waits, and of threads that never woke. */
#include "base/hash.h"
#include "reports/summary/tally.h"
#include "reports/summary/wait_rows.h"

#define WAIT_COLUMNS 45
#define IDLE_SHARE 0.9 /* of the window, in one wait */
#define NEVER_WOKE_COLUMNS 19
#define MIN_SHARE 0.001
#define MAX_IDLE_ROWS 2
#define MAX_WAKERS 3
#define MIN_WAKER_SHARE 0.05

/* A launched command's thread pool starts inside the window, and is woken when the command exits. */
static bool slept_throughout(const struct summary *summary, const struct profile_total *total)
{
	const struct profile *profile = summary->profile;
	const struct profile_thread *thread = &profile->threads.items[total->key.thread];

	if (total->key.flags & SAMPLE_NEVER_WOKE)
		return true;
	return total->key.state == STATE_SLEEPING && total->count == 1 && summary->seconds > 0 &&
	       thread->tid != profile->processes.items[thread->process].pid &&
	       total->weight * summary->seconds_per_weight >= IDLE_SHARE * summary->seconds;
}

enum wait_kind summary_wait_kind(const struct summary *summary, const struct profile_total *total)
{
	if (total->key.state == STATE_RUNNING)
		return WAIT_NONE;
	if (summary->tasks)
		return WAIT_OTHER;

	struct wait_reason reason = summary->wait_reasons[total->key.stack];
	bool sleeps = total->key.state == STATE_SLEEPING;

	if (sleeps && reason.cause == CAUSE_LOCK)
		return WAIT_LOCK;
	if (slept_throughout(summary, total) && (!reason.is_in_event_loop || reason.cause == CAUSE_NO_WORK))
		return WAIT_NEVER_WOKE;
	return sleeps && reason.cause == CAUSE_NO_WORK ? WAIT_IDLE : WAIT_OTHER;
}

static void write_waker(struct summary *summary, const struct tally_entry *waker, double whole)
{
	const struct profile *profile = summary->profile;
	const char *label = profile_text(profile, waker->key >> 32);
	AUTO_FREE char *woken_by = xstrdup(label + (*label == '['));
	size_t start = summary->text->len;

	if (text_ends_with(woken_by, "]"))
		woken_by[strlen(woken_by) - 1] = '\0';
	buffer_printf(summary->text, "%23s%4.0f%% ", "", 100 * waker->weight / whole);
	readable_append_name(summary->text, woken_by, 25);
	if ((string_id)waker->key) {
		buffer_puts(summary->text, " in ");
		readable_append_name(summary->text, profile_text(profile, (string_id)waker->key),
				     summary->width - readable_width(summary->text->data + start));
	}
	buffer_putc(summary->text, '\n');
}

/*
 * A lock's waiters also wake one another, so its holder may be only the second waker. Returns the rows used.
 */
static size_t write_wakers(struct summary *summary, const struct wait_row *row, size_t rows)
{
	const struct profile *profile = summary->profile;
	CLEANUP(tally_free) struct tally wakers = { 0 };
	size_t used = 0;

	for (size_t i = 0; row->parts.state && i < row->member_count; i++) {
		struct wait_parts parts = summary->wait_parts[row->members[i].key.stack];

		if (parts.waker)
			tally_add(&wakers,
				  pack_pair(profile_leaf(profile, parts.waker)->name,
					    parts.waker_site ? profile_leaf(profile, parts.waker_site)->name
							     : 0),
				  row->members[i].weight);
	}
	tally_sort(&wakers);
	while (used < MIN(wakers.len, MIN(rows, MAX_WAKERS)) &&
	       (!used || wakers.items[used].weight >= MIN_WAKER_SHARE * row->weight))
		write_waker(summary, &wakers.items[used++], row->weight);
	return used;
}

/* Returns the lines used. */
static size_t write_row(struct summary *summary, const struct wait_row *row, size_t max_lines)
{
	struct wait_figures figures = wait_row_figures(row);

	buffer_printf(summary->text, "%6s %8s %8s %8s %-9s  ",
		      readable_share(row->weight, summary->running + summary->waiting).text,
		      readable_weight(summary->profile, row->weight).text,
		      readable_count((double)figures.count).text,
		      readable_weight(summary->profile, figures.longest).text,
		      row->place.kind == WAIT_IDLE ? "idle" : thread_state_name(row->place.state));
	return wait_row_write_place(summary, row, WAIT_COLUMNS, max_lines);
}

void summary_waits(struct summary *summary, size_t rows)
{
	CLEANUP(wait_rows_free) struct wait_rows all;
	size_t busy = 0, idle = 0;

	wait_rows_collect(&all, summary, 1U << WAIT_OTHER | 1U << WAIT_LOCK | 1U << WAIT_IDLE);
	if (summary->waiting <= 0)
		return;
	while (busy < all.list.len && all.list.items[busy].place.kind != WAIT_IDLE)
		busy++;
	while (busy + idle < all.list.len && idle < MAX_IDLE_ROWS &&
	       all.list.items[busy + idle].weight >= MIN_SHARE * summary->waiting)
		idle++;
	summary_heading(summary, " Share   Waited    Count  Longest State      Where");
	rows -= MIN(rows, idle);
	for (size_t i = 0;
	     i < busy && rows && (!i || all.list.items[i].weight >= MIN_SHARE * summary->waiting); i++) {
		rows -= write_row(summary, &all.list.items[i], rows);
		rows -= write_wakers(summary, &all.list.items[i], rows);
	}
	for (size_t i = busy; i < busy + idle; i++)
		rows -= write_row(summary, &all.list.items[i], 1 + rows) - 1;
}

void summary_never_woke(struct summary *summary, size_t rows)
{
	CLEANUP(wait_rows_free) struct wait_rows all;
	size_t others = 0;

	wait_rows_collect(&all, summary, 1U << WAIT_NEVER_WOKE);
	if (summary->never_woke <= 0)
		return;
	summary_heading(summary, "Threads State      Never woke");

	size_t spare = rows - MIN(rows, all.list.len);

	for (size_t i = 0; i < all.list.len; i++) {
		const struct wait_row *row = &all.list.items[i];
		size_t threads = wait_row_figures(row).threads;

		if (all.list.len > rows && i >= rows - 1) {
			others += threads;
			continue;
		}
		buffer_printf(summary->text, "%7zu %-9s  ", threads, thread_state_name(row->place.state));
		spare -= wait_row_write_place(summary, row, NEVER_WOKE_COLUMNS, 1 + spare) - 1;
	}
	if (others)
		buffer_printf(summary->text, "%7zu %-9s  in %zu other places\n", others, "",
			      all.list.len - rows + 1);
}
