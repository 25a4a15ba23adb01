#include "reports/memory_sites.h"

#include <math.h>

#include "base/clock.h"
#include "profile/classify/own_code.h"
#include "profile/holders.h"
#include "profile/values.h"

#define RECENT_SHARE 0.3 /* of the recording */
#define MIN_PART_SHARE 0.05
#define MIN_STEADY_SAMPLES 8
#define MIN_JUDGED_NS NS_PER_SECOND

/* The samples of earlier windows have no times. */
static struct time_range find_span(const struct profile *profile)
{
	struct time_range span = { 0, MIN(profile->memory.gathered_ns, profile->duration_ns) };

	if (profile->totals.len) {
		span.start_ns = span.end_ns;
		VEC_EACH(sample, &profile->samples)
			span.start_ns = MIN(span.start_ns, sample->time_ns);
	}
	return span;
}

static void add_time(struct memory_site *site, const struct profile_sample *sample)
{
	site->first_ns = site->timed_samples > 0 ? MIN(site->first_ns, sample->time_ns) : sample->time_ns;
	site->last_ns = MAX(site->last_ns, sample->time_ns);
	site->timed_samples += sample->count;
}

/* From a site's first sample on: growth need not begin with the recording. */
static uint64_t length_of(const struct memory_sites *sites, const struct memory_site *site)
{
	return sites->span.end_ns - MIN(site->first_ns, sites->span.end_ns);
}

static void add_to_part(const struct memory_sites *sites, struct memory_site *site,
			const struct profile_sample *sample)
{
	double at = (double)(sample->time_ns - site->first_ns) / ((double)length_of(sites, site) + 1);

	site->by_part[(size_t)fmin(at * MEMORY_SITE_PARTS, MEMORY_SITE_PARTS - 1)] += sample->weight;
}

/* A majority vote, which needs no table of lines. */
static void vote_for_line(struct memory_site *site, uint32_t line, double weight)
{
	site->line_lead += site->line == line ? weight : -weight;
	if (site->line_lead < 0) {
		site->line = line;
		site->line_lead = -site->line_lead;
	}
}

/* NULL for the empty stack. */
static struct memory_site *site_of(const struct profile *profile, struct memory_sites *sites,
				   const stack_id *holders, stack_id stack)
{
	if (!stack)
		return NULL;
	stack = holders[stack] ?: stack;

	struct memory_site key = { .function = profile_leaf_frame(profile, stack)->function };
	stack_id caller = holders[profile->stacks.items[stack].parent];

	if (caller && !function_is_startup(profile, profile_leaf(profile, caller)) &&
	    profile_leaf(profile, caller)->kind == profile_leaf(profile, stack)->kind &&
	    profile_leaf(profile, caller)->name != profile_leaf(profile, stack)->name)
		key.caller_plus_one = profile_leaf_frame(profile, caller)->function + 1;

	uint32_t id = INTERN_BY_PREFIX(&sites->all, &key, offsetof(struct memory_site, bytes));

	return &sites->all.items[id];
}

static int by_bytes(const void *left, const void *right)
{
	const struct memory_site *a = left, *b = right;

	return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->function, b->function);
}

struct memory_sites memory_sites_find(const struct profile *profile, const uint8_t *owners)
{
	AUTO_FREE stack_id *holders = memory_holders(profile, owners);
	size_t allocated = profile_find_value(profile, VALUE_ALLOC_SPACE);
	struct memory_sites sites = { .span = find_span(profile) };

	for (size_t i = 0; i < profile_entry_count(profile); i++) {
		struct profile_total entry = profile_weight_at(profile, i);
		stack_id stack = entry.key.stack;
		struct memory_site *site = site_of(profile, &sites, holders, stack);

		if (!site)
			continue;
		site->bytes += entry.weight;
		if (allocated < profile->extra_values.len)
			site->allocated += profile_value_at(profile, i, allocated);
		if (i < profile->samples.len)
			add_time(site, &profile->samples.items[i]);
		else
			site->untimed += entry.weight;
		vote_for_line(site, profile_leaf_frame(profile, holders[stack] ?: stack)->line, entry.weight);
	}
	VEC_EACH(sample, &profile->samples)
		if (sample->key.stack)
			add_to_part(&sites, site_of(profile, &sites, holders, sample->key.stack), sample);
	VEC_SORT(&sites.all, by_bytes);
	return sites;
}

static bool is_recent(const struct memory_sites *sites, const struct memory_site *site)
{
	return (double)length_of(sites, site) <
	       RECENT_SHARE * (double)(sites->span.end_ns - sites->span.start_ns);
}

bool memory_site_is_steady(const struct memory_sites *sites, const struct memory_site *site)
{
	for (size_t part = 0; part < MEMORY_SITE_PARTS; part++)
		if (site->by_part[part] <= MIN_PART_SHARE * (site->bytes - site->untimed))
			return false;
	return site->timed_samples >= MIN_STEADY_SAMPLES && length_of(sites, site) >= MIN_JUDGED_NS &&
	       !is_recent(sites, site);
}

bool memory_site_is_short_lived(const struct memory_sites *sites, const struct memory_site *site)
{
	double recent =
		is_recent(sites, site) ? site->bytes - site->untimed : site->by_part[MEMORY_SITE_PARTS - 1];

	return recent >= (1 - MIN_PART_SHARE) * site->bytes && site->allocated >= 2 * site->bytes;
}

double memory_site_rate(const struct memory_sites *sites, const struct memory_site *site)
{
	return 60 * (site->bytes - site->untimed) / ns_to_seconds(length_of(sites, site));
}

void memory_sites_free(struct memory_sites *sites)
{
	INTERNED_FREE(&sites->all);
}
