/*
 * What a command needs to run as the user who invoked sudo. Found without NSS, which a static binary lacks.
 */
#pragma once

#include "base/sudo.h"
#include "base/vec.h"

struct account {
	uid_t uid;
	gid_t gid;
	VEC(gid_t) groups;
	VEC(char *) environment; /* ours, with the user's HOME, USER and LOGNAME; ends in NULL */
};

struct account account_of(const struct invoking_user *user);
void account_free(struct account *account);
