/*
 * Finds the program's own functions in the stack of a wait, among the frames of the kernel and of libraries.
 */
#pragma once

#include "profile/profile.h"

/* Each member is the stack that ends in that frame, or 0 if there is none. */
struct wait_parts {
	stack_id state; /* the state frame, such as [sleeping] */
	stack_id site;  /* the program's function that waits */
	stack_id call;  /* what that function called in order to wait: pthread_mutex_lock */
	stack_id gil; /* the frame that says that the wait is for Python's GIL. It is then also the `call` */
	stack_id holder; /* the frames after that, which name the thread that had the GIL, and its function */
	stack_id holder_site;
	stack_id waker;      /* the [woken by NAME] frame */
	stack_id waker_site; /* the program's function that ended the wait */
};

/* The parts of each stack, for the caller to free. They are all zero for a stack that is no wait. */
NEVER_NULL struct wait_parts *wait_parts_by_stack(const struct profile *profile);

/* The same, with the owners of own_code_owners() for some view. */
NEVER_NULL struct wait_parts *wait_parts_by_owners(const struct profile *profile, const uint8_t *owners);
