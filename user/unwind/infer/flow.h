/*
 * Tests a guess about the frame at one address by following every path from it. A guess stands if no path
 * contradicts it and, unless the address is known to start a function, some path confirms it: by returning
 * with the stack balanced, by joining code whose frame is already known, or by making a proper frame for a
 * call.
 */
#pragma once

#include "base/interner.h"
#include "unwind/infer/frame_state.h"

enum mark {
	MARK_ENTRY = 1,     /* a function is known to start here */
	MARK_NO_RETURN = 2, /* a call */
	MARK_IN_JUMP = 4,   /* part of a longjmp or a context switch */
};

/* All that a sweep needs of an instruction. */
struct shape {
	uint8_t size : 4;
	uint8_t flow : 4;
};

/* Code is addressed by its offset in `bytes`. Set the first five fields, then call flow_start. */
struct flow_graph {
	const struct machine *machine;
	const uint8_t *bytes;
	uint32_t size;
	/* What lies beyond these offsets is other functions. They may be outside of `bytes`. */
	int64_t first_related;
	int64_t end_related;

	uint8_t *marks;       /* for each offset */
	struct shape *shapes; /* for each offset that was decoded */
	uint32_t *visits;     /* for each offset, the state before the instruction there */
	INTERNED(struct frame_state) states;
	uint64_t steps_left;
	uint32_t settled_calls;
	uint32_t settled_calls_with_record; /* made with the frame pointer set up */

	/* Of the current trial. */
	VEC(struct path) paths;
	VEC(struct path) paths_after_calls;
	VEC(uint32_t) visited;
	VEC(uint32_t) calls;
	VEC(uint32_t) cuts;
};

void flow_start(struct flow_graph *graph);
void flow_free(struct flow_graph *graph);

/* Bytes that are no instruction come out as a trap. */
struct instruction flow_instruction_at(const struct flow_graph *graph, uint32_t offset);

static inline struct shape flow_shape_at(const struct flow_graph *graph, uint32_t offset)
{
	if (!graph->shapes[offset].size)
		flow_instruction_at(graph, offset);
	return graph->shapes[offset];
}

/* Where a sweep goes on: it falls into step again at each offset that is known to start an instruction. */
static inline uint32_t flow_next_offset(const struct flow_graph *graph, uint32_t offset, uint32_t size)
{
	uint32_t end = offset + size;

	for (offset++; offset < end && !graph->marks[offset] && !graph->visits[offset];)
		offset++;
	return offset;
}

/* NULL if no guess that stood has reached the offset. Valid until the next trial. */
const struct frame_state *flow_state_at(const struct flow_graph *graph, uint32_t offset);

/* Keeps the states along all paths if the guess stands, and otherwise leaves the graph as it was. */
bool flow_try(struct flow_graph *graph, uint32_t offset, struct frame_state state, bool is_known_entry);
