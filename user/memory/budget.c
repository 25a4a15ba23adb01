#include "memory/budget.h"

#include <stdatomic.h>

/* Libraries allocate without asking, so claims alone would drift from the truth. */
#define MEASURE_EVERY_BYTES (1u << 20)

/* A profile without names is of no use, so a small file gets its symbols and its table whatever the limit. */
#define SMALL_FILE_BYTES (1u << 20)

static const unsigned int percent_of_limit[MEMORY_USE_COUNT] = {
	[MEMORY_OLD_SYMBOLS] = 55, [MEMORY_INLINES] = 70, [MEMORY_TIMELINE] = 75,
	[MEMORY_TABLES] = 78,      [MEMORY_SYMBOLS] = 82, [MEMORY_STACKS] = 88,
};

void memory_budget_measure(struct memory_budget *budget)
{
	if (!budget || !budget->limit)
		return;
	budget->claimed = 0;
	budget->measured = budget->measure(budget->context);
}

int64_t memory_budget_room(const struct memory_budget *budget, enum memory_use use)
{
	uint64_t limit = budget ? budget->limit : 0;

	if (!limit)
		return INT64_MAX;
	return (int64_t)(limit / 100 * percent_of_limit[use]) -
	       (int64_t)(budget->measured + budget->claimed + budget->reserved + budget->reserved_for_names);
}

bool memory_budget_claim(struct memory_budget *budget, enum memory_use use, uint64_t bytes)
{
	if (!budget || !budget->limit)
		return true;
	if (budget->claimed >= MEASURE_EVERY_BYTES || memory_budget_room(budget, use) < (int64_t)bytes)
		memory_budget_measure(budget);
	if (memory_budget_room(budget, use) < (int64_t)bytes) {
		memory_budget_shed(budget, use);
		return false;
	}
	budget->claimed += bytes;
	return true;
}

bool memory_budget_claim_for_file(struct memory_budget *budget, enum memory_use use, uint64_t bytes)
{
	return bytes <= SMALL_FILE_BYTES || memory_budget_claim(budget, use, bytes);
}

void memory_budget_shed(struct memory_budget *budget, enum memory_use use)
{
	if (!budget)
		return;
	budget->refusals[use]++;
	atomic_fetch_or(&budget->shed, 1u << use);
}

uint64_t memory_budget_refusals(const struct memory_budget *budget, enum memory_use use)
{
	return budget ? budget->refusals[use] : 0;
}
