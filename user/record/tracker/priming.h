/*
 * A recording learns of a process from its first samples, which therefore lack an interpreter's frames, and
 * have no names if the process ends at once. A probe may fire only once, so its targets are studied
 * beforehand.
 */
#pragma once

#include "record/tracker/stacks.h"

/* For a RECORD_TARGET. */
void priming_take(struct stacks *stacks, const struct sample *sample);
