#include "profile/time/load.h"

#define MIN_SAMPLES_IN_BIN 10
#define MAX_UNTIMED_SHARE 0.01
#define MIN_RECORDED_SHARE 0.9 /* of a bin: the clock is adjusted a little between windows */

bool load_is_known(const struct profile *profile)
{
	double timed = 0, untimed = 0;

	VEC_EACH(sample, &profile->samples)
		timed += sample->key.state == STATE_RUNNING ? sample->weight : 0;
	VEC_EACH(total, &profile->totals)
		untimed += total->key.state == STATE_RUNNING ? total->weight : 0;
	return timed > 0 && untimed <= MAX_UNTIMED_SHARE * timed && profile_measures_cpu(profile) &&
	       profile_ns_per_weight(profile) && profile_recorded_ns(profile);
}

static void mark_gaps(struct load *load, const struct profile *profile)
{
	time_ranges ranges = { 0 };
	size_t first = 0;

	VEC_EACH(range, &profile->recorded)
		VEC_PUSH(&ranges, *range);
	time_ranges_unite(&ranges, NULL);
	for (size_t bin = 0; profile->recorded.len && bin < load->bin_count; bin++) {
		uint64_t start_ns = bin * load->bin_ns, end_ns = start_ns + load->bin_ns, covered_ns = 0;

		while (first < ranges.len && ranges.items[first].end_ns <= start_ns)
			first++;
		for (size_t i = first; i < ranges.len && ranges.items[i].start_ns < end_ns; i++)
			covered_ns +=
				MIN(ranges.items[i].end_ns, end_ns) - MAX(ranges.items[i].start_ns, start_ns);
		if ((double)covered_ns < MIN_RECORDED_SHARE * (double)load->bin_ns)
			load->cores[bin] = -1;
	}
	VEC_FREE(&ranges);
}

void load_measure(struct load *load, const struct profile *profile, uint64_t min_bin_ns, size_t max_bins)
{
	uint64_t for_samples_ns =
		MIN(profile->period_ns, UINT64_MAX / MIN_SAMPLES_IN_BIN) * MIN_SAMPLES_IN_BIN;

	load->bin_ns = MAX(MAX(min_bin_ns, for_samples_ns), profile->duration_ns / max_bins);
	load->bin_count = MIN(profile->duration_ns / load->bin_ns, max_bins);
	load->cores = xcalloc(load->bin_count, sizeof(*load->cores));
	load->cores_per_weight = (double)profile_ns_per_weight(profile) / (double)load->bin_ns;
	mark_gaps(load, profile);
	VEC_EACH(sample, &profile->samples) {
		size_t bin = load_bin_of(load, sample);

		if (bin != SIZE_MAX)
			load->cores[bin] += sample->weight * load->cores_per_weight;
	}
}

void load_free(struct load *load)
{
	free(TAKE(load->cores));
}

size_t load_bin_of(const struct load *load, const struct profile_sample *sample)
{
	size_t bin = sample->time_ns / load->bin_ns;

	return sample->key.state == STATE_RUNNING && bin < load->bin_count && load->cores[bin] >= 0
		       ? bin
		       : SIZE_MAX;
}

double load_peak(const struct load *load)
{
	double peak = 0;

	for (size_t bin = 0; bin < load->bin_count; bin++)
		peak = MAX(peak, load->cores[bin]);
	return peak;
}

static int by_value(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

double load_median(double *values, size_t count)
{
	if (!count)
		return 0;
	qsort(values, count, sizeof(*values), by_value);
	return values[count / 2];
}
