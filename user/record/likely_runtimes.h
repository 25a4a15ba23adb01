/* Which runtimes a target runs, as far as a quick look before the recording can tell. */
#pragma once

#include "record/plan.h"

/* A bit for each runtime kind. A runtime that this misses is loaded when a sample first runs in it. */
uint32_t likely_runtimes(const struct plan *plan);
