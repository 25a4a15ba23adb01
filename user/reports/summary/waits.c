/* The summary's tables of waits, by the program's function that waits, and of threads that never woke. */
#include "profile/waits.h"
#include "base/hashmap.h"
#include "reports/call_tree.h"
#include "reports/summary/parts.h"

#define WAIT_COLUMNS 45
#define IDLE_SHARE 0.9 /* of the window, in one wait */
#define NEVER_WOKE_COLUMNS 19
#define MIN_SHARE 0.001
#define MAX_WAKERS 3
#define MIN_WAKER_SHARE 0.05

struct wait_site {
	string_id program;
	string_id function;
	string_id call;
	uint32_t state;

	double weight;
	double longest;
	uint64_t count;
	size_t threads;
	struct wait_parts heaviest; /* of the heaviest single entry, whose callers are shown */
	double heaviest_weight;
	uint32_t id;
};

typedef INTERNED(struct wait_site) wait_sites;

struct site_waker {
	uint32_t site;
	string_id function;
	double weight;
	struct wait_parts parts;
};

typedef INTERNED(struct site_waker) site_wakers;

static string_id name_of(const struct profile *profile, stack_id stack)
{
	return stack ? profile_leaf(profile, stack)->name : 0;
}

static int by_weight(const void *left, const void *right)
{
	const struct wait_site *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->function, b->function);
}

static int by_waker_weight(const void *left, const void *right)
{
	const struct site_waker *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->function, b->function);
}

static void add_waker(const struct profile *profile, site_wakers *wakers, uint32_t site,
		      struct wait_parts parts, double weight)
{
	struct site_waker waker = { site, name_of(profile, parts.waker_site ?: parts.waker), .parts = parts };
	uint32_t id = INTERN_BY_PREFIX(wakers, &waker, offsetof(struct site_waker, weight));

	wakers->items[id].weight += weight;
}

/*
 * The stack of a preempted thread does not explain why it waited, so those waits get one row for each
 * program.
 */
static bool waits_for_cpu(enum thread_state state)
{
	return state == STATE_RUNNABLE || state == STATE_THROTTLED;
}

/* A launched command's thread pool starts inside the window, and is woken when the command exits. */
bool summary_is_idle(const struct summary *summary, const struct profile_total *total)
{
	const struct profile *profile = summary->profile;
	const struct profile_thread *thread = &profile->threads.items[total->key.thread];

	if (total->key.state != STATE_RUNNING && (total->key.flags & SAMPLE_NEVER_WOKE))
		return true;
	return total->key.state == STATE_SLEEPING && total->count == 1 && summary->seconds > 0 &&
	       thread->tid != profile->processes.items[thread->process].pid &&
	       total->weight * summary->seconds_per_weight >= IDLE_SHARE * summary->seconds;
}

static void collect(const struct summary *summary, bool never_woke, wait_sites *sites, site_wakers *wakers)
{
	const struct profile *profile = summary->profile;
	CLEANUP(hashmap_free) struct hashmap threads = { 0 };
	AUTO_FREE struct wait_parts *parts_by_stack = wait_parts_by_stack(profile);

	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total total = profile_weight_at(profile, i);
		struct wait_parts *parts =
			&parts_by_stack[waits_for_cpu(total.key.state) ? 0 : total.key.stack];

		if (total.key.state == STATE_RUNNING || never_woke != summary_is_idle(summary, &total))
			continue;

		const struct profile_thread *thread = &profile->threads.items[total.key.thread];
		struct wait_site key = { profile->processes.items[thread->process].name,
					 name_of(profile, parts->site), name_of(profile, parts->call),
					 .state = total.key.state };
		uint32_t id = INTERN_BY_PREFIX(sites, &key, offsetof(struct wait_site, weight));
		struct wait_site *site = &sites->items[id];
		size_t known = threads.len;

		hashmap_put(&threads, pack_pair(id, total.key.thread), 1);
		site->id = id;
		site->threads += threads.len - known;
		site->weight += total.weight;
		site->count += total.count;
		site->longest = MAX(site->longest, total.longest);
		if (total.weight > site->heaviest_weight) {
			site->heaviest = *parts;
			site->heaviest_weight = total.weight;
		}
		if (parts->waker)
			add_waker(profile, wakers, id, *parts, total.weight);
	}
	VEC_SORT(wakers, by_waker_weight);
	VEC_SORT(sites, by_weight);
}

