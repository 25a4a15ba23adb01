/* From what the user typed to the name of a function. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/*
 * Takes a whole name, or one without its class, package, template arguments or file, if only one function
 * fits. Otherwise the error lists close names, the hottest first.
 */
struct error *match_function(const struct profile *profile, const char *wanted, string_id *name);
