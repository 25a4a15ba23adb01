/*
 * A closure or a thread's function is usually inlined into the library template that calls it. Without DWARF,
 * all frames then have names, but the program's hottest code goes under the library's.
 */
#pragma once

#include "profile/profile.h"
#include "record/findings.h"

/* Notes the templates that have such samples. The profile must have been named with lines. */
void hidden_inlines_note(const struct profile *profile, struct findings *findings);
