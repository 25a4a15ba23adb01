/* Turns a finished window into its profile. For the symbol thread. */
#pragma once

#include "record/plan.h"
#include "record/window.h"
#include "symbols/kernel/kernel.h"

/* Completes window->profile and window->stats. */
void symbolize_window(struct window *window, const struct plan *plan, struct kernel_symbols *kernel);
