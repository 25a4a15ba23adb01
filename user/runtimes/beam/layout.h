/* Finds the emulator's offsets in the running process, by looking at things whose content is known. */
#pragma once

#include "runtimes/beam/facts.h"
#include "runtimes/beam/file.h"
#include "runtimes/beam/names.h"

struct beam_layout {
	struct beam_facts walk;
	uint64_t header_functions;
	struct beam_atoms atoms;
	bool has_frame_pointers; /* on the Erlang stack, as +JPperf asks for */
};

enum beam_layout_result {
	BEAM_LAYOUT_FOUND,
	BEAM_LAYOUT_NOT_STARTED,
	BEAM_LAYOUT_UNREADABLE,
	BEAM_LAYOUT_UNKNOWN, /* or something was changing just then */
};

enum beam_layout_result beam_layout_read(const struct beam_file *file, uint64_t bias,
					 struct target_memory *memory, struct beam_layout *layout);
