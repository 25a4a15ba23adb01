/* The frame that ends a waiting thread's own stack. Any frames after it are those of its waker. */
#pragma once

#include "profile/profile.h"

/* Whether this is the name of a state frame, such as [sleeping]. */
static inline bool wait_is_state_name(const char *name)
{
	for (enum thread_state state = STATE_SLEEPING; name[0] == '[' && state < STATE_COUNT; state++) {
		size_t len = strlen(thread_state_name(state));

		if (strncmp(name + 1, thread_state_name(state), len) == 0 && strcmp(name + 1 + len, "]") == 0)
			return true;
	}
	return false;
}
