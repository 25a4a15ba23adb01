/* A typed growing array. Zero is empty. The macros take the vector's address, and evaluate it repeatedly. */
#pragma once

#include <string.h>

#include "base/alloc.h"

#define VEC(type)                \
	struct {                 \
		type *items;     \
		size_t len;      \
		size_t capacity; \
	}

#define VEC_ITEM_SIZE(vec) sizeof(__typeof__(*(vec)->items))

static inline NEVER_NULL void *vec_grown(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	if (items && wanted <= *capacity)
		return items;
	*capacity = MAX(wanted, *capacity + *capacity / 2 + 4);
	return xreallocarray(items, *capacity, item_size);
}

#define VEC_RESERVE(vec, wanted) \
	((void)((vec)->items = vec_grown((vec)->items, &(vec)->capacity, (wanted), VEC_ITEM_SIZE(vec))))

#define VEC_PUSH(vec, ...)                                         \
	do {                                                       \
		__typeof__(*(vec)->items) pushed_ = (__VA_ARGS__); \
		VEC_RESERVE(vec, (vec)->len + 1);                  \
		(vec)->items[(vec)->len++] = pushed_;              \
	} while (0)

#define VEC_APPEND(vec, from, count)                                                       \
	do {                                                                               \
		size_t appended_ = (count);                                                \
		VEC_RESERVE(vec, (vec)->len + appended_);                                  \
		memcpy((vec)->items + (vec)->len, (from), appended_ * VEC_ITEM_SIZE(vec)); \
		(vec)->len += appended_;                                                   \
	} while (0)

/* Sets the length. New items are zero. */
#define VEC_RESIZE(vec, new_len)                                                                            \
	do {                                                                                                \
		size_t resized_ = (new_len);                                                                \
		VEC_RESERVE(vec, resized_);                                                                 \
		if (resized_ > (vec)->len)                                                                  \
			memset((vec)->items + (vec)->len, 0, (resized_ - (vec)->len) * VEC_ITEM_SIZE(vec)); \
		(vec)->len = resized_;                                                                      \
	} while (0)

#define VEC_LAST(vec) ((vec)->items[(vec)->len - 1])

/* `item` points at each item in turn. The body must not grow the vector. */
#define VEC_EACH(item, vec) \
	for (__auto_type item = (vec)->items; (vec)->len && item < (vec)->items + (vec)->len; item++)

#define VEC_SORT(vec, compare)                                                        \
	do {                                                                          \
		if ((vec)->len > 1)                                                   \
			qsort((vec)->items, (vec)->len, VEC_ITEM_SIZE(vec), compare); \
	} while (0)

#define VEC_FREE(vec)                             \
	do {                                      \
		free((vec)->items);               \
		(vec)->items = NULL;              \
		(vec)->len = (vec)->capacity = 0; \
	} while (0)
