/* Measures each function's cost and sampling variance in each run, and tests the changes for significance. */
#include "profile/diff/diff.h"

#include <math.h>

#include "base/clock.h"
#include "profile/diff/elapsed.h"
#include "profile/diff/match.h"
#include "profile/diff/moves.h"
#include "profile/holders.h"
#include "profile/measure.h"
#include "profile/values.h"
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

/* Past the first entries of a stay in a function, each adds to its tally what it adds to the whole's. */
#define STAY_HEAD_ENTRIES 8

/* If samples in a row differ in more frames than this, all count as independent. That widens the intervals.
 */
#define STEPS_PER_ENTRY 512
#define RESERVE_STEPS (1 << 24)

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

/* One function while a run is read. */
struct function_tally {
	struct tally self;
	struct tally total;
	uint32_t on_path; /* how often it is in the stack at hand */
	size_t entered;   /* the entry since which it has been there */
	bool is_listed;
};

struct entry {
	struct profile_total total;
	uint64_t time_ns; /* UINT64_MAX if unknown */
	bool follows;     /* it came directly after the one before */
};

/* Follows a run from entry to entry, and visits only the frames in which one differs from the last. */
struct run_tallies {
	const struct profile *paths;
	struct function_tally *functions; /* all zero between runs */
	VEC(function_id) listed;          /* those that are not zero */
	struct entry *entries;
	VEC(struct tally) before; /* the whole's tally before each entry, and at the end */
	stack_id stack;
	VEC(function_id) left;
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
	if (lacks_rate(a) || lacks_rate(b))
		return a->unit == b->unit;
	return (a->unit == UNIT_EVENTS) == (b->unit == UNIT_EVENTS) &&
	       measure_common_name(profile_measure_name(a), profile_measure_name(b));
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
	paths->memory.kind = first->memory.kind;
	paths->event = profile_string(paths, profile_text(first, first->event));
	return NULL;
}

static int by_stack(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return COMPARE(a->total.key.stack, b->total.key.stack);
}

static int by_thread_and_time(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;
	int order = COMPARE(a->total.key.thread, b->total.key.thread) ?: COMPARE(a->time_ns, b->time_ns);

	return order || a->time_ns != UINT64_MAX ? order : by_stack(a, b);
}

static bool is_cheap_to_follow(const struct profile *profile, const struct entry *entries, size_t count)
{
	size_t steps_left = RESERVE_STEPS + count * STEPS_PER_ENTRY;

	for (size_t i = 1; i < count; i++) {
		stack_id a = entries[i - 1].total.key.stack, b = entries[i].total.key.stack;

		for (; a != b; steps_left--) {
			stack_id *deeper = a > b ? &a : &b;

			if (!steps_left)
				return false;
			*deeper = profile->stacks.items[*deeper].parent;
		}
	}
	return true;
}

static struct entry *sorted_entries(const struct profile *profile)
{
	size_t count = profile_weight_count(profile);
	struct entry *entries = xcalloc(count + 1, sizeof(*entries));

	for (size_t i = 0; i < count; i++) {
		entries[i].total = profile_weight_at(profile, i);
		entries[i].time_ns =
			i < profile->samples.len ? profile->samples.items[i].time_ns : UINT64_MAX;
		/* Memory is sampled at random, not periodically, so samples in a row are independent too. */
		if (profile->memory.sample_bytes) {
			entries[i].total.longest = profile_sample_step(profile, i);
			entries[i].time_ns = UINT64_MAX;
		}
	}
	qsort(entries, count, sizeof(*entries), by_thread_and_time);

	bool keeps_order = is_cheap_to_follow(profile, entries, count);

	if (!keeps_order)
		qsort(entries, count, sizeof(*entries), by_stack);
	for (size_t i = 0; i < count; i++) {
		struct profile_total *total = &entries[i].total;

		entries[i].follows = keeps_order && i > 0 && entries[i].time_ns != UINT64_MAX &&
				     total->count == 1 &&
				     entries[i - 1].total.key.thread == total->key.thread;
		total->longest = profile->unit == UNIT_SAMPLES ? 1 : total->longest;
	}
	return entries;
}

