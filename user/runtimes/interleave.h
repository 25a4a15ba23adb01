/* Decides where in a native stack one runtime's heap frames belong. */
#pragma once

#include "base/vec.h"
#include "include/runtime.h"

/* Leaf first. */
struct native_frame {
	uint32_t stack_pointer; /* its low half */
	bool is_loop;           /* the frame is a call of the interpreter's loop */
	uint64_t elf_addr;      /* if the frame is in the runtime's file; else 0 */
};

struct native_stack {
	const struct native_frame *frames;
	size_t count;
	bool is_complete;
	/* Whether a frame is in the function that begins at `runtime_addr`. */
	bool (*runs)(const void *context, size_t index, uint64_t runtime_addr);
	const void *context;
};

/* The heap frames from entry `first` to just before `end` are callees of one native frame.
 * Markers among them do not count. */
struct frame_group {
	size_t native_frame; /* or the stack's `count`, for callers that the native walk did not reach */
	size_t first;
	size_t end;
	bool is_cut;    /* some of its callers are missing */
	bool is_method; /* a native method, which does not run in a loop */
};

typedef VEC(struct frame_group) group_list;

/* `entries` are all that one runtime's add_frames() gave. Appends the groups, innermost first. Returns false
 * if some of the runtime's frames are known to be missing. */
bool interleave(const struct runtime_entry *entries, size_t count, struct native_stack native,
		group_list *groups);
