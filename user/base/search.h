/* Binary search. */
#pragma once

#include "base/vec.h"

/*
 * The first `index` from `from` up to `to` for which `is_before` is false, or `to` if there is none.
 * `is_before` is an expression in `index`, and must be true up to some point and false from there on.
 */
#define BINARY_SEARCH(index, from, to, is_before)                 \
	({                                                        \
		size_t low_ = (from), high_ = (to);               \
		while (low_ < high_) {                            \
			size_t index = low_ + (high_ - low_) / 2; \
			if (is_before)                            \
				low_ = index + 1;                 \
			else                                      \
				high_ = index;                    \
		}                                                 \
		low_;                                             \
	})

/* The rest is for vectors whose items begin with a 64-bit address. */
static inline uint64_t item_address(const void *item)
{
	return *(const uint64_t *)item;
}

/* For VEC_SORT. */
static inline int compare_addresses(const void *left, const void *right)
{
	return COMPARE(item_address(left), item_address(right));
}

/* How many items start at or below `address`. */
#define COUNT_UP_TO(vec, address) \
	BINARY_SEARCH(at_, 0, (vec)->len, item_address(&(vec)->items[at_]) <= (address))
