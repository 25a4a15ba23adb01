/* Tells a change in a function's cost from the noise of sampling and of the machine. */
#pragma once

#include "base/vec.h"

/* What one run measured for one function. */
struct measure {
	double value;
	double variance; /* from sampling alone */
	size_t run;
};

/* In the order of their runs. A run that is left out measured 0. */
typedef VEC(struct measure) measure_list;

/* Means over each side's runs. */
struct change {
	double before;
	double after;
	double low; /* the interval of after - before */
	double high;
	bool has_moved; /* the cost came from, or went to, another function */
};

static inline double change_size(const struct change *change)
{
	return change->after - change->before;
}

static inline bool change_is_real(const struct change *change)
{
	return change->low > 0 || change->high < 0;
}

#define NO_FUNCTION UINT32_MAX

/* The runs of both sides. The hottest functions serve as references for the machine's speed in each run. */
struct experiment;

/* `self[function]` is a function's self cost; the first `before_runs` runs are BEFORE. The
 * experiment borrows it. */
struct experiment *experiment_new(const measure_list *self, size_t functions, size_t before_runs,
				  size_t runs);
void experiment_free(struct experiment *experiment);

/* Judges `measures`, which belong to `function` (or NO_FUNCTION, for a sum over all). An
 * unchanged cost is called changed with a probability of about `alpha`. */
struct change experiment_judge(const struct experiment *experiment, const measure_list *measures,
			       uint32_t function, double alpha);
