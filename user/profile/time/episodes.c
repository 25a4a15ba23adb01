/*
 * CPU time is put into short bins, once as a whole and once for each rare call. A run of bins that is far
 * from the rest of its series is an episode, if chance cannot explain it.
 */
#include "profile/time/episodes.h"

#include <math.h>

#include "base/clock.h"
#include "base/hashmap.h"
#include "profile/time/load.h"

#define BIN_NS (100 * NS_PER_MS)
#define MAX_BINS 100000
#define MIN_BINS 20
#define MIN_EPISODE_BINS 2
#define BURST_CORES 0.3 /* a burst has this, plus BURST_FACTOR times the mean */
#define BURST_FACTOR 1.5
#define STALL_FACTOR 0.1 /* of the mean */
#define MIN_STALLED_CORES 0.3
#define RARE_CORES 0.3
#define MIN_LIFE_SHARE 0.7 /* of the recording. Short processes go through phases, which are no bursts */
#define MAX_EPISODE_SHARE 0.3
#define MIN_SPACING_NS (2 * NS_PER_SECOND)
#define MIN_SURPRISE 18 /* the negative logarithm of the probability, if samples came at random */

/* The CPU use of one series in one bin. */
struct point {
	stack_id series; /* the rare call; 0 for all */
	uint32_t bin;
	double cores;
};

typedef INTERNED(struct point) point_table;

struct search {
	const struct profile *profile;
	enum episode_kind kind;
	struct load load;
	size_t recorded_bins;
	double samples_per_core; /* in one bin */
};

stack_id *episodes_paths(const struct profile *profile)
{
	stack_id *paths = xcalloc(profile->stacks.len, sizeof(*paths));
	CLEANUP(hashmap_free) struct hashmap known = { 0 };

	for (stack_id id = 1; id < profile->stacks.len; id++) {
		uint64_t key =
			pack_pair(paths[profile->stacks.items[id].parent], profile_leaf(profile, id)->name);

		paths[id] = hashmap_get(&known, key) ?: id;
		hashmap_put(&known, key, paths[id]);
	}
	return paths;
}

/* For each stack, the path of its outermost call that takes little time in all; or 0. */
static stack_id *find_rare_calls(const struct search *search)
{
	const struct profile *profile = search->profile;
	AUTO_FREE stack_id *paths = episodes_paths(profile);
	AUTO_FREE double *cores = xcalloc(profile->stacks.len, sizeof(*cores));
	stack_id *rare = xcalloc(profile->stacks.len, sizeof(*rare));

	VEC_EACH(sample, &profile->samples)
		if (load_bin_of(&search->load, sample) != SIZE_MAX)
			cores[paths[sample->key.stack]] += sample->weight * search->load.cores_per_weight /
							   (double)search->recorded_bins;
	for (stack_id id = profile->stacks.len - 1; id; id--)
		cores[paths[profile->stacks.items[id].parent]] += cores[id];
	for (stack_id id = 1; id < profile->stacks.len; id++)
		rare[id] = rare[profile->stacks.items[id].parent]
				   ?: cores[paths[id]] <= RARE_CORES ? paths[id]
								     : 0;
	return rare;
}

static bool *find_lasting_processes(const struct profile *profile)
{
	AUTO_FREE struct time_range *lives = xcalloc(profile->processes.len, sizeof(*lives));
	bool *lasts = xcalloc(profile->processes.len, sizeof(*lasts));

	VEC_EACH(sample, &profile->samples) {
		struct time_range *life = &lives[profile->threads.items[sample->key.thread].process];

		life->start_ns = life->end_ns ? MIN(life->start_ns, sample->time_ns) : sample->time_ns;
		life->end_ns = MAX(life->end_ns, sample->time_ns + 1);
	}
	for (process_id id = 0; id < profile->processes.len; id++)
		lasts[id] = (double)(lives[id].end_ns - lives[id].start_ns) >=
			    MIN_LIFE_SHARE * (double)profile->duration_ns;
	return lasts;
}

static void add_rare_calls(const struct search *search, point_table *points)
{
	const struct profile *profile = search->profile;
	AUTO_FREE stack_id *rare = find_rare_calls(search);
	AUTO_FREE bool *lasts = find_lasting_processes(profile);

	VEC_EACH(sample, &profile->samples) {
		size_t bin = load_bin_of(&search->load, sample);
		struct point point = { rare[sample->key.stack], .bin = bin };

		if (bin == SIZE_MAX || !point.series ||
		    !lasts[profile->threads.items[sample->key.thread].process])
			continue;

		uint32_t id = INTERN_BY_PREFIX(points, &point, offsetof(struct point, cores));

		points->items[id].cores += sample->weight * search->load.cores_per_weight;
	}
}

static bool stands_out(const struct search *search, const struct point *point, double mean)
{
	if (search->kind == EPISODE_STALL)
		return mean >= MIN_STALLED_CORES && point->cores <= STALL_FACTOR * mean;
	return point->cores >= BURST_CORES + BURST_FACTOR * mean &&
	       2 * point->cores >= search->load.cores[point->bin];
}

/* Chernoff's bound for a Poisson count. */
static double surprise(double seen, double expected)
{
	return (seen > 0 ? seen * log(seen / expected) : 0) - seen + expected;
}

