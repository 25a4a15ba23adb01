/*
 * A cost differs between two runs for three reasons besides a real change: sampling noise, the speed of the
 * whole machine (clock rate, other load), and noise in the function itself (caches, alignment). Two
 * confidence intervals allow for these. The plain interval treats the machine's speed as noise. The
 * speed-corrected interval estimates that speed from the other hot functions, called references, and so
 * detects much smaller changes. The result is the intersection of the two.
 */
#include "profile/diff/stats.h"

#include <math.h>

/*
 * Standard deviations from run to run, as shares of a cost. Measured spreads replace them as runs are added.
 */
#define MACHINE_SPREAD 0.05
#define FUNCTION_SPREAD 0.01
#define ASSUMED_DEGREES 3.0 /* how many degrees of freedom these assumptions count for */

#define MAX_REFERENCES 128
#define MIN_REFERENCES_FOR_SCATTER 5
#define MAX_REFERENCE_NOISE 0.25

struct ranked {
	double value;
	double weight;
	uint32_t function;
};

typedef VEC(struct ranked) ranking;

/* The machine's speed in each run, and its sums over each side. */
struct speeds {
	double *of_run;
	double mean[2];
	double squares[2];
};

struct experiment {
	const measure_list *self;
	size_t before_runs;
	size_t runs;
	ranking references; /* value: the mean cost, negated; weight: the precision of one run's speed */
	ranking *speeds;    /* for each run, each reference's cost over its mean */
	ranking ratios;     /* the references' costs after, over before */
	ranking scatter;    /* the references' changes beyond the common one, over their variances */
	struct speeds common_speeds; /* for every function that is no reference */
};

struct moments {
	double mean;
	double squares; /* about the mean */
	double sampling_variance;
	double runs;
};

static int by_value(const void *a, const void *b)
{
	return COMPARE(((const struct ranked *)a)->value, ((const struct ranked *)b)->value);
}

static double square(double x)
{
	return x * x;
}

static double weight_without(const ranking *sorted, uint32_t function)
{
	double sum = 0;

	VEC_EACH(entry, sorted)
		sum += entry->function == function ? 0 : entry->weight;
	return sum;
}

/* A weighted quantile of the other functions. 1 if there is none. */
static double quantile_without(const ranking *sorted, uint32_t function, double share)
{
	double left = weight_without(sorted, function) * share, value = 1;

	VEC_EACH(entry, sorted) {
		if (entry->function == function)
			continue;
		value = entry->value;
		if ((left -= entry->weight) <= 0)
			break;
	}
	return value;
}

/* With `speeds`, each run is first brought to the mean speed of its side. */
static struct moments moments_of(const struct measure *first, const struct measure *end, size_t runs,
				 const struct speeds *speeds, size_t side)
{
	struct moments moments = { .runs = (double)runs };
	double mean_speed = speeds ? speeds->mean[side] : 1;
	double absent_squares = speeds ? speeds->squares[side] : moments.runs;

	for (const struct measure *measure = first; measure < end; measure++) {
		moments.mean += measure->value / moments.runs;
		moments.sampling_variance += measure->variance / moments.runs;
	}
	for (const struct measure *measure = first; measure < end; measure++) {
		double speed = speeds ? speeds->of_run[measure->run] : 1;

		moments.squares += square(measure->value - moments.mean * (speed / mean_speed));
		absent_squares -= square(speed);
	}
	if ((size_t)(end - first) < runs)
		moments.squares += square(moments.mean / mean_speed) * fmax(absent_squares, 0);
	return moments;
}

static double assumed_variance(const struct moments *side, double spread)
{
	return side->sampling_variance + square(spread * side->mean);
}

/*
 * The variance of the difference of the means. A few runs can agree by chance, so it is never below the
 * sampling noise.
 */
static double difference_variance(const struct moments sides[2], double spread, double inflation)
{
	double variance = 0;

	for (const struct moments *side = sides; side < sides + 2; side++) {
		double assumed = inflation * assumed_variance(side, spread);
		double degrees = ASSUMED_DEGREES / 2;
		double blended = (side->squares + degrees * assumed) / (side->runs - 1 + degrees);

		variance += MAX(blended, side->sampling_variance) / side->runs;
	}
	return variance;
}

