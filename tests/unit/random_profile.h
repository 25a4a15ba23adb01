/* Seeded profiles that use every field of the model, and a canonical text to compare profiles by. */
#pragma once

#include "profile/profile.h"

struct profile *random_profile(uint64_t seed);

/* Equal for profiles that differ only in their ids and in the order of their samples. The caller frees it. */
char *canonical_text(const struct profile *profile);

/* The sum of the extra value of that type over all samples, or NAN if the profile has no such value. */
double sum_of_value(const struct profile *profile, const char *type);