/* How much of a bin was at the level of the episode. */
static uint64_t part_ns(const struct search *search, const struct point *point, double level, double usual)
{
	return (uint64_t)(fmin(fmax((point->cores - usual) / (level - usual), 0), 1) *
			  (double)search->load.bin_ns);
}

/* The time of the episode from `first` to `end`, in which the series uses `level` cores. */
static struct time_range range_of(const struct search *search, const struct point *points, size_t count,
				  size_t first, size_t end, double level, double usual)
{
	struct time_range range = { (points[first].bin + 1) * search->load.bin_ns,
				    points[end - 1].bin * search->load.bin_ns };

	/* It begins in its first bin or in the one before, and ends likewise. */
	range.start_ns -= part_ns(search, &points[first], level, usual);
	range.end_ns += part_ns(search, &points[end - 1], level, usual);
	if (first && points[first - 1].bin + 1 == points[first].bin)
		range.start_ns -= part_ns(search, &points[first - 1], level, usual);
	if (end < count && points[end].bin == points[end - 1].bin + 1)
		range.end_ns += part_ns(search, &points[end], level, usual);
	return range;
}

/* `points` are one series, in order. Returns how many bins its episodes cover. */
static size_t find_in_series(const struct search *search, const struct point *points, size_t count,
			     time_ranges *episodes)
{
	double sum = 0, usual_sum = 0;
	size_t odd_bins = 0, covered = 0;

	for (size_t i = 0; i < count; i++)
		sum += points[i].cores;

	double mean = sum / (double)search->recorded_bins;

	for (size_t i = 0; i < count; i++) {
		odd_bins += stands_out(search, &points[i], mean);
		usual_sum += stands_out(search, &points[i], mean) ? 0 : points[i].cores;
	}
	if ((double)odd_bins > MAX_EPISODE_SHARE * (double)search->recorded_bins)
		return 0;

	double usual = fmax(usual_sum, 1) / (double)(search->recorded_bins - odd_bins);

	for (size_t first = 0, end; first < count; first = MAX(end, first + 1)) {
		double cores = 0;

		for (end = first; end < count && points[end].bin == points[first].bin + (end - first) &&
				  stands_out(search, &points[end], mean);
		     end++)
			cores += points[end].cores;

		double bins = (double)(end - first);

		if (bins < MIN_EPISODE_BINS ||
		    surprise(cores * search->samples_per_core, usual * bins * search->samples_per_core) <
			    MIN_SURPRISE)
			continue;
		VEC_PUSH(episodes, range_of(search, points, count, first, end, cores / bins, usual));
		covered += end - first;
	}
	time_ranges_unite(episodes, NULL);
	return covered;
}

/* A program's start and end differ from its middle, and frequent episodes are its normal work. */
static bool are_notable(const struct search *search, const time_ranges *episodes)
{
	uint64_t bin_ns = search->load.bin_ns;
	bool has_inner = false;

	VEC_EACH(episode, episodes)
		has_inner |= episode->start_ns >= 2 * bin_ns &&
			     episode->end_ns <= (search->load.bin_count - 2) * bin_ns;
	return has_inner && episodes->len <= 1 + search->recorded_bins * bin_ns / MIN_SPACING_NS;
}

static int by_series_and_bin(const void *left, const void *right)
{
	const struct point *a = left, *b = right;

	return COMPARE(a->series, b->series) ?: COMPARE(a->bin, b->bin);
}

static void keep_longest_series(const struct search *search, const point_table *points, time_ranges *episodes)
{
	size_t most_bins = 0;

	for (size_t first = 0, end = 0; first < points->len; first = end) {
		time_ranges found = { 0 };

		while (end < points->len && points->items[end].series == points->items[first].series)
			end++;

		size_t bins = find_in_series(search, points->items + first, end - first, &found);

		if (bins > most_bins && are_notable(search, &found)) {
			most_bins = bins;
			VEC_FREE(episodes);
			*episodes = found;
		} else {
			VEC_FREE(&found);
		}
	}
}

void episodes_find(const struct profile *profile, enum episode_kind kind, time_ranges *episodes)
{
	struct search search = { profile, .kind = kind };
	point_table points = { 0 };

	if (!load_is_known(profile) || !profile->period_ns)
		return;
	load_measure(&search.load, profile, BIN_NS, MAX_BINS);
	search.samples_per_core = (double)search.load.bin_ns / (double)profile->period_ns;
	for (size_t bin = 0; bin < search.load.bin_count; bin++) {
		struct point point = { 0, bin, search.load.cores[bin] };

		if (point.cores >= 0)
			INTERN_BY_PREFIX(&points, &point, offsetof(struct point, cores));
	}
	search.recorded_bins = points.len;
	if (search.recorded_bins >= MIN_BINS) {
		if (kind == EPISODE_BURST)
			add_rare_calls(&search, &points);
		VEC_SORT(&points, by_series_and_bin);
		keep_longest_series(&search, &points, episodes);
	}
	INTERNED_FREE(&points);
	load_free(&search.load);
}

static int by_time(const void *key, const void *item)
{
	const struct time_range *range = item;
	uint64_t time_ns = *(const uint64_t *)key;

	return time_ns < range->start_ns ? -1 : time_ns >= range->end_ns;
}

const struct time_range *episodes_at(const time_ranges *episodes, uint64_t time_ns)
{
	return episodes->len
		       ? bsearch(&time_ns, episodes->items, episodes->len, sizeof(*episodes->items), by_time)
		       : NULL;
}
