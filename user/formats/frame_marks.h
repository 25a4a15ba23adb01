/* How formats that hold only names say what kind a frame is: by a suffix, or by the form of the name. */
#pragma once

#include "profile/profile.h"

/* "_[k]", "_[i]", "_[j]" or "". */
const char *frame_marks_suffix(enum code_kind kind, bool is_inlined);

/* Sets the name, kind and flags of `function` from a name that may end in a suffix. Returns whether it is
 * inlined. */
bool frame_marks_parse(struct profile *profile, const char *name, size_t len,
		       struct profile_function *function);

/* The state that a name such as "[sleeping]" stands for, or STATE_COUNT. */
enum thread_state frame_marks_state(const char *name);