/* The two-sided critical value: the normal one by Newton's method, widened as for Student's t where the
 * variance was partly measured. */
static double critical_value(double alpha, size_t runs)
{
	double z = sqrt(-2 * log(alpha));

	for (int step = 0; step < 4; step++) {
		double tail = erfc(z / M_SQRT2);

		z += log(tail / alpha) * tail / (sqrt(2 / M_PI) * exp(-z * z / 2));
	}
	double measured = (double)runs - 2;
	double inverse_degrees = measured / square(measured + ASSUMED_DEGREES);

	return z + (z * z * z + z) / 4 * inverse_degrees;
}

/* `measures` must not be empty. */
static void split_sides(const struct experiment *experiment, const measure_list *measures,
			const struct speeds *speeds, struct moments sides[2])
{
	const struct measure *after = measures->items, *end = measures->items + measures->len;

	while (after < end && after->run < experiment->before_runs)
		after++;
	sides[0] = moments_of(measures->items, after, experiment->before_runs, speeds, 0);
	sides[1] = moments_of(after, end, experiment->runs - experiment->before_runs, speeds, 1);
}

/* Each run's speed, estimated from the other functions. The caller frees `of_run`. */
static struct speeds read_speeds(const struct experiment *experiment, uint32_t function)
{
	struct speeds speeds = { .of_run = xcalloc(experiment->runs, sizeof(double)) };

	for (size_t run = 0; run < experiment->runs; run++) {
		bool side = run >= experiment->before_runs;
		double speed = quantile_without(&experiment->speeds[run], function, 0.5);

		speeds.of_run[run] = speed;
		speeds.mean[side] += speed / (double)(side ? experiment->runs - experiment->before_runs
							   : experiment->before_runs);
		speeds.squares[side] += square(speed);
	}
	return speeds;
}

static void split_sides_by_speed(const struct experiment *experiment, const measure_list *measures,
				 uint32_t function, struct moments sides[2])
{
	bool is_reference = false;

	VEC_EACH(reference, &experiment->references)
		is_reference |= reference->function == function;

	struct speeds own = is_reference ? read_speeds(experiment, function) : (struct speeds){ 0 };

	split_sides(experiment, measures, is_reference ? &own : &experiment->common_speeds, sides);
	free(own.of_run);
}

/* The range of the other functions' median change, allowing for a real change in any one of them. */
static void read_drift(const struct experiment *experiment, uint32_t function, double drift[2])
{
	double heaviest = 0;

	VEC_EACH(ratio, &experiment->ratios)
		heaviest = ratio->function == function ? heaviest : fmax(heaviest, ratio->weight);

	double doubt = heaviest / weight_without(&experiment->ratios, function) / 2;

	drift[0] = quantile_without(&experiment->ratios, function, 0.5 - doubt);
	drift[1] = quantile_without(&experiment->ratios, function, 0.5 + doubt);
}

static void choose_references(struct experiment *experiment, size_t functions)
{
	for (uint32_t function = 0; function < functions; function++) {
		const measure_list *measures = &experiment->self[function];
		bool always_ran = true;

		if (measures->len < experiment->runs)
			continue;

		struct moments all = moments_of(measures->items, measures->items + measures->len,
						experiment->runs, NULL, 0);

		VEC_EACH(measure, measures)
			always_ran &= measure->value > 0;
		if (!always_ran || all.sampling_variance > square(MAX_REFERENCE_NOISE * all.mean))
			continue;
		double precision = square(all.mean) / assumed_variance(&all, FUNCTION_SPREAD);

		VEC_PUSH(&experiment->references, (struct ranked){ -all.mean, precision, function });
	}
	VEC_SORT(&experiment->references, by_value);
	experiment->references.len = MIN(experiment->references.len, MAX_REFERENCES);
}

/*
 * In real programs, unchanged functions often vary more than assumed. Their median variation shows by how
 * much.
 */
