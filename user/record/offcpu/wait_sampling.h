/*
 * Accounts for the waits that wait sampling skipped. Their total time is known exactly, by thread, state and
 * length (short or long), but their stacks are not. Each total is divided among the captured waits of the
 * same kind, in proportion to the time that each represents. So totals are measured, and only the split
 * between stacks is estimated.
 */
#pragma once

#include "profile/profile.h"

struct wait_kind {
	thread_id thread;
	uint8_t state;   /* enum thread_state */
	uint8_t is_long; /* at least SHORT_WAIT_NS */
	uint16_t unused;
};

struct wait_pool {
	struct wait_kind kind;
	struct profile_sample skipped; /* their sum, with the key to use if no wait was captured */
	double estimated;              /* the same sum, estimated from the captured waits */
};

struct held_wait {
	struct profile_sample sample;
	label_id labels;
	uint32_t pool;
	double others;
};

/* Zero is empty. */
struct wait_sampling {
	INTERNED(struct wait_pool) pools;
	VEC(struct held_wait) held;
};

/*
 * A captured wait. Its weight is its own length. For each such, `others` are expected to have been skipped.
 */
void wait_sampling_hold(struct wait_sampling *wait_sampling, struct profile_sample sample, label_id labels,
			bool is_long, double others);

/* The summed weight of some waits that were not captured. */
void wait_sampling_skip(struct wait_sampling *wait_sampling, struct profile_sample sum, bool is_long);

/* Hands `take` samples whose weights add up to all that was held and skipped, and empties `wait_sampling`. */
void wait_sampling_settle(struct wait_sampling *wait_sampling,
			  void (*take)(void *context, struct profile_sample sample, label_id labels),
			  void *context);

void wait_sampling_free(struct wait_sampling *wait_sampling);
