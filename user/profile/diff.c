/* Measures each function's cost and sampling variance in each run, and tests the changes for significance. */
#include "profile/diff.h"

#include <math.h>

#include "base/clock.h"
#include "profile/diff_match.h"
#include "profile/measure.h"
#include "profile/waits.h"

/* The chance of any false alarm in one diff, for each of: the whole, self costs, costs with callees. Within
 * the last two, a function gets a part of it by its share of the cost, so that ten thousand cold functions
 * neither raise alarms nor hide a hot one's change. */
#define ALPHA_WHOLE 0.004
#define ALPHA_SELF 0.015
#define ALPHA_TOTAL 0.004

/*
 * A stay is a run of consecutive samples of one thread in one function. This is the variance of a stay of
 * several samples, relative to one independent sample: 1/6, with a margin.
 */
#define LONG_STAY_VARIANCE 0.25

/* A function of fewer samples may be one rare burst, and gets the full variance of a count. Above, that
 * fades. */
#define BURST_SAMPLES 100

/* Waits are timed, not sampled, but vary from run to run: by this share of their own sum, and of the whole.
 */
#define WAIT_SPREAD 0.03
#define WAIT_FLOOR 0.002

/* One function in one run. */
struct tally {
	double running;
	double count_variance; /* if every sample were independent */
	double stay_variance;  /* by its stays: runs of samples in a row, in one thread */
	size_t stay_length;
	double waiting;
	double waits;
	double wait_squares;
	size_t last_entry; /* the newest entry that it was in, counted from 1 */
};

struct entry {
	struct profile_total total;
	uint64_t time_ns; /* UINT64_MAX if unknown */
};

struct run_tallies {
	struct tally *self;
	struct tally *total;
	struct tally whole;
};

static bool lacks_rate(const struct profile *profile)
{
	return profile->unit == UNIT_SAMPLES && !profile->period_ns;
}

static const char *measured_thing(const struct profile *profile)
{
	return lacks_rate(profile) ? "samples of an unknown rate" : profile_measure_name(profile);
}

static bool can_compare(const struct profile *a, const struct profile *b)
{
	return lacks_rate(a) || lacks_rate(b) ? a->unit == b->unit : profiles_measure_alike(a, b);
}

/* Samples of a known rate are compared as time, unless some run has no rate. */
static struct error *choose_unit(struct profile *paths, const struct diff_input *input)
{
	const struct profile *first = input->runs[0];
	bool all_times = true;

	for (size_t i = 0; i < input->run_count; i++) {
		const struct profile *run = input->runs[i];

		if (!can_compare(first, run))
			return error_hint(error_new("cannot compare %.200s with %.200s",
						    measured_thing(first), measured_thing(run)),
					  "record both sides with the same options, in the same format");
		if (input->per_second && !profile_recorded_ns(run))
			return error_hint(
				error_new("cannot compare per second: a profile has no duration"),
				"folded stacks do not store a duration; save both sides as .json.gz");
		all_times &= profile_ns_per_weight(run) > 0;
	}
	paths->unit = all_times ? UNIT_MICROSECONDS : first->unit;
	paths->event = profile_string(paths, profile_text(first, first->event));
	return NULL;
}

static int by_thread_and_time(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return COMPARE(a->total.key.thread, b->total.key.thread) ?: COMPARE(a->time_ns, b->time_ns);
}

static struct entry *sorted_entries(const struct profile *profile)
{
	size_t count = profile_weight_count(profile);
	struct entry *entries = xcalloc(count + 1, sizeof(*entries));

	for (size_t i = 0; i < count; i++) {
		entries[i].total = profile_weight_at(profile, i);
		entries[i].time_ns =
			i < profile->samples.len ? profile->samples.items[i].time_ns : UINT64_MAX;
	}
	qsort(entries, count, sizeof(*entries), by_thread_and_time);
	return entries;
}

/*
 * Periodic sampling has an error only where a thread enters or leaves a function, so a run of a thousand
 * samples in it is as exact as a single sample. `follows` says that entry `number` came directly after the
 * previous one.
 */
static void tally_add(struct tally *tally, const struct profile_total *total, size_t number, bool follows)
{
	double variance = total->weight * total->longest;

	if (tally->last_entry == number)
		return;
	if (total->key.state == STATE_RUNNING) {
		tally->running += total->weight;
		tally->count_variance += variance;
		tally->stay_length = follows && tally->last_entry == number - 1 ? tally->stay_length + 1 : 1;
		if (tally->stay_length <= 2)
			tally->stay_variance +=
				variance * (tally->stay_length == 1 ? 1 : LONG_STAY_VARIANCE - 1);
	} else {
		tally->waiting += total->weight;
		tally->waits += (double)total->count;
		tally->wait_squares += variance;
	}
	tally->last_entry = number;
}

static struct measure measure_of(const struct tally *tally, const struct tally *whole, double scale)
{
	double variance = 0;

	if (tally->count_variance > 0) {
		double samples = pow(tally->running, 2) / tally->count_variance;

		variance = fmax(tally->stay_variance,
				tally->count_variance * fmin(pow(BURST_SAMPLES / samples, 2), 1));
	}
	if (tally->waits > 0)
		variance += 2 * fmax(tally->wait_squares - pow(tally->waiting, 2) / tally->waits, 0) +
			    pow(WAIT_SPREAD * tally->waiting, 2) + pow(WAIT_FLOOR * whole->waiting, 2);
	return (struct measure){ (tally->running + tally->waiting) * scale, variance * scale * scale };
}

static function_id leaf_id(const struct profile *paths, stack_id stack)
{
	return profile_leaf(paths, stack) - paths->functions.items;
}

