/* Waits at the end of a window for the debug files that are still being fetched or verified. */
#pragma once

#include "record/window.h"

/* The last window waits for all of them. Any other waits only briefly, because later jobs release mounts. */
void window_await_debug_files(struct window *window);
