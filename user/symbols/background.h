/* Slow work on a thread of its own, whose owner looks for the result now and then, or loses interest. */
#pragma once

#include "base/alloc.h"

struct background;

/* `job` lives on the heap, and owns all that `run` uses. If no thread can be started, it runs at once. */
NEVER_NULL struct background *background_start(void (*run)(void *job), void (*discard)(void *job), void *job);

/* The job, if it has run by `until_ns`; else NULL. */
void *background_wait(struct background *background, uint64_t until_ns);

/* Never waits: the job is discarded now, or when it has run. Takes NULL. */
void background_free(struct background *background);
