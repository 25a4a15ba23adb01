#include "reports/flame/page_samples.h"

#include <math.h>

#include "base/clock.h"
#include "profile/copier.h"
#include "reports/flame/flame.h"

#define MAX_BINS 500
#define MIN_PERIODS_IN_BIN 4

/* By stack of the profile. A wait gets the line of the thread that waited, not of its waker. */
static uint32_t *find_lines(struct page_samples *samples, struct profile *names)
{
	const struct profile *profile = samples->profile;
	AUTO_FREE uint8_t *roles = flame_wait_roles(profile);
	uint32_t *lines = xcalloc(profile->stacks.len, sizeof(*lines));
	struct page_line none = { 0 };
	struct copier copier;

	INTERN(&samples->lines, &none);
	copier_init(&copier, names, profile);
	for (stack_id id = 1; id < profile->stacks.len; id++) {
		const struct profile_frame *frame = profile_leaf_frame(profile, id);

		lines[id] = lines[profile->stacks.items[id].parent];
		if (frame->line && roles[id] == ROLE_CODE) {
			struct page_line line = { copier_function(&copier, frame->function), frame->line };

			lines[id] = INTERN(&samples->lines, &line);
		}
	}
	copier_free(&copier);
	return lines;
}

/* Bins are 1, 2 or 5 times a power of ten long, so that a selection has round ends. */
static void choose_bins(struct page_samples *samples)
{
	const struct profile *profile = samples->profile;
	uint64_t least = MAX(profile->duration_ns / MAX_BINS,
			     MIN(profile->period_ns, profile->duration_ns / 50) * MIN_PERIODS_IN_BIN);
	uint64_t power = NS_PER_US;

	while (5 * power < least)
		power *= 10;
	samples->bin_ns = power * (power >= least ? 1 : 2 * power >= least ? 2 : 5);
	samples->bin_count = (profile->duration_ns - 1) / samples->bin_ns + 1;
}

static void add_cell(struct page_samples *samples, uint32_t site, uint32_t first, uint32_t bins,
		     double weight)
{
	struct page_cell cell = { site, first, bins, 0 };

	if (!bins)
		return;

	uint32_t id = INTERN_BY_PREFIX(&samples->cells, &cell, offsetof(struct page_cell, weight));

	samples->cells.items[id].weight += weight;
}

/* A wait is spread over the bins that it lasted. The last bin also takes what lies past the end. */
static void add_sample(struct page_samples *samples, uint32_t site, const struct profile_sample *sample)
{
	double bin_ns = (double)samples->bin_ns, start = (double)sample->time_ns / bin_ns;
	double length =
		sample->key.state == STATE_RUNNING ? 0 : sample->weight * NS_PER_US / sample->count / bin_ns;
	uint32_t first = (uint32_t)fmin(start, samples->bin_count - 1);
	uint32_t last = (uint32_t)fmin(start + fmax(length, 0), samples->bin_count - 1);

	if (first == last) {
		add_cell(samples, site, first, 1, sample->weight);
		return;
	}

	double each = round(sample->weight / length), head = round(each * (first + 1 - start));

	add_cell(samples, site, first, 1, head);
	add_cell(samples, site, first + 1, last - first - 1, each);
	add_cell(samples, site, last, 1, fmax(sample->weight - head - each * (last - first - 1), 0));
}

void page_samples_build(struct page_samples *samples, const struct profile *profile, const struct view *view,
			struct shaped_stacks *shaped)
{
	CLEANUP(branches_free) struct branches branches;
	AUTO_FREE uint32_t *by_entry = view_branches_by_entry(profile, view, &branches);
	AUTO_FREE uint32_t *sites = xcalloc(branches.list.len, sizeof(*sites));

	*samples = (struct page_samples){ .profile = profile };
	branches_grow_tree(&branches, flame_html_request(view), shaped);

	AUTO_FREE uint32_t *lines = find_lines(samples, shaped->names);

	for (size_t i = 0; i < branches.list.len; i++) {
		const struct branch *branch = &branches.list.items[i];
		struct page_site site = { branch->stack, lines[branch->source], 0 };

		sites[i] = INTERN_BY_PREFIX(&samples->sites, &site, offsetof(struct page_site, weight));
		samples->sites.items[sites[i]].weight += branch->weight;
	}
	if (!profile->duration_ns)
		return;
	choose_bins(samples);
	for (size_t i = 0; i < profile->samples.len; i++)
		add_sample(samples, sites[by_entry[i]], &profile->samples.items[i]);
}

void page_samples_free(struct page_samples *samples)
{
	INTERNED_FREE(&samples->lines);
	INTERNED_FREE(&samples->sites);
	INTERNED_FREE(&samples->cells);
}
