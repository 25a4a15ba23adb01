/* To whom a stack's memory is charged. Its innermost frame is mostly an allocator or memset, which says
 * little. */
#pragma once

#include "profile/profile.h"

/*
 * For each stack, the one that ends in its innermost frame that does more than allocate or copy, among the
 * frames whose code is nearest to the user; or 0. `owners` are from own_code_owners(). The caller frees them.
 */
NEVER_NULL stack_id *memory_holders(const struct profile *profile, const uint8_t *owners);

/* The same, by the usual rules for own code. */
NEVER_NULL stack_id *memory_usual_holders(const struct profile *profile);
