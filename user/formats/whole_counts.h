/*
 * For formats that count in whole numbers. Rounding never leaves a stack out: a weight below 1 becomes 1. If
 * that would distort the profile, the writer must keep the fractions in another way.
 */
#pragma once

#include <math.h>
#include <stdbool.h>

#define MAX_ROUNDING_SHARE 0.001

/* Zero it, then add each weight that will be written. */
struct rounding_cost {
	double total;
	double raised;
};

static inline void rounding_cost_add(struct rounding_cost *cost, double weight)
{
	cost->total += weight;
	if (weight > 0 && weight < 1)
		cost->raised += 1 - weight;
}

static inline bool rounding_cost_is_small(const struct rounding_cost *cost)
{
	return cost->raised <= MAX_ROUNDING_SHARE * cost->total;
}

/* Rounds the next number of a column. `*carried`, at first 0, is the error so far, so that the sum does not
 * drift. */
static inline double round_to_count(double number, double *carried)
{
	double sum = number + *carried, whole = round(sum);

	if (number == round(number))
		return number;
	if (whole * number <= 0)
		whole = copysign(1, number);
	*carried = fmax(fmin(sum - whole, 1), -1);
	return whole;
}