static void tally_run(struct run_tallies *tallies, const struct profile *paths, const struct profile *profile,
		      const stack_id *matched)
{
	AUTO_FREE struct entry *entries = sorted_entries(profile);

	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total *total = &entries[i].total;
		stack_id stack = total->key.stack;
		bool follows = i > 0 && entries[i].time_ns != UINT64_MAX && total->count == 1 &&
			       entries[i - 1].total.key.thread == total->key.thread;
		bool ends_in_label = stack && profile_leaf(paths, matched[stack])->kind == KIND_LABEL;
		stack_id own = matched[(ends_in_label ? wait_parts_of(profile, stack).site : 0) ?: stack];

		if (profile->unit == UNIT_SAMPLES)
			total->longest = 1;
		tally_add(&tallies->whole, total, i + 1, follows);
		if (own)
			tally_add(&tallies->self[leaf_id(paths, own)], total, i + 1, follows);
		for (stack_id at = matched[stack]; at; at = paths->stacks.items[at].parent)
			tally_add(&tallies->total[leaf_id(paths, at)], total, i + 1, follows);
	}
}

static double seconds_of(const struct profile *profile)
{
	return (double)profile_recorded_ns(profile) / NS_PER_SECOND;
}

double profile_diff_scale(const struct profile_diff *diff, const struct diff_input *input, size_t run)
{
	const struct profile *profile = input->runs[run];
	double scale = profile->unit == diff->paths->unit ? 1 : (double)profile->period_ns / NS_PER_US;

	return scale / (input->per_second ? seconds_of(profile) : 1) /
	       (double)diff->runs[run >= input->before_runs];
}

/* Each is indexed by function * runs + run. */
struct measures {
	struct measure *self;
	struct measure *total;
	struct measure *whole;
};

static void measure_run(struct profile_diff *diff, struct measures *measures, const struct diff_input *input,
			size_t run, const stack_id *matched)
{
	const struct profile *profile = input->runs[run];
	size_t functions = diff->paths->functions.len;
	AUTO_FREE struct tally *memory = xcalloc(2 * functions + 1, sizeof(*memory));
	struct run_tallies tallies = { .self = memory, .total = memory + functions };
	bool is_after = run >= input->before_runs;
	double scale = profile_diff_scale(diff, input, run) * (double)diff->runs[is_after];

	tally_run(&tallies, diff->paths, profile, matched);
	measures->whole[run] = measure_of(&tallies.whole, &tallies.whole, scale);
	for (size_t id = 0; id < functions; id++) {
		measures->self[id * input->run_count + run] =
			measure_of(&tallies.self[id], &tallies.whole, scale);
		measures->total[id * input->run_count + run] =
			measure_of(&tallies.total[id], &tallies.whole, scale);
	}
	diff->seconds[is_after] += seconds_of(profile) / (double)diff->runs[is_after];
}

static double sum_of(const struct measure *measures, size_t count)
{
	double sum = 0;

	for (size_t i = 0; i < count; i++)
		sum += measures[i].value;
	return sum;
}

static void judge(struct profile_diff *diff, const struct measures *measures, size_t runs)
{
	size_t functions = diff->paths->functions.len;
	struct experiment *experiment = experiment_new(measures->self, functions, diff->runs[0], runs);
	double all_self = sum_of(measures->self, functions * runs);
	double all_total = sum_of(measures->total, functions * runs);

	diff->whole = experiment_judge(experiment, measures->whole, NO_FUNCTION, ALPHA_WHOLE);
	VEC_RESIZE(&diff->functions, functions);
	for (function_id id = 0; id < functions; id++) {
		const struct measure *self = &measures->self[id * runs], *total = &measures->total[id * runs];
		struct function_change *change = &diff->functions.items[id];

		if (sum_of(self, runs) > 0)
			change->self = experiment_judge(experiment, self, id,
							ALPHA_SELF * sum_of(self, runs) / all_self);
		if (sum_of(total, runs) > 0)
			change->total = experiment_judge(experiment, total, id,
							 ALPHA_TOTAL * sum_of(total, runs) / all_total);
	}
	experiment_free(experiment);
}

struct error *profile_diff_compute(struct profile_diff *diff, const struct diff_input *input)
{
	size_t runs = input->run_count;

	*diff = (struct profile_diff){ .paths = profile_new(),
				       .runs = { input->before_runs, runs - input->before_runs },
				       .per_second = input->per_second };
	TRY(choose_unit(diff->paths, input));

	AUTO_FREE stack_id **matched = xcalloc(runs, sizeof(stack_id *));

	for (size_t run = 0; run < runs; run++)
		matched[run] = diff_match_stacks(diff->paths, input->runs[run], input->runs, runs);

	size_t cells = diff->paths->functions.len * runs;
	AUTO_FREE struct measure *memory = xcalloc(2 * cells + runs, sizeof(*memory));
	struct measures measures = { .self = memory, .total = memory + cells, .whole = memory + 2 * cells };

	for (size_t run = 0; run < runs; run++) {
		measure_run(diff, &measures, input, run, matched[run]);
		free(matched[run]);
	}
	judge(diff, &measures, runs);
	return NULL;
}

void profile_diff_free(struct profile_diff *diff)
{
	profile_free(TAKE(diff->paths));
	VEC_FREE(&diff->functions);
}

static double real_increase(const struct change *change)
{
	return change->low > 0 ? change_size(change) : 0;
}

double profile_diff_worst_increase(const struct profile_diff *diff)
{
	double worst = real_increase(&diff->whole);

	VEC_EACH(function, &diff->functions)
		worst = fmax(worst, fmax(real_increase(&function->self), real_increase(&function->total)));
	return worst > 0 ? worst / diff->whole.before : 0;
}
