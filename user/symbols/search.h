/* Binary search in the sorted tables of this folder, whose items all begin with a 64-bit address. */
#pragma once

#include "base/vec.h"

static inline uint64_t item_address(const void *item)
{
	return *(const uint64_t *)item;
}

/* For VEC_SORT. */
static inline int compare_addresses(const void *left, const void *right)
{
	return COMPARE(item_address(left), item_address(right));
}

static inline size_t count_up_to(const void *items, size_t len, size_t item_size, uint64_t address)
{
	size_t low = 0;

	while (low < len) {
		size_t middle = low + (len - low) / 2;

		if (item_address((const char *)items + middle * item_size) <= address)
			low = middle + 1;
		else
			len = middle;
	}
	return low;
}

/* How many items start at or below `address`. */
#define COUNT_UP_TO(vec, address) count_up_to((vec)->items, (vec)->len, VEC_ITEM_SIZE(vec), address)
