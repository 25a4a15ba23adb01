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

/*
 * How many entries come before the first group whose anchor a complete native stack lacks, or has too early.
 */
static size_t count_anchored(const struct runtime_entry *entries, size_t count, struct native_stack native)
{
	size_t frame = 0;

	for (size_t i = 0; native.is_complete && i < count; i++) {
		if (entries[i].type != ENTRY_ANCHOR)
			continue;
		while (frame < native.count && !holds(native, frame, entries[i].id))
			frame++;
		if (frame++ < native.count)
			continue;
		while (i && entries[i - 1].type == ENTRY_HEAP)
			i--;
		return i;
	}
	return count;
}

/* How groups and calls of the loop pair up. */
enum pairing {
	ONE_FOR_ONE,
	SKIP_FIRST_CALL,
	SKIP_FIRST_GROUP,
	SKIP_SECOND_CALLS, /* of the groups that may have two */
	NO_PAIRING,
};

/*
 * For stacks that are both complete. The innermost call may lack its first frame, or the innermost frame its
 * call: the two begin and end at different moments. A difference that nothing explains leaves no pairing
 * safe.
 */
static enum pairing find_pairing(const struct heap_stack *heap, struct native_stack native)
{
	ptrdiff_t surplus = 0;
	ptrdiff_t second_calls = 0;
	bool has_innermost = false;

	for (const struct runtime_entry *entry = heap->entries; entry < heap->entries + heap->count;
	     entry++) {
		if (entry->type != ENTRY_LOOP_CALL)
			continue;
		surplus--;
		second_calls += !!(entry->id & GROUP_MAY_HAVE_TWO_CALLS);
		has_innermost |= !!(entry->id & GROUP_HAS_INNERMOST_CALL);
	}
	if (!surplus) /* anchors need no counting */
		return ONE_FOR_ONE;
	for (size_t i = 0; i < native.count; i++)
		surplus += native.frames[i].is_loop;
	if (!surplus)
		return ONE_FOR_ONE;
	if (surplus == -1 && marker_of(heap) == ENTRY_LOOP_CALL &&
	    heap->entries[heap->end].id & GROUP_MAY_LACK_CALL)
		return SKIP_FIRST_GROUP;
	if (has_innermost)
		return surplus == second_calls ? SKIP_SECOND_CALLS : NO_PAIRING;
	return surplus == 1 && !second_calls ? SKIP_FIRST_CALL : NO_PAIRING;
}

bool interleave(const struct runtime_entry *entries, size_t count, struct native_stack native,
		group_list *groups)
{
	bool is_retracted = count && entries[count - 1].type == ENTRY_RETRACTION;
	struct heap_stack heap = { .entries = entries, .count = count_anchored(entries, count, native) };
	bool is_whole = count && heap.count == count && entries[count - 1].type == ENTRY_END;
	bool has_cut = false;

	start_group(&heap, 0);

	enum pairing pairing = is_whole && native.is_complete ? find_pairing(&heap, native) : ONE_FOR_ONE;
	bool skips_a_call = pairing == SKIP_FIRST_CALL;

	if (is_retracted || pairing == NO_PAIRING || is_of_another_stack(&heap, native)) {
		heap = (struct heap_stack){ .entries = entries };
		is_whole = false;
	} else if (pairing == SKIP_FIRST_GROUP) {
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
			skips_a_call |= pairing == SKIP_SECOND_CALLS && marker == ENTRY_LOOP_CALL &&
					entries[heap.end].id & GROUP_MAY_HAVE_TWO_CALLS;
			place_group(&heap, i, false, groups);
		} else if (marker == ENTRY_END && is_loop && !is_whole) {
			place_group(&heap, i, true, groups);
			has_cut = true;
		}
	}
	/* Under [incomplete], the callers that the native walk did not reach are still worth having. */
	while (!native.is_complete && marker_of(&heap) != ENTRY_END)
		place_group(&heap, native.count, false, groups);
	return !has_cut && heap.count == count && heap.first == heap.end && marker_of(&heap) == ENTRY_END;
}
