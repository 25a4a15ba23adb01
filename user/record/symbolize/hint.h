/* The one most useful thing to tell the user about a window: what is missing, where, and the mend. */
#pragma once

#include "record/window.h"
#include "symbols/kernel/kernel.h"

/* Of all the frames of all samples, those in one source. */
struct source_share {
	uint64_t frames;
	uint64_t unnamed;
};

/* Sets window->accounts.hint. `shares` go with the window's sources. For the namer thread. */
void hint_choose(struct window *window, const struct source_share *shares,
		 const struct kernel_symbols *kernel);
