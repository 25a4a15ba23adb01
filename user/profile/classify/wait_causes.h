/* Why a thread sleeps, from the names of its frames and its system call. */
#pragma once

#include "profile/classify/system_calls.h"

enum wait_cause {
	CAUSE_OTHER,
	CAUSE_LOCK,
	CAUSE_NO_WORK, /* an event loop's poll, or a pool's thread that waits for a job */
};

struct wait_reason {
	stack_id frame; /* that has told the cause; or 0 */
	uint8_t cause;  /* enum wait_cause */
	bool is_in_event_loop;
};

/* By stack_id, for the caller to free. `owners` is from own_code_owners(). */
NEVER_NULL struct wait_reason *wait_causes_find(const struct profile *profile, const uint8_t *owners,
						const struct system_calls *calls);
