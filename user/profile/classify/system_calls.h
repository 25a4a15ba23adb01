/* Which system call a stack is in, from the names of its frames. */
#pragma once

#include "profile/profile.h"

struct system_calls {
	struct interner names; /* "read". 0 is "" */
	uint32_t *by_stack;    /* 0 outside a system call, and where the frames do not tell which */
};

void system_calls_find(struct system_calls *calls, const struct profile *profile);
void system_calls_free(struct system_calls *calls);

static inline const char *system_calls_name(const struct system_calls *calls, stack_id stack)
{
	return interner_text(&calls->names, calls->by_stack[stack]);
}