static void write_site(struct summary *summary, const struct wait_site *site, size_t indent)
{
	const struct profile *profile = summary->profile;
	struct chain_link links[8];
	size_t first = ARRAY_LEN(links);
	stack_id at = site->heaviest.site;
	bool has_key = false;

	if (site->heaviest.call)
		links[--first] = summary_link(summary, site->heaviest.call);
	for (; at && first > 2; at = profile->stacks.items[at].parent) {
		if (at != site->heaviest.site && summary_is_startup(profile, profile_leaf(profile, at)))
			break;
		links[--first] = summary_link(summary, at);
		links[first].is_key = !has_key && !links[first].is_unnamed;
		has_key |= links[first].is_key;
	}
	for (size_t i = first; !has_key && i < ARRAY_LEN(links); i++)
		links[i].is_unnamed = false;
	if (at && first == 2)
		links[--first] = (struct chain_link){ "...", .is_unnamed = true };
	links[--first] = (struct chain_link){ profile_text(profile, site->program), .owner = OWNER_NONE };
	summary_chain(summary, links + first, ARRAY_LEN(links) - first, indent, 1);
}

static void write_waker(struct summary *summary, const struct wait_site *site, const struct site_waker *waker)
{
	const struct profile *profile = summary->profile;
	const char *label = profile_text(profile, name_of(profile, waker->parts.waker));
	AUTO_FREE char *woken_by = xstrndup(label + (*label == '['), strlen(label) - (*label == '['));
	size_t start = summary->text->len;

	if (text_ends_with(woken_by, "]"))
		woken_by[strlen(woken_by) - 1] = '\0';
	buffer_printf(summary->text, "%23s%4.0f%% ", "", 100 * waker->weight / site->weight);
	readable_append_name(summary->text, woken_by, 25);
	if (waker->parts.waker_site) {
		buffer_puts(summary->text, " in ");
		readable_append_name(summary->text,
				     profile_text(profile, name_of(profile, waker->parts.waker_site)),
				     summary->width - readable_width(summary->text->data + start));
	}
	buffer_putc(summary->text, '\n');
}

/* A lock's waiters also wake one another, so its holder may be only the second waker. Returns the rows used.
 */
static size_t write_wakers(struct summary *summary, const struct wait_site *site, const site_wakers *wakers,
			   size_t rows)
{
	size_t used = 0;

	VEC_EACH(waker, wakers) {
		if (waker->site != site->id || used == MIN(rows, MAX_WAKERS) ||
		    (used && waker->weight < MIN_WAKER_SHARE * site->weight))
			continue;
		write_waker(summary, site, waker);
		used++;
	}
	return used;
}

void summary_waits(struct summary *summary, size_t rows)
{
	const struct profile *profile = summary->profile;
	wait_sites sites = { 0 };
	site_wakers wakers = { 0 };

	if (summary->waiting <= 0)
		return;
	collect(summary, false, &sites, &wakers);
	summary_heading(summary, " Share   Waited    Count  Longest State      Where");
	VEC_EACH(site, &sites) {
		if (!rows || (site > sites.items && site->weight < MIN_SHARE * summary->waiting))
			break;
		rows--;
		buffer_printf(summary->text, "%6s %8s %8s %8s %-9s  ",
			      readable_share(site->weight, summary->running + summary->waiting).text,
			      readable_weight(profile, site->weight).text,
			      readable_count((double)site->count).text,
			      readable_weight(profile, site->longest).text, thread_state_name(site->state));
		write_site(summary, site, WAIT_COLUMNS);
		rows -= write_wakers(summary, site, &wakers, rows);
	}
	INTERNED_FREE(&sites);
	INTERNED_FREE(&wakers);
}

void summary_never_woke(struct summary *summary, size_t rows)
{
	wait_sites sites = { 0 };
	site_wakers wakers = { 0 };
	size_t others = 0;

	if (summary->never_woke <= 0)
		return;
	collect(summary, true, &sites, &wakers);
	summary_heading(summary, "Threads State      Never woke");
	for (size_t i = 0; i < sites.len; i++) {
		if (sites.len > rows && i >= rows - 1) {
			others += sites.items[i].threads;
			continue;
		}
		buffer_printf(summary->text, "%7zu %-9s  ", sites.items[i].threads,
			      thread_state_name(sites.items[i].state));
		write_site(summary, &sites.items[i], NEVER_WOKE_COLUMNS);
	}
	if (others)
		buffer_printf(summary->text, "%7zu %-9s  in %zu other places\n", others, "",
			      sites.len - rows + 1);
	INTERNED_FREE(&sites);
	INTERNED_FREE(&wakers);
}
