/* Turns the candidates that a walk has listed into frames. */
#pragma once

#include "runtimes/beam/modules.h"

/* The `id` of a BEAM_FUNCTION is the address of its code, with the index of its file in the top byte. */
#define BEAM_FILE_SHIFT 56

/* As `sift_frames` of struct runtime. */
bool beam_sift(struct beam_modules *modules, const struct beam_file *file, runtime_entry_list *entries,
	       struct native_stack native, struct target_memory *memory);
