/* From one location of a window to frames of its profile. For the symbol thread. */
#pragma once

#include "record/window.h"
#include "symbols/kernel/kernel.h"

/* Appends the frames, outermost first: one, more for inlined calls, none for a tracepoint's own. Hold the
 * lock of the module's names. */
void symbolize_location(struct profile *profile, struct kernel_symbols *kernel, struct place place,
			frame_list *frames);
