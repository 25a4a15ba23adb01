/* The numbers in /proc/PID/stat. */
#pragma once

#include <string.h>

#include "base/alloc.h"

/* Counted from 1, as its manual does. Times are in clock ticks. */
enum stat_field {
	STAT_STATE = 3,
	STAT_SYSTEM_TIME = 15,
	STAT_CHILDREN_USER_TIME,
	STAT_CHILDREN_SYSTEM_TIME,
	STAT_START_TIME = 22,
	STAT_START_CODE = 26,
	STAT_START_STACK = 28,
};

/* `text` may be NULL. Leaves `*number` alone if there is no such field. */
static inline bool task_stat_field(const char *text, enum stat_field wanted, uint64_t *number)
{
	const char *at = text ? strrchr(text, ')') : NULL; /* the name before it may hold anything */

	for (unsigned int field = STAT_STATE; at && field <= wanted; field++)
		at = strchr(at + 1, ' ');
	if (at)
		*number = strtoull(at, NULL, 10);
	return at;
}
