/* The one most useful thing to tell the user about a window or a recording: what is missing, and the fix. */
#pragma once

#include "record/stats.h"

/* Sets stats->hint from the rest of `stats`. */
void hint_choose(struct stats *stats);
