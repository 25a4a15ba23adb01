/* The user who ran ebprof through sudo. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct invoking_user {
	uid_t uid;
	gid_t gid;
	const char *name; /* in the environment; may be "" */
};

/* True if we are root through sudo, on behalf of another user. Only then does it set `*user`. */
bool sudo_invoking_user(struct invoking_user *user);
