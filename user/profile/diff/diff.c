/* Matches the runs of both sides, and tests the changes in cost for significance. */
#include "profile/diff/diff.h"

#include "base/clock.h"
#include "profile/diff/costs.h"
#include "profile/diff/elapsed.h"
#include "profile/diff/match.h"
#include "profile/diff/moves.h"
#include "profile/measure.h"

/* The chance of any false alarm in one diff, for each of: the whole, self costs, costs with callees. Within
 * the last two, a function gets a part of it by its share of the cost, so that ten thousand cold functions
 * neither raise alarms nor hide a hot one's change. */
#define ALPHA_WHOLE 0.004
#define ALPHA_SELF 0.015
#define ALPHA_TOTAL 0.004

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

double profile_diff_scale(const struct profile_diff *diff, const struct diff_input *input, size_t run)
{
	const struct profile *profile = input->runs[run];
	double scale = profile->unit == diff->paths->unit ? 1 : (double)profile->period_ns / NS_PER_US;
	double divisor = input->operations   ? input->operations[run]
			 : input->per_second ? profile_recorded_seconds(profile)
					     : 1;

	return scale / divisor / (double)diff->runs[run >= input->before_runs];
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
					 const struct matched_run *runs)
{
	struct stack_cost *costs = xcalloc(diff->paths->stacks.len, sizeof(*costs));

	for (size_t run = 0; run < input->run_count; run++) {
		double scale = profile_diff_scale(diff, input, run);

		for (size_t i = 0; i < profile_weight_count(input->runs[run]); i++) {
			struct profile_total total = profile_weight_at(input->runs[run], i);

			costs[runs[run].matched[total.key.stack]].side[run >= input->before_runs] +=
				total.weight * scale;
		}
	}
	return costs;
}

/* A move is judged like one function that has all its cost. */
static void judge_moves(struct profile_diff *diff, const struct experiment *experiment,
			const struct diff_input *input, const struct matched_run *runs, double all_cost)
{
	AUTO_FREE struct stack_cost *costs = costs_by_stack(diff, input, runs);
	AUTO_FREE uint32_t *move_of = diff_find_moves(diff, costs);
	AUTO_FREE measure_list *lists = xcalloc(diff->moves.len + 1, sizeof(*lists));

	for (size_t run = 0; run < input->run_count && diff->moves.len; run++)
		measures_add_moves(lists, diff->moves.len, move_of, &runs[run]);
	for (size_t i = 0; i < diff->moves.len; i++) {
		struct diff_move *move = &diff->moves.items[i];

		if (sum_of(&lists[i], 1) > 0)
			move->change = experiment_judge(experiment, &lists[i], move->to,
							ALPHA_SELF * sum_of(&lists[i], 1) / all_cost);
		VEC_FREE(&lists[i]);
	}
}

static void judge(struct profile_diff *diff, const struct measures *measures, const struct diff_input *input,
		  const struct matched_run *runs)
{
	struct experiment *experiment =
		experiment_new(measures->self, diff->paths->functions.len, diff->runs[0], input->run_count);

	judge_functions(diff, experiment, measures);
	judge_moves(diff, experiment, input, runs, sum_of(&measures->whole, 1));
	diff->has_elapsed = diff_judge_elapsed(input, experiment, &diff->elapsed);
	experiment_free(experiment);
}

static struct matched_run match_run(struct profile_diff *diff, const struct diff_input *input, size_t run)
{
	const struct profile *profile = input->runs[run];
	bool is_after = run >= input->before_runs;
	double side_runs = (double)diff->runs[is_after];

	diff->seconds[is_after] += profile_recorded_seconds(profile) / side_runs;
	return (struct matched_run){ profile, diff_match_stacks(diff->paths, profile, &diff->rebuilt),
				     profile_diff_scale(diff, input, run) * side_runs, run };
}

struct error *profile_diff_compute(struct profile_diff *diff, const struct diff_input *input)
{
	size_t count = input->run_count;

	*diff = (struct profile_diff){ .paths = profile_new(),
				       .runs = { input->before_runs, count - input->before_runs },
				       .per_second = input->per_second,
				       .per_operation = input->operations != NULL };
	TRY(choose_unit(diff->paths, input));

	AUTO_FREE struct matched_run *runs = xcalloc(count, sizeof(*runs));

	diff_find_rebuilt(diff->paths, input->runs, count, &diff->rebuilt);
	for (size_t run = 0; run < count; run++)
		runs[run] = match_run(diff, input, run);

	CLEANUP(measures_free) struct measures measures = measures_of_functions(diff->paths, runs, count);

	judge(diff, &measures, input, runs);
	for (size_t run = 0; run < count; run++)
		free(runs[run].matched);
	return NULL;
}

void profile_diff_free(struct profile_diff *diff)
{
	profile_free(TAKE(diff->paths));
	hashmap_free(&diff->rebuilt);
	VEC_FREE(&diff->functions);
	VEC_FREE(&diff->moves);
}
