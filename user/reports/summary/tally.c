#include "reports/summary/tally.h"

double tally_add(struct tally *tally, uint64_t key, double weight)
{
	uint32_t id = INTERN_BY_PREFIX(tally, &(struct tally_entry){ .key = key }, sizeof(key));

	tally->total += weight;
	return tally->items[id].weight += weight;
}

static int by_weight(const void *left, const void *right)
{
	const struct tally_entry *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->key, b->key);
}

void tally_sort(struct tally *tally)
{
	id_index_free(&tally->index);
	VEC_SORT(tally, by_weight);
}

void tally_free(struct tally *tally)
{
	INTERNED_FREE(tally);
	tally->total = 0;
}
