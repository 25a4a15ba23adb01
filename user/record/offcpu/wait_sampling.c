#include "record/offcpu/wait_sampling.h"

#include <math.h>

static uint32_t pool_of(struct thinning *thinning, struct sample_key key, bool is_long)
{
	struct wait_pool empty = { .kind = { key.thread, key.state, is_long, 0 } };

	return INTERN_BY_PREFIX(&thinning->pools, &empty, sizeof(struct wait_kind));
}

void thinning_hold(struct thinning *thinning, struct profile_sample sample, bool is_long, double others)
{
	uint32_t pool = pool_of(thinning, sample.key, is_long);

	thinning->pools.items[pool].estimated += sample.weight * others;
	VEC_PUSH(&thinning->held, (struct held_wait){ sample, pool, others });
}

void thinning_skip(struct thinning *thinning, struct profile_sample sum, bool is_long)
{
	uint32_t pool = pool_of(thinning, sum.key, is_long);
	struct profile_sample *skipped = &thinning->pools.items[pool].skipped;

	if (skipped->weight > 0) {
		skipped->weight += sum.weight;
		skipped->count += sum.count;
	} else {
		*skipped = sum;
	}
}

void thinning_settle(struct thinning *thinning, void (*take)(void *context, struct profile_sample sample),
		     void *context)
{
	VEC_EACH(held, &thinning->held) {
		const struct wait_pool *pool = &thinning->pools.items[held->pool];
		struct profile_sample sample = held->sample;
		double others =
			pool->estimated > 0 ? held->others * pool->skipped.weight / pool->estimated : 0;

		sample.weight *= 1 + others;
		/* Rounded up, so that no wait seems longer than one that was seen. */
		sample.count = (uint32_t)MIN(1 + ceil(others), UINT32_MAX);
		take(context, sample);
	}
	VEC_EACH(pool, &thinning->pools)
		if (pool->estimated <= 0 && pool->skipped.weight > 0)
			take(context, pool->skipped);
	thinning_free(thinning);
}

void thinning_free(struct thinning *thinning)
{
	INTERNED_FREE(&thinning->pools);
	VEC_FREE(&thinning->held);
}
