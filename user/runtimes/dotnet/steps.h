/* A function of a code offset that changes in steps, such as the line. */
#pragma once

#include "base/search.h"

struct step {
	uint32_t offset; /* the value holds from here to the next step */
	uint32_t value;
};

typedef VEC(struct step) step_list;

/* The steps must ascend. 0 before the first. */
static inline uint32_t steps_value_at(const struct step *steps, size_t count, uint32_t offset)
{
	size_t after = BINARY_SEARCH(at, 0, count, steps[at].offset <= offset);

	return after ? steps[after - 1].value : 0;
}
