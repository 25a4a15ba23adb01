/* Choosing a plan's backend. Features are probed: a version number says little about a kernel. */
#pragma once

#include "record/plan.h"

/* Completes a plan, or says why no backend can record what its settings ask for. */
struct error *plan_choose_backend(struct plan *plan);

/* After BPF has failed to open with `refusal`: changes the plan to perf events and takes the error, or
 * returns it. */
struct error *plan_fall_back(struct plan *plan, struct error *refusal);
