/* Finds functions by their callers, and the functions that never return by what follows the calls of them. */
#include "unwind/infer/scan.h"

#include "base/hashmap.h"

/* A function that returns can also end a caller, but seldom: where the compiler knew more. */
#define CALLS_PER_ENDING 32
#define MAX_PADDING 64

struct call {
	uint32_t offset;
	int64_t target; /* INT64_MIN for an indirect call */
};

static bool has_bytes(const struct flow_graph *graph, uint32_t offset, const char *bytes)
{
	size_t size = strlen(bytes);

	return offset + size <= graph->size && !memcmp(graph->bytes + offset, bytes, size);
}

static bool is_prologue(const struct flow_graph *graph, uint32_t offset, bool follows_padding)
{
	struct instruction first = flow_instruction_at(graph, offset);
	const struct effect *last = &first.effects[MAX(first.effect_count, 1) - 1];

	if (graph->machine->is_arm64) /* paciasp, or a store that lowers the stack pointer */
		return has_bytes(graph, offset, "\x3f\x23\x03\xd5") ||
		       (first.effect_count > 1 && last->reg == graph->machine->sp && last->number < 0);
	/* push %rbp; mov %rsp, %rbp. Else endbr64 or a push, which also come straight after calls that
	 * return. */
	return has_bytes(graph, offset, "\x55\x48\x89\xe5") ||
	       (follows_padding && (has_bytes(graph, offset, "\xf3\x0f\x1e\xfa") ||
				    (first.effect_count == 2 && last->kind == EFFECT_STORE)));
}

static bool ends_function(const struct flow_graph *graph, uint32_t call)
{
	uint32_t end = call + flow_shape_at(graph, call).size, at = end;

	while (at < graph->size && at - end < MAX_PADDING && !(graph->marks[at] & MARK_ENTRY)) {
		struct shape next = flow_shape_at(graph, at);

		if (next.flow != FLOW_PADDING)
			return is_prologue(graph, at, at > end);
		at += next.size;
	}
	return graph->marks[at] & MARK_ENTRY;
}

void scan_code(struct flow_graph *graph)
{
	VEC(struct call) calls = { 0 };
	/* For each target, a pack_pair() of how many of its calls end a function, and how many it has. */
	struct hashmap tallies = { 0 };

	for (uint32_t offset = 0; offset < graph->size;) {
		struct instruction instruction = flow_instruction_at(graph, offset);
		int64_t target = instruction.has_target ? offset + instruction.target : INT64_MIN;

		if (instruction.flow == FLOW_CALL && instruction.target != instruction.size) {
			VEC_PUSH(&calls, (struct call){ offset, target });
			if (target >= 0 && target < graph->size)
				graph->marks[target] |= MARK_ENTRY;
		}
		offset = flow_next_offset(graph, offset, instruction.size);
	}
	VEC_EACH(call, &calls) {
		bool is_ending = ends_function(graph, call->offset);

		if (is_ending)
			graph->marks[call->offset] |= MARK_NO_RETURN;
		if (call->target != INT64_MIN)
			hashmap_put(&tallies, call->target,
				    hashmap_get(&tallies, call->target) + pack_pair(is_ending, 1));
	}
	VEC_EACH(call, &calls) {
		uint64_t tally = hashmap_get(&tallies, call->target);

		if ((tally >> 32) * CALLS_PER_ENDING > (uint32_t)tally)
			graph->marks[call->offset] |= MARK_NO_RETURN;
	}
	hashmap_free(&tallies);
	VEC_FREE(&calls);
}