static void measure_scatter(struct experiment *experiment)
{
	if (experiment->references.len < MIN_REFERENCES_FOR_SCATTER)
		return;

	/* The median of that many squared normals, plus its standard error. */
	double by_chance = 0.455 + 1.06 / sqrt((double)experiment->references.len);

	VEC_EACH(reference, &experiment->references) {
		double drift = quantile_without(&experiment->ratios, reference->function, 0.5);
		struct moments sides[2];

		split_sides_by_speed(experiment, &experiment->self[reference->function], reference->function,
				     sides);
		double excess = square(sides[1].mean - drift * sides[0].mean) /
				difference_variance(sides, FUNCTION_SPREAD, 1);

		VEC_PUSH(&experiment->scatter, (struct ranked){ excess / by_chance, 1, reference->function });
	}
	VEC_SORT(&experiment->scatter, by_value);
}

struct experiment *experiment_new(const measure_list *self, size_t functions, size_t before_runs, size_t runs)
{
	struct experiment *experiment = NEW(struct experiment);

	*experiment =
		(struct experiment){ self, before_runs, runs, .speeds = xcalloc(runs, sizeof(ranking)) };
	choose_references(experiment, functions);
	for (size_t run = 0; run < runs; run++) {
		VEC_EACH(reference, &experiment->references) {
			struct ranked speed = *reference;

			speed.value = self[reference->function].items[run].value / -reference->value;
			VEC_PUSH(&experiment->speeds[run], speed);
		}
		VEC_SORT(&experiment->speeds[run], by_value);
	}
	VEC_EACH(reference, &experiment->references) {
		struct moments sides[2];

		split_sides(experiment, &self[reference->function], NULL, sides);
		VEC_PUSH(&experiment->ratios, (struct ranked){ sides[1].mean / sides[0].mean,
							       reference->weight, reference->function });
	}
	VEC_SORT(&experiment->ratios, by_value);
	experiment->common_speeds = read_speeds(experiment, NO_FUNCTION);
	measure_scatter(experiment);
	return experiment;
}

void experiment_free(struct experiment *experiment)
{
	for (size_t run = 0; run < experiment->runs; run++)
		VEC_FREE(&experiment->speeds[run]);
	free(experiment->speeds);
	free(experiment->common_speeds.of_run);
	VEC_FREE(&experiment->references);
	VEC_FREE(&experiment->ratios);
	VEC_FREE(&experiment->scatter);
	free(experiment);
}

/*
 * The speed-corrected interval allows for both explanations of a change in the other functions: that the
 * machine's speed changed, and that they all really changed.
 */
static void narrow_by_speed(const struct experiment *experiment, const measure_list *measures,
			    uint32_t function, double critical, struct change *change)
{
	double precision = weight_without(&experiment->references, function);
	struct moments sides[2];
	double drift[2];

	if (precision == 0)
		return;
	read_drift(experiment, function, drift);
	split_sides_by_speed(experiment, measures, function, sides);

	double scatter = quantile_without(&experiment->scatter, function, 0.5);
	double variance = difference_variance(sides, FUNCTION_SPREAD, MAX(scatter, 1));
	double drift_variance = square(change->before) / precision * (1 / sides[0].runs + 1 / sides[1].runs);
	double margin = critical * sqrt(variance);
	double corrected_margin = critical * sqrt(variance + drift_variance);
	double corrected_low = change->after - drift[1] * change->before - corrected_margin;
	double corrected_high = change->after - drift[0] * change->before + corrected_margin;

	change->low = fmax(change->low, fmin(change_size(change) - margin, corrected_low));
	change->high = fmin(change->high, fmax(change_size(change) + margin, corrected_high));
}

struct change experiment_judge(const struct experiment *experiment, const measure_list *measures,
			       uint32_t function, double alpha)
{
	double critical = critical_value(alpha, experiment->runs);
	struct moments sides[2];

	split_sides(experiment, measures, NULL, sides);
	struct change change = { .before = sides[0].mean, .after = sides[1].mean };
	double margin = critical * sqrt(difference_variance(sides, MACHINE_SPREAD, 1));

	change.low = change_size(&change) - margin;
	change.high = change_size(&change) + margin;
	if (function != NO_FUNCTION)
		narrow_by_speed(experiment, measures, function, critical, &change);
	return change;
}
