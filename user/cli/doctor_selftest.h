/* The doctor's self-test: records a child whose stacks are known beforehand, even in a stripped binary. */
#pragma once

#include "record/backend.h"

#define SELF_TEST_DEEP_PERCENT 75

struct self_test {
	struct backend_choice backend;
	double expected_samples; /* the child's CPU time x the rate */
	double samples;
	double deep_samples;    /* whole stacks of exactly the one depth, */
	double shallow_samples; /* and of the other */
	double wrong_samples;   /* cut short, or of any other depth */
};

/* Takes about a second. Call it before any thread is started. */
struct error *self_test_run(struct self_test *result);
