/* Tells the program's own code from libraries and runtimes, by module, package and path. */
#pragma once

#include "profile/view.h"

/* From the furthest from the user to the nearest. */
enum code_owner {
	OWNER_NONE, /* a label */
	OWNER_KERNEL,
	OWNER_PLATFORM, /* the C library, a language's runtime, or its standard library */
	OWNER_LIBRARY,
	OWNER_PROGRAM,
};

/* The owner of each function, for the caller to free. The view's `own` patterns overrule the rules. */
NEVER_NULL uint8_t *own_code_owners(const struct profile *profile, const struct view *view);

/*
 * For each stack, the one that ends in its innermost frame of the program's own; or 0. The caller frees them.
 * A waker's frames do not count.
 */
NEVER_NULL stack_id *own_code_nearest(const struct profile *profile, const uint8_t *owners);

/* Whether it only starts a thread, so that it says nothing about the work: _start, start_thread. */
bool function_is_startup(const struct profile *profile, const struct profile_function *function);
