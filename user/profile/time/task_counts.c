#include "profile/time/task_counts.h"

#include <math.h>

#include "base/clock.h"
#include "base/search.h"

#define MIN_BIN_NS (300 * NS_PER_MS)
#define USUAL_SLICE_NS (250.0 * NS_PER_MS)
#define PARTS 6             /* each must have more tasks than the one before, */
#define MIN_STEP_SHARE 0.25 /* by this much of the average step */
#define MIN_GROWTH 10
#define MIN_DEVIATIONS 5
#define MAX_FALL 1.0 /* that the edges of a sample can cause */

/* Samples that did not fit in the timeline are the latest. */
static uint64_t end_of_timeline(const struct profile *profile)
{
	uint64_t end_ns = profile->totals.len || !profile->samples.len ? 0 : profile->duration_ns;

	VEC_EACH(sample, &profile->samples)
		end_ns = MAX(end_ns, sample->time_ns);
	return end_ns;
}

static double overlap(const struct task_bins *bins, size_t bin, double start_ns, double end_ns)
{
	return fmax(0, fmin(end_ns, (double)(bin + 1) * bins->bin_ns) -
			       fmax(start_ns, (double)bin * bins->bin_ns));
}

struct task_bins task_bins_of(const struct profile *profile)
{
	uint64_t end_ns = end_of_timeline(profile);
	struct task_bins bins = { profile, .count = MIN(end_ns / MIN_BIN_NS, MAX_TASK_BINS) / PARTS * PARTS };

	for (size_t bin = 0; bin < bins.count; bin++) {
		bins.bin_ns = (double)end_ns / (double)bins.count;
		bins.recorded_ns[bin] = profile->recorded.len ? 0 : bins.bin_ns;
		VEC_EACH(range, &profile->recorded)
			bins.recorded_ns[bin] +=
				overlap(&bins, bin, (double)range->start_ns, (double)range->end_ns);
		if (bins.recorded_ns[bin] <= 0)
			return (struct task_bins){ 0 };
	}
	return bins;
}

/* When the recording that has this moment ended. */
static double recorded_until(const struct profile *profile, uint64_t time_ns)
{
	size_t range =
		BINARY_SEARCH(at, 0, profile->recorded.len, profile->recorded.items[at].end_ns <= time_ns);

	return (double)(range < profile->recorded.len ? profile->recorded.items[range].end_ns
						      : profile->duration_ns);
}

/* A sample's count is rounded up, so its time lies anywhere in its slice. A recording's last slice is
 * shorter. */
void task_counts_add(struct task_counts *counts, const struct task_bins *bins,
		     const struct profile_sample *sample)
{
	if (!bins->count)
		return;

	double start_ns = (double)sample->time_ns, task_ns = sample->weight * NS_PER_US;
	double end_ns = fmin(start_ns + fmax(task_ns / sample->count, USUAL_SLICE_NS),
			     recorded_until(bins->profile, sample->time_ns));

	for (size_t bin = 0; end_ns > start_ns && bin < bins->count; bin++)
		counts->by_bin[bin] += task_ns * overlap(bins, bin, start_ns, end_ns) / (end_ns - start_ns) /
				       bins->recorded_ns[bin];
}

static bool never_falls(const struct task_counts *counts, const struct task_bins *bins)
{
	for (size_t bin = 1; bin < bins->count; bin++)
		if (counts->by_bin[bin] < counts->by_bin[bin - 1] - MAX_FALL)
			return false;
	return bins->count > PARTS;
}

bool task_counts_keep_growing(const struct task_counts *counts, const struct task_bins *bins)
{
	double parts[PARTS] = { 0 };

	for (size_t bin = 0; bin < bins->count; bin++)
		parts[bin * PARTS / bins->count] += counts->by_bin[bin] * PARTS / (double)bins->count;

	double growth = parts[PARTS - 1] - parts[0];

	for (size_t i = 1; i < PARTS; i++)
		if (parts[i] - parts[i - 1] < MIN_STEP_SHARE * growth / (PARTS - 1))
			return false;
	/* A number of tasks that come and go at random varies by its square root. An old leak grows by less
	 * than that, but it never shrinks. */
	return growth >= MIN_GROWTH &&
	       (growth >= MIN_DEVIATIONS * sqrt(parts[PARTS - 1]) || never_falls(counts, bins));
}
