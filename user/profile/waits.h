/*
 * Finds the program's own functions in the stack of a wait, among the frames of the kernel and of libraries.
 */
#pragma once

#include "profile/profile.h"

/* Each member is the stack that ends in that frame, or 0 if there is none. */
struct wait_parts {
	stack_id state;      /* the state frame, such as [sleeping] */
	stack_id site;       /* the program's function that waits */
	stack_id call;       /* what that function called in order to wait: pthread_mutex_lock */
	stack_id waker;      /* the [woken by NAME] frame */
	stack_id waker_site; /* the program's function that ended the wait */
};

bool wait_is_state_frame(const struct profile *profile, stack_id stack);

/* All zero for a stack that is no wait. */
struct wait_parts wait_parts_of(const struct profile *profile, stack_id stack);
