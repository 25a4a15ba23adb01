#include "runtimes/interleave.h"

/* A larger step between two stack pointers is a change of stack. */
#define MAX_NATIVE_FRAME_BYTES (1U << 24)

struct heap_stack {
	const struct runtime_entry *entries;
	size_t count;
	size_t first; /* of the next group */
	size_t end;   /* of its frames, where its marker is */
};

static void extend_group(struct heap_stack *heap, size_t from)
{
	heap->end = from;
	while (heap->end < heap->count && heap->entries[heap->end].type == ENTRY_HEAP)
		heap->end++;
}

static void start_group(struct heap_stack *heap, size_t first)
{
	heap->first = MIN(first, heap->count);
	extend_group(heap, heap->first);
}

static enum runtime_entry_type marker_of(const struct heap_stack *heap)
{
	return heap->end < heap->count ? heap->entries[heap->end].type : ENTRY_END;
}

static void place_group(struct heap_stack *heap, size_t native_frame, bool is_cut, group_list *groups)
{
	VEC_PUSH(groups, (struct frame_group){ native_frame, heap->first, heap->end, is_cut,
					       marker_of(heap) == ENTRY_NATIVE_METHOD });
	start_group(heap, heap->end + 1);
}

static bool holds(struct native_stack native, size_t index, uint64_t stack_addr)
{
	if (index + 1 >= native.count)
		return false;

	uint32_t bottom = native.frames[index].stack_pointer;
	uint32_t size = native.frames[index + 1].stack_pointer - bottom;

	return size < MAX_NATIVE_FRAME_BYTES && (uint32_t)stack_addr - bottom < size;
}

static bool makes_native_call(struct native_stack native, size_t index, const struct runtime_entry *marker)
{
	return native.frames[index].elf_addr - marker->id < marker->check &&
	       !(index && native.frames[index - 1].is_loop);
}

/* Where the native caller does not show, the group goes with the one that follows it. */
static void place_native_calls(struct heap_stack *heap, struct native_stack native, size_t index,
			       group_list *groups)
{
	if (marker_of(heap) == ENTRY_NATIVE_CALL &&
	    makes_native_call(native, index, &heap->entries[heap->end]))
		place_group(heap, index, false, groups);
	while (marker_of(heap) == ENTRY_NATIVE_CALL && native.frames[index].is_loop)
		place_group(heap, index, false, groups);
}

/* Places the native methods that come next, among the frames from `first` to the next call of the loop. */
static void place_native_methods(struct heap_stack *heap, struct native_stack native, size_t first,
				 group_list *groups)
{
	while (marker_of(heap) == ENTRY_NATIVE_METHOD) {
		bool is_outermost =
			heap->end + 1 < heap->count && heap->entries[heap->end + 1].type == ENTRY_END;
		size_t index = first;

		while (index < native.count && !native.frames[index].is_loop &&
		       !native.runs(native.context, index, heap->entries[heap->end].id))
			index++;
		if (index < native.count && !native.frames[index].is_loop) {
			first = index + 1;
			place_group(heap, first, false, groups);
		} else if (is_outermost && index == native.count) {
			/* A fiber or a thread began with it, so it has no group to join. */
			while (first < native.count && !native.frames[first].elf_addr)
				first++;
			place_group(heap, first, false, groups);
		} else {
			extend_group(heap, heap->end + 1);
		}
	}
}

/* While a thread switches between fibers, the runtime's list may be that of the other fiber. */
static bool is_of_another_stack(const struct heap_stack *heap, struct native_stack native)
{
	size_t marker = 0;

	while (marker < heap->count && heap->entries[marker].type != ENTRY_LOOP_CALL)
		marker++;
	if (!native.is_complete || marker == heap->count || !heap->entries[marker].position)
		return false;
	for (size_t i = 0; i < native.count; i++)
		if (holds(native, i, heap->entries[marker].position))
			return false;
	return true;
}

/* How many more calls of the loop the native stack has than there are groups for them. 0 for anchors. */
static ptrdiff_t surplus_loop_calls(const struct heap_stack *heap, struct native_stack native)
{
	ptrdiff_t groups = 0;
	ptrdiff_t calls = 0;

	for (size_t i = 0; i < heap->count; i++)
		groups += heap->entries[i].type == ENTRY_LOOP_CALL;
	for (size_t i = 0; groups && i < native.count; i++)
		calls += native.frames[i].is_loop;
	return calls - groups;
}

bool interleave(const struct runtime_entry *entries, size_t count, struct native_stack native,
		group_list *groups)
{
	struct heap_stack heap = { .entries = entries, .count = count };
	bool is_whole = count && entries[count - 1].type == ENTRY_END;
	ptrdiff_t surplus = is_whole && native.is_complete ? surplus_loop_calls(&heap, native) : 0;
	/* The innermost call may lack its first frame, or the innermost frame its call: the two begin and end
	 * at different moments. Any other difference leaves no pairing safe. */
	bool skips_a_call = surplus == 1;
	bool has_cut = false;

	start_group(&heap, 0);

	bool skips_a_group = surplus == -1 && marker_of(&heap) == ENTRY_LOOP_CALL &&
			     entries[heap.end].id == GROUP_MAY_LACK_CALL;

	if ((surplus && !skips_a_call && !skips_a_group) || is_of_another_stack(&heap, native)) {
		heap = (struct heap_stack){ .entries = entries };
		is_whole = false;
	} else if (skips_a_group) {
		start_group(&heap, heap.end + 1);
	}
	for (size_t i = 0; i < native.count; i++) {
		bool is_loop = native.frames[i].is_loop;

		if (is_loop && skips_a_call) {
			skips_a_call = false;
			continue;
		}
		if (!skips_a_call)
			place_native_methods(&heap, native, i, groups);
		place_native_calls(&heap, native, i, groups);

		enum runtime_entry_type marker = marker_of(&heap);

		if (marker == ENTRY_ANCHOR ? holds(native, i, entries[heap.end].id)
					   : marker == ENTRY_LOOP_CALL && is_loop) {
			place_group(&heap, i, false, groups);
		} else if (marker == ENTRY_END && is_loop && !is_whole) {
			place_group(&heap, i, true, groups);
			has_cut = true;
		}
	}
	/* Under [incomplete], the callers that the native walk did not reach are still worth having. */
	while (!native.is_complete && marker_of(&heap) != ENTRY_END)
		place_group(&heap, native.count, false, groups);
	return !has_cut && heap.first == heap.end && marker_of(&heap) == ENTRY_END;
}
