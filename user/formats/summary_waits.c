/* The summary's tables of waits, by the program's function that waits, and of threads that never woke. */
#include "base/hashmap.h"
#include "formats/call_tree.h"
#include "formats/summary_parts.h"
#include "profile/waits.h"

#define WAIT_COLUMNS 45
#define NEVER_WOKE_COLUMNS 19
#define LEAST_SHARE 0.001

struct wait_site {
	string_id program;
	string_id function;
	string_id call;
	uint32_t state;

	double weight;
	double longest;
	uint64_t count;
	size_t threads;
	struct wait_parts heaviest; /* of the heaviest single entry: it lends its callers */
	double heaviest_weight;
	struct wait_parts waker; /* of the waker that ended the most waiting */
	double waker_weight;
};

typedef INTERNED(struct wait_site) wait_sites;

struct site_waker {
	uint32_t site;
	string_id function;
	double weight;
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

static void add_waker(const struct profile *profile, site_wakers *wakers, struct wait_site *site,
		      uint32_t site_id, struct wait_parts parts, double weight)
{
	struct site_waker waker = { site_id, name_of(profile, parts.waker_site ?: parts.waker), 0 };
	uint32_t id = INTERN_BY_PREFIX(wakers, &waker, offsetof(struct site_waker, weight));

	if ((wakers->items[id].weight += weight) > site->waker_weight) {
		site->waker = parts;
		site->waker_weight = wakers->items[id].weight;
	}
}

static void collect(const struct profile *profile, bool never_woke, wait_sites *sites)
{
	CLEANUP(hashmap_free) struct hashmap threads = { 0 };
	AUTO_FREE struct wait_parts *parts_by_stack = xcalloc(profile->stacks.len, sizeof(*parts_by_stack));
	site_wakers wakers = { 0 };

	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total total = profile_weight_at(profile, i);
		struct wait_parts *parts = &parts_by_stack[total.key.stack];

		if (total.key.state == STATE_RUNNING || never_woke != !!(total.key.flags & SAMPLE_NEVER_WOKE))
			continue;
		if (!parts->state)
			*parts = wait_parts_of(profile, total.key.stack);

		const struct profile_thread *thread = &profile->threads.items[total.key.thread];
		struct wait_site key = { profile->processes.items[thread->process].name,
					 name_of(profile, parts->site), name_of(profile, parts->call),
					 .state = total.key.state };
		uint32_t id = INTERN_BY_PREFIX(sites, &key, offsetof(struct wait_site, weight));
		struct wait_site *site = &sites->items[id];
		size_t known = threads.len;

		hashmap_put(&threads, pack_pair(id, total.key.thread), 1);
		site->threads += threads.len - known;
		site->weight += total.weight;
		site->count += total.count;
		site->longest = MAX(site->longest, total.longest);
		if (total.weight > site->heaviest_weight) {
			site->heaviest = *parts;
			site->heaviest_weight = total.weight;
		}
		if (parts->waker)
			add_waker(profile, &wakers, site, id, *parts, total.weight);
	}
	INTERNED_FREE(&wakers);
	VEC_SORT(sites, by_weight);
}

static void write_site(struct summary *summary, const struct wait_site *site, size_t indent)
{
	const struct profile *profile = summary->profile;
	struct chain_link links[8];
	size_t first = ARRAY_LEN(links);
	stack_id at = site->heaviest.site;

	if (site->heaviest.call)
		links[--first] = summary_link(profile, profile_leaf(profile, site->heaviest.call));
	for (; at && first > 2; at = profile->stacks.items[at].parent) {
		if (at != site->heaviest.site && summary_is_startup(profile, profile_leaf(profile, at)))
			break;
		links[--first] = summary_link(profile, profile_leaf(profile, at));
		links[first].is_key = at == site->heaviest.site;
	}
	if (at && first == 2)
		links[--first] = (struct chain_link){ "...", .is_unnamed = true };
	links[--first] = (struct chain_link){ profile_text(profile, site->program), KIND_LABEL,
					      .is_unnamed = profile->processes.len == 1 };
	summary_chain(summary, links + first, ARRAY_LEN(links) - first, indent, 1);
}

static void write_waker(struct summary *summary, const struct wait_site *site)
{
	const struct profile *profile = summary->profile;
	const char *label = profile_text(profile, name_of(profile, site->waker.waker));
	AUTO_FREE char *woken_by = xstrndup(label + (*label == '['), strlen(label) - (*label == '['));
	size_t start = summary->text->len;

	if (text_ends_with(woken_by, "]"))
		woken_by[strlen(woken_by) - 1] = '\0';
	buffer_printf(summary->text, "%23s%4.0f%% ", "", 100 * site->waker_weight / site->weight);
	readable_append_name(summary->text, woken_by, 25);
	if (site->waker.waker_site) {
		buffer_puts(summary->text, " in ");
		readable_append_name(summary->text,
				     profile_text(profile, name_of(profile, site->waker.waker_site)),
				     summary->width - readable_width(summary->text->data + start));
	}
	buffer_putc(summary->text, '\n');
}

void summary_waits(struct summary *summary, size_t rows)
{
	const struct profile *profile = summary->profile;
	wait_sites sites = { 0 };

	if (summary->waiting <= 0)
		return;
	collect(profile, false, &sites);
	summary_heading(summary, " Share   Waited    Count  Longest State      Where");
	VEC_EACH(site, &sites) {
		size_t needed = site->waker.waker ? 2 : 1;

		if (needed > rows || (site > sites.items && site->weight < LEAST_SHARE * summary->waiting))
			break;
		rows -= needed;
		buffer_printf(summary->text, "%6s %8s %8s %8s %-9s  ",
			      readable_share(site->weight, summary->running + summary->waiting).text,
			      readable_weight(profile, site->weight).text,
			      readable_count((double)site->count).text,
			      readable_weight(profile, site->longest).text, thread_state_name(site->state));
		write_site(summary, site, WAIT_COLUMNS);
		if (site->waker.waker)
			write_waker(summary, site);
	}
	INTERNED_FREE(&sites);
}

void summary_never_woke(struct summary *summary, size_t rows)
{
	wait_sites sites = { 0 };
	size_t others = 0;

	if (summary->never_woke <= 0)
		return;
	collect(summary->profile, true, &sites);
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
}
