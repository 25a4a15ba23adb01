/* Compares how long a command took, which shows the waits that a CPU profile lacks. */
#pragma once

#include "profile/diff/changes.h"

/* False, leaving `elapsed` alone, if the lengths of the runs say nothing about the program. */
bool diff_judge_elapsed(const struct diff_input *input, const struct experiment *experiment,
			struct change *elapsed);
