/* Names a sample's stepped frames, and puts its heap frames in their places among the native ones. */
#pragma once

#include "record/tracker/frames.h"
#include "record/tracker/runtime_codes.h"
#include "runtimes/interleave.h"

/* Zero is ready. All but `codes` only saves allocations. */
struct runtime_frames {
	struct runtime_codes codes;
	VEC(struct native_frame) native;
	struct heap_frames {
		runtime_entry_list entries;
		group_list groups;
		size_t next_group;
		VEC(uint32_t) stepped_loops; /* the native frames that have an ENTRY_STEPPED_LOOP */
	} heaps[MAX_PROCESS_RUNTIMES];
	VEC(struct inlined_frame {
		uint32_t native_frame;
		frame_id frame;
	}) inlined; /* innermost first */
	size_t next_inlined;
	place_list merged;
};

/* Rewrites frames->places, which frames_resolve() has just filled, if the process has a runtime. */
void runtime_frames_merge(struct runtime_frames *runtime_frames, struct frames *frames,
			  struct process *process, const struct sample *sample, struct window *window);

void runtime_frames_free(struct runtime_frames *runtime_frames);
