#include "record/offcpu/wait_sampling.h"

#include <math.h>

static uint32_t pool_of(struct wait_sampling *wait_sampling, struct sample_key key, bool is_long)
{
	struct wait_pool empty = { .kind = { key.thread, key.state, is_long, 0 } };

	return INTERN_BY_PREFIX(&wait_sampling->pools, &empty, sizeof(struct wait_kind));
}

void wait_sampling_hold(struct wait_sampling *wait_sampling, struct profile_sample sample, label_id labels,
			bool is_long, double others)
{
	uint32_t pool = pool_of(wait_sampling, sample.key, is_long);

	wait_sampling->pools.items[pool].estimated += sample.weight * others;
	VEC_PUSH(&wait_sampling->held, (struct held_wait){ sample, labels, pool, others });
}

void wait_sampling_skip(struct wait_sampling *wait_sampling, struct profile_sample sum, bool is_long)
{
	uint32_t pool = pool_of(wait_sampling, sum.key, is_long);
	struct profile_sample *skipped = &wait_sampling->pools.items[pool].skipped;

	if (skipped->weight > 0) {
		skipped->weight += sum.weight;
		skipped->count += sum.count;
	} else {
		*skipped = sum;
	}
}

void wait_sampling_settle(struct wait_sampling *wait_sampling,
			  void (*take)(void *context, struct profile_sample sample, label_id labels),
			  void *context)
{
	VEC_EACH(held, &wait_sampling->held) {
		const struct wait_pool *pool = &wait_sampling->pools.items[held->pool];
		struct profile_sample sample = held->sample;
		double others =
			pool->estimated > 0 ? held->others * pool->skipped.weight / pool->estimated : 0;

		sample.weight *= 1 + others;
		/* Rounded up, so that no wait seems longer than one that was seen. */
		sample.count = (uint32_t)MIN(1 + ceil(others), UINT32_MAX);
		take(context, sample, held->labels);
	}
	VEC_EACH(pool, &wait_sampling->pools)
		if (pool->estimated <= 0 && pool->skipped.weight > 0)
			take(context, pool->skipped, 0);
	wait_sampling_free(wait_sampling);
}

void wait_sampling_free(struct wait_sampling *wait_sampling)
{
	INTERNED_FREE(&wait_sampling->pools);
	VEC_FREE(&wait_sampling->held);
}
