/* What a goroutine or an async task is doing, from its reason and the names of its frames. */
#pragma once

#include "profile/classify/task_reasons.h"

enum task_role {
	TASK_ROLE_OTHER,
	TASK_ROLE_QUEUED, /* for a lock, or for a connection of a pool */
	TASK_ROLE_PEER,   /* for the answer of another program */
	TASK_ROLE_IDLE,   /* for work to arrive, or in a library's background */
};

struct task_doing {
	uint8_t reason;   /* enum task_reason; REASON_COUNT unless it sleeps */
	uint8_t role;     /* enum task_role */
	bool serves;      /* it is handling a request of a server that the rules know */
	bool is_plumbing; /* its leaf is a label, or only starts a task or passes a wait on */
};

/* By stack_id, for the caller to free. `owners` is from own_code_owners(). */
NEVER_NULL struct task_doing *task_roles_find(const struct profile *profile, const uint8_t *owners);
