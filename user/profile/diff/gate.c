#include "profile/diff/gate.h"

#include <math.h>

struct judgement {
	struct diff_gate gate;
	double limit;
	double narrowing; /* how many times narrower the intervals must become */
};

static void consider(struct judgement *judgement, const struct change *change, double base)
{
	double size = change_size(change), limit = judgement->limit * base;

	if (change->has_moved)
		return;
	if (change->low > 0)
		judgement->gate.increase = fmax(judgement->gate.increase, base > 0 ? size / base : INFINITY);
	if (limit <= 0 || change->high <= limit)
		return;

	/* A change above the limit is settled when its interval leaves zero, and any other when it leaves the
	 * limit. */
	double narrowing =
		size >= limit ? (size - change->low) / size : (change->high - size) / (limit - size);

	judgement->narrowing = fmax(judgement->narrowing, narrowing);
	judgement->gate.reach = fmax(judgement->gate.reach, change->high / base);
}

/* An interval narrows with the square root of the number of runs. */
static size_t count_more_runs(const struct profile_diff *diff, double narrowing)
{
	double runs = 2 / (1 / (double)diff->runs[0] + 1 / (double)diff->runs[1]);
	double more = ceil(runs * narrowing * narrowing) - (double)MIN(diff->runs[0], diff->runs[1]);

	return (size_t)fmin(fmax(more, 1), MAX_MORE_RUNS);
}

struct diff_gate diff_gate_judge(const struct profile_diff *diff, double limit)
{
	struct judgement judgement = { .limit = limit };
	struct diff_gate *gate = &judgement.gate;

	if (diff->whole.after == 0 || (diff->whole.before == 0 && diff->whole.low <= 0))
		return (struct diff_gate){ .result = GATE_EMPTY };
	consider(&judgement, &diff->whole, diff->whole.before);
	VEC_EACH(function, &diff->functions) {
		consider(&judgement, &function->self, diff->whole.before);
		consider(&judgement, &function->total, diff->whole.before);
	}
	VEC_EACH(move, &diff->moves)
		consider(&judgement, &move->change, diff->whole.before);

	double in_cost = gate->increase, reach_in_cost = gate->reach;

	if (diff->has_elapsed)
		consider(&judgement, &diff->elapsed, diff->elapsed.before);
	/* A cost that fails the gate says more than the elapsed time that follows from it. */
	if (in_cost > limit)
		gate->increase = in_cost;
	gate->increase_is_elapsed = gate->increase > in_cost;
	gate->reach_is_elapsed = gate->reach > reach_in_cost;
	gate->result = gate->increase > limit ? GATE_FAIL : gate->reach > 0 ? GATE_INCONCLUSIVE : GATE_PASS;
	if (gate->result == GATE_INCONCLUSIVE)
		gate->more_runs = count_more_runs(diff, judgement.narrowing);
	return *gate;
}
