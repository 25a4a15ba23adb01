/* scheduler_wait(), in which a scheduler without work spins and then sleeps. A stripped file has no name for
 * it. */
#pragma once

#include "runtimes/runtime.h"

/* False if the file does not show which function that is. */
bool beam_find_idle_loop(struct object *object, struct embedded_function *found);
