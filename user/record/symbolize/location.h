/* From one location of a window to frames of its profile. For the symbol thread. */
#pragma once

#include "record/window.h"
#include "symbols/kernel/kernel.h"

typedef VEC(frame_id) frame_list;

/* Appends the frames, outermost first: one, more for inlined calls, none for a tracepoint's own. */
void symbolize_location(struct window *window, struct kernel_symbols *kernel, struct place place,
			frame_list *frames);
