/* Why stacks stop in a window's modules, and why their frames lack names. */
#pragma once

#include "record/window.h"
#include "symbols/kernel/kernel.h"

/* Of all the frames of all samples, those in one module. */
struct module_share {
	uint64_t frames;
	uint64_t unnamed;
};

/* Adds to window->stats.findings. `shares` go with the window's modules. For the symbol thread. */
void module_findings_note(struct window *window, const struct module_share *shares,
			  const struct kernel_symbols *kernel);
