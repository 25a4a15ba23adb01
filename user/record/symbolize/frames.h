/* The frames of all of a window's locations, found a module at a time. For the symbol thread. */
#pragma once

#include "record/window.h"
#include "symbols/kernel/kernel.h"

struct located_place {
	uint32_t location;
	struct place place;
};

typedef VEC(struct located_place) located_places;

/* Keeps the frames of a module's places in `retired`, so that the module is no longer needed for them. */
void window_frames_retire(struct retired_names *retired, struct module *module, const located_places *places);

struct window_frames {
	frame_list frames;                  /* of the window's profile */
	struct named_location *by_location; /* parts of `frames` */
};

/* For a window that has ended. Adds what memory was lacking for to the window's stats. */
struct window_frames window_frames_find(struct window *window, struct kernel_symbols *kernel,
					struct memory_budget *memory);
void window_frames_free(struct window_frames *frames);
