#include "profile/time/windows.h"

#include "base/clock.h"
#include "profile/time/load.h"

#define MAX_SLICES 40
#define MAX_PEAK_BINS 100000
#define MIN_JUDGED_WINDOWS 4
#define HIGH_CORES 0.3 /* above HIGH_FACTOR times the median */
#define HIGH_FACTOR 1.5
#define LOW_FACTOR 0.25
#define MIN_LOW_CORES 0.3      /* of the median, for a low load to count */
#define ODD_FUNCTION_SHARE 0.3 /* of a window, for a function that is seldom the hottest */
#define MIN_ODD_SAMPLES 20
#define SELDOM_SHARE 0.1

struct self_time {
	uint32_t window;
	string_id function;
	double weight;
};

/* Fills in windows that have their lengths. With a `slice_ns` of 0 there is one, which has every sample. */
static void add_up(struct window_figures *windows, size_t count, const struct profile *profile,
		   uint64_t slice_ns)
{
	INTERNED(struct self_time) times = { 0 };
	AUTO_FREE double *weights = xcalloc(count, sizeof(*weights));
	AUTO_FREE struct self_time *hottest = xcalloc(count, sizeof(*hottest));

	for (size_t i = 0; i < (slice_ns ? profile->samples.len : profile_weight_count(profile)); i++) {
		struct profile_total total = profile_weight_at(profile, i);
		struct self_time time = {
			.window = slice_ns ? MIN(profile->samples.items[i].time_ns / slice_ns, count - 1) : 0
		};

		if (total.key.state != STATE_RUNNING)
			continue;
		time.function = total.key.stack ? profile_leaf(profile, total.key.stack)->name : 0;

		uint32_t id = INTERN_BY_PREFIX(&times, &time, offsetof(struct self_time, weight));

		times.items[id].weight += total.weight;
		weights[time.window] += total.weight;
		windows[time.window].samples += total.count;
		if (times.items[id].weight > hottest[time.window].weight)
			hottest[time.window] = times.items[id];
	}
	for (size_t i = 0; i < count; i++) {
		if (windows[i].length_ns)
			windows[i].cores = weights[i] * (double)profile_ns_per_weight(profile) /
					   (double)windows[i].length_ns;
		windows[i].peak_cores = windows[i].cores;
		if (!hottest[i].function)
			continue;
		windows[i].hottest = xstrdup(profile_text(profile, hottest[i].function));
		windows[i].hottest_share = hottest[i].weight / weights[i];
	}
	INTERNED_FREE(&times);
}

static void find_peaks(struct window_figures *windows, size_t count, const struct profile *profile,
		       uint64_t slice_ns)
{
	CLEANUP(load_free) struct load load = { 0 };

	if (load_is_known(profile))
		load_measure(&load, profile, NS_PER_SECOND, MAX_PEAK_BINS);
	for (size_t bin = 0; bin < load.bin_count && (!slice_ns || slice_ns > load.bin_ns); bin++) {
		struct window_figures *window =
			&windows[slice_ns ? MIN(bin * load.bin_ns / slice_ns, count - 1) : 0];

		window->peak_cores = MAX(window->peak_cores, load.cores[bin]);
	}
}

void windows_add(window_list *windows, const struct profile *profile, const char *name)
{
	struct window_figures window = { xstrdup(name), profile->start_unix_ns,
					 .length_ns = profile_recorded_ns(profile) };

	add_up(&window, 1, profile, 0);
	find_peaks(&window, 1, profile, 0);
	VEC_PUSH(windows, window);
}

static uint64_t choose_slice_ns(uint64_t duration_ns)
{
	static const uint32_t milliseconds[] = { 100,   200,   500,    1000,   2000,   5000,   10000,
						 30000, 60000, 120000, 300000, 600000, 1800000 };

	for (size_t i = 0; i < ARRAY_LEN(milliseconds); i++)
		if (duration_ns / MAX_SLICES <= milliseconds[i] * NS_PER_MS)
			return milliseconds[i] * NS_PER_MS;
	return duration_ns / MAX_SLICES;
}

static uint64_t recorded_within(const struct profile *profile, uint64_t start_ns, uint64_t end_ns)
{
	uint64_t sum_ns = 0;

	VEC_EACH(range, &profile->recorded)
		sum_ns += MAX(MIN(range->end_ns, end_ns), start_ns) -
			  MIN(MAX(range->start_ns, start_ns), end_ns);
	return profile->recorded.len ? sum_ns : end_ns - start_ns;
}

/* The last slice takes the rest too, because a very short one would have a random load. */
void windows_add_slices(window_list *windows, const struct profile *profile)
{
	uint64_t slice_ns = choose_slice_ns(profile->duration_ns);
	size_t count =
		MAX(profile->duration_ns / slice_ns + (profile->duration_ns % slice_ns >= slice_ns / 2), 1);
	AUTO_FREE struct window_figures *slices = xcalloc(count, sizeof(*slices));

	for (size_t i = 0; i < count; i++) {
		slices[i].offset_ns = i * slice_ns;
		slices[i].start_unix_ns = profile->start_unix_ns ? profile->start_unix_ns + i * slice_ns : 0;
		slices[i].length_ns = recorded_within(
			profile, i * slice_ns, i + 1 < count ? (i + 1) * slice_ns : profile->duration_ns);
	}
	add_up(slices, count, profile, slice_ns);
	find_peaks(slices, count, profile, slice_ns);
	for (size_t i = 0; i < count; i++) {
		if (slices[i].length_ns)
			VEC_PUSH(windows, slices[i]);
		else
			free(slices[i].hottest);
	}
}

static int by_start(const void *left, const void *right)
{
	const struct window_figures *a = left, *b = right;
	int order = COMPARE(a->start_unix_ns, b->start_unix_ns) ?: COMPARE(a->offset_ns, b->offset_ns);

	return order ?: strverscmp(a->name ?: "", b->name ?: "");
}

void windows_judge(window_list *windows)
{
	size_t count = windows->len;
	AUTO_FREE double *cores = xcalloc(count, sizeof(*cores));
	AUTO_FREE double *peaks = xcalloc(count, sizeof(*peaks));
	AUTO_FREE size_t *times_hottest = xcalloc(count, sizeof(*times_hottest));
	CLEANUP(interner_free) struct interner functions = { 0 };

	VEC_SORT(windows, by_start);
	for (size_t i = 0; i < count; i++) {
		cores[i] = windows->items[i].cores;
		peaks[i] = windows->items[i].peak_cores;
		times_hottest[interner_add(&functions, windows->items[i].hottest ?: "")]++;
	}

	double usual_cores = load_median(cores, count), usual_peak = load_median(peaks, count);

	VEC_EACH(window, windows) {
		bool has_odd_function =
			window->hottest_share >= ODD_FUNCTION_SHARE &&
			window->hottest_share * (double)window->samples >= MIN_ODD_SAMPLES &&
			(double)times_hottest[interner_add(&functions, window->hottest ?: "")] <=
				SELDOM_SHARE * (double)count;

		window->is_unusual =
			count >= MIN_JUDGED_WINDOWS &&
			(has_odd_function || window->cores >= HIGH_CORES + HIGH_FACTOR * usual_cores ||
			 window->peak_cores >= HIGH_CORES + HIGH_FACTOR * usual_peak ||
			 (usual_cores >= MIN_LOW_CORES && window->cores <= LOW_FACTOR * usual_cores));
	}
}

void windows_free(window_list *windows)
{
	VEC_EACH(window, windows) {
		free(window->name);
		free(window->hottest);
	}
	VEC_FREE(windows);
}