/*
 * Periodic sampling has an error only where a thread enters or leaves a function, so a run of a thousand
 * samples in it is as exact as a single sample.
 */
static void tally_add(struct tally *tally, const struct entry *entry, size_t number)
{
	const struct profile_total *total = &entry->total;
	double variance = total->weight * total->longest;

	if (total->key.state == STATE_RUNNING) {
		tally->running += total->weight;
		tally->count_variance += variance;
		tally->stay_length =
			entry->follows && tally->last_entry == number - 1 ? tally->stay_length + 1 : 1;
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

static struct measure measure_of(const struct tally *tally, const struct tally *whole, double scale,
				 size_t run)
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
	return (struct measure){ (tally->running + tally->waiting) * scale, variance * scale * scale, run };
}

static function_id leaf_id(const struct profile *paths, stack_id stack)
{
	return profile_leaf(paths, stack) - paths->functions.items;
}

static struct function_tally *tally_of(struct run_tallies *tallies, function_id id)
{
	if (!tallies->functions[id].is_listed)
		VEC_PUSH(&tallies->listed, id);
	tallies->functions[id].is_listed = true;
	return &tallies->functions[id];
}

/* Adds the entries from `first` to `end`. */
static void tally_stay(const struct run_tallies *tallies, struct tally *tally, size_t first, size_t end)
{
	size_t at = first;

	for (; at < MIN(end, first + STAY_HEAD_ENTRIES); at++)
		tally_add(tally, &tallies->entries[at], at + 1);

	const struct tally *from = &tallies->before.items[at], *to = &tallies->before.items[end];

	tally->running += to->running - from->running;
	tally->count_variance += to->count_variance - from->count_variance;
	tally->stay_variance += to->stay_variance - from->stay_variance;
	tally->waiting += to->waiting - from->waiting;
	tally->waits += to->waits - from->waits;
	tally->wait_squares += to->wait_squares - from->wait_squares;
}

/* Functions are entered first, so that one which is in both stacks is not left. */
static void move_to(struct run_tallies *tallies, stack_id stack, size_t entry)
{
	const struct profile *paths = tallies->paths;

	/* A parent's id is below its children's, so the higher id is never a caller that both share. */
	for (stack_id old = tallies->stack, new = stack; old != new;) {
		if (old > new) {
			VEC_PUSH(&tallies->left, leaf_id(paths, old));
			old = paths->stacks.items[old].parent;
			continue;
		}

		struct function_tally *function = tally_of(tallies, leaf_id(paths, new));

		if (!function->on_path++)
			function->entered = entry;
		new = paths->stacks.items[new].parent;
	}
	VEC_EACH(id, &tallies->left) {
		struct function_tally *function = &tallies->functions[*id];

		if (!--function->on_path)
			tally_stay(tallies, &function->total, function->entered, entry);
	}
	tallies->left.len = 0;
	tallies->stack = stack;
}

static void tally_run(struct run_tallies *tallies, const struct profile *profile, const stack_id *matched)
{
	const struct profile *paths = tallies->paths;
	AUTO_FREE struct wait_parts *waits = wait_parts_by_stack(profile);
	AUTO_FREE stack_id *holders = profile->memory.kind ? memory_usual_holders(profile) : NULL;
	size_t count = profile_weight_count(profile);

	tallies->entries = sorted_entries(profile);
	tallies->before.len = 0;
	VEC_RESIZE(&tallies->before, count + 1);
	for (size_t i = 0; i < count; i++) {
		stack_id stack = tallies->entries[i].total.key.stack;
		bool ends_in_label = stack && profile_leaf(paths, matched[stack])->kind == KIND_LABEL;
		stack_id own = matched[(holders         ? holders[stack]
					: ends_in_label ? waits[stack].site
							: 0)
					       ?: stack];

		move_to(tallies, matched[stack], i);
		tallies->before.items[i + 1] = tallies->before.items[i];
		tally_add(&tallies->before.items[i + 1], &tallies->entries[i], i + 1);
		if (own)
			tally_add(&tally_of(tallies, leaf_id(paths, own))->self, &tallies->entries[i], i + 1);
	}
	move_to(tallies, 0, count);
	free(TAKE(tallies->entries));
}

static double seconds_of(const struct profile *profile)
{
	return (double)profile_recorded_ns(profile) / NS_PER_SECOND;
}

double profile_diff_scale(const struct profile_diff *diff, const struct diff_input *input, size_t run)
{
	const struct profile *profile = input->runs[run];
	double scale = profile->unit == diff->paths->unit ? 1 : (double)profile->period_ns / NS_PER_US;
	double divisor = input->operations   ? input->operations[run]
			 : input->per_second ? seconds_of(profile)
					     : 1;

	return scale / divisor / (double)diff->runs[run >= input->before_runs];
}

/* `self` and `total` are by function. */
struct measures {
	measure_list *self;
	measure_list *total;
	measure_list whole;
};

static void measure_run(struct profile_diff *diff, struct measures *measures, struct run_tallies *tallies,
			const struct diff_input *input, size_t run)
{
	const struct tally *whole = &VEC_LAST(&tallies->before);
	bool is_after = run >= input->before_runs;
	double scale = profile_diff_scale(diff, input, run) * (double)diff->runs[is_after];

	VEC_PUSH(&measures->whole, measure_of(whole, whole, scale, run));
	VEC_EACH(id, &tallies->listed) {
		struct function_tally *function = &tallies->functions[*id];

		if (function->self.last_entry)
			VEC_PUSH(&measures->self[*id], measure_of(&function->self, whole, scale, run));
		VEC_PUSH(&measures->total[*id], measure_of(&function->total, whole, scale, run));
		*function = (struct function_tally){ 0 };
	}
	tallies->listed.len = 0;
	diff->seconds[is_after] += seconds_of(input->runs[run]) / (double)diff->runs[is_after];
}

static double sum_of(const measure_list *lists, size_t count)
{
	double sum = 0;

	for (size_t i = 0; i < count; i++)
		VEC_EACH(measure, &lists[i])
			sum += measure->value;
	return sum;
}

static void judge_functions(struct profile_diff *diff, const struct experiment *experiment,
			    const struct measures *measures)
{
	size_t functions = diff->paths->functions.len;
	double all_self = sum_of(measures->self, functions);
	double all_total = sum_of(measures->total, functions);

	diff->whole = experiment_judge(experiment, &measures->whole, NO_FUNCTION, ALPHA_WHOLE);
	VEC_RESIZE(&diff->functions, functions);
	for (function_id id = 0; id < functions; id++) {
		const measure_list *self = &measures->self[id], *total = &measures->total[id];
		struct function_change *change = &diff->functions.items[id];

		if (sum_of(self, 1) > 0)
			change->self = experiment_judge(experiment, self, id,
							ALPHA_SELF * sum_of(self, 1) / all_self);
		if (sum_of(total, 1) > 0)
			change->total = experiment_judge(experiment, total, id,
							 ALPHA_TOTAL * sum_of(total, 1) / all_total);
	}
}

static struct stack_cost *costs_by_stack(const struct profile_diff *diff, const struct diff_input *input,
					 stack_id *const *matched)
{
	struct stack_cost *costs = xcalloc(diff->paths->stacks.len, sizeof(*costs));

	for (size_t run = 0; run < input->run_count; run++) {
		double scale = profile_diff_scale(diff, input, run);

		for (size_t i = 0; i < profile_weight_count(input->runs[run]); i++) {
			struct profile_total total = profile_weight_at(input->runs[run], i);

			costs[matched[run][total.key.stack]].side[run >= input->before_runs] +=
				total.weight * scale;
		}
	}
	return costs;
}

/* Adds one run to `lists`, which are by move. */
static void measure_moves(const struct profile_diff *diff, const struct diff_input *input, size_t run,
			  const stack_id *matched, const uint32_t *move_of, measure_list *lists)
{
	AUTO_FREE struct entry *entries = sorted_entries(input->runs[run]);
	AUTO_FREE struct tally *tallies = xcalloc(diff->moves.len + 1, sizeof(*tallies));
	double scale = profile_diff_scale(diff, input, run) * (double)diff->runs[run >= input->before_runs];
	struct tally whole = { 0 };

	for (size_t i = 0; i < profile_weight_count(input->runs[run]); i++) {
		tally_add(&whole, &entries[i], i + 1);
		tally_add(&tallies[move_of[matched[entries[i].total.key.stack]]], &entries[i], i + 1);
	}
	for (size_t move = 0; move < diff->moves.len; move++)
		VEC_PUSH(&lists[move], measure_of(&tallies[move + 1], &whole, scale, run));
}

/* A move is judged like one function that has all its cost. */
static void judge_moves(struct profile_diff *diff, const struct experiment *experiment,
			const struct diff_input *input, stack_id *const *matched, double all_cost)
{
	AUTO_FREE struct stack_cost *costs = costs_by_stack(diff, input, matched);
	AUTO_FREE uint32_t *move_of = diff_find_moves(diff, costs);
	AUTO_FREE measure_list *lists = xcalloc(diff->moves.len + 1, sizeof(*lists));

	for (size_t run = 0; run < input->run_count && diff->moves.len; run++)
		measure_moves(diff, input, run, matched[run], move_of, lists);
	for (size_t i = 0; i < diff->moves.len; i++) {
		struct diff_move *move = &diff->moves.items[i];

		if (sum_of(&lists[i], 1) > 0)
			move->change = experiment_judge(experiment, &lists[i], move->to,
							ALPHA_SELF * sum_of(&lists[i], 1) / all_cost);
		VEC_FREE(&lists[i]);
	}
}

static void judge(struct profile_diff *diff, const struct measures *measures, const struct diff_input *input,
		  stack_id *const *matched)
{
	struct experiment *experiment =
		experiment_new(measures->self, diff->paths->functions.len, diff->runs[0], input->run_count);

	judge_functions(diff, experiment, measures);
	judge_moves(diff, experiment, input, matched, sum_of(&measures->whole, 1));
	diff->has_elapsed = diff_judge_elapsed(input, experiment, &diff->elapsed);
	experiment_free(experiment);
}

struct error *profile_diff_compute(struct profile_diff *diff, const struct diff_input *input)
{
	size_t runs = input->run_count;

	*diff = (struct profile_diff){ .paths = profile_new(),
				       .runs = { input->before_runs, runs - input->before_runs },
				       .per_second = input->per_second,
				       .per_operation = input->operations != NULL };
	TRY(choose_unit(diff->paths, input));

	AUTO_FREE stack_id **matched = xcalloc(runs, sizeof(stack_id *));

	diff_find_rebuilt(diff->paths, input->runs, runs, &diff->rebuilt);
	for (size_t run = 0; run < runs; run++)
		matched[run] = diff_match_stacks(diff->paths, input->runs[run], &diff->rebuilt);

	size_t functions = diff->paths->functions.len;
	AUTO_FREE measure_list *lists = xcalloc(2 * functions, sizeof(*lists));
	AUTO_FREE struct function_tally *function_tallies = xcalloc(functions, sizeof(*function_tallies));
	struct measures measures = { .self = lists, .total = lists + functions };
	struct run_tallies tallies = { diff->paths, .functions = function_tallies };

	for (size_t run = 0; run < runs; run++) {
		tally_run(&tallies, input->runs[run], matched[run]);
		measure_run(diff, &measures, &tallies, input, run);
	}
	VEC_FREE(&tallies.listed);
	VEC_FREE(&tallies.before);
	VEC_FREE(&tallies.left);
	judge(diff, &measures, input, matched);
	for (size_t run = 0; run < runs; run++)
		free(matched[run]);
	for (size_t i = 0; i < 2 * functions; i++)
		VEC_FREE(&lists[i]);
	VEC_FREE(&measures.whole);
	return NULL;
}

void profile_diff_free(struct profile_diff *diff)
{
	profile_free(TAKE(diff->paths));
	hashmap_free(&diff->rebuilt);
	VEC_FREE(&diff->functions);
	VEC_FREE(&diff->moves);
}
