/* A program of goroutines or async tasks waits in them, and its threads show only a scheduler or a loop. */
#pragma once

#include "profile/profile.h"
#include "record/findings.h"
#include "record/plan.h"

/* For a named profile of threads' waits. Notes such programs, and whether --async can read their tasks. */
void hidden_tasks_note(const struct profile *profile, const struct plan *plan, struct findings *findings);
