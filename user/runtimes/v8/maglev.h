/* Maglev records no source positions. But at each call it says which frames a deoptimisation would have to
 * make. */
#pragma once

#include "base/vec.h"
#include "runtimes/v8/heap.h"

struct v8_maglev_frame {
	uint32_t literal; /* the index of its SharedFunctionInfo among the code's literals */
	int32_t bytecode_offset;
};

struct v8_maglev_call {
	uint32_t return_offset;
	uint32_t first_frame; /* the outermost */
	uint32_t frame_count;
};

/* Zero is empty. */
struct v8_maglev_calls {
	VEC(struct v8_maglev_call) calls; /* ascending */
	VEC(struct v8_maglev_frame) frames;
};

/* Leaves out the calls that it cannot understand. */
void v8_maglev_read(struct v8_heap *heap, uint64_t stream, uint64_t code, struct v8_maglev_calls *found);
void v8_maglev_free(struct v8_maglev_calls *found);
