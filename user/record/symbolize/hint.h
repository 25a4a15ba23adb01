/* The one most useful thing to tell the user about a window: what is missing, where, and the fix. */
#pragma once

#include "record/window.h"
#include "symbols/kernel/kernel.h"

/* Of all the frames of all samples, those in one module. */
struct module_share {
	uint64_t frames;
	uint64_t unnamed;
};

/* Sets window->stats.hint. `shares` go with the window's modules. For the symbol thread. */
void hint_choose(struct window *window, const struct module_share *shares,
		 const struct kernel_symbols *kernel);
