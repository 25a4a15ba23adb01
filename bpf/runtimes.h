/*
 * Calls the walks of the runtimes that a process's mapping list describes. The Makefile puts each runtime's
 * walk.h into the object. Before a load, userspace points the calls of the runtimes that it does not need at
 * runtime_not_loaded(), so the kernel never sees their code.
 */
#pragma once

#include "bpf/rules.h"
#include "include/unwind_step.h"
#include "runtimes/table.h"
#include "runtimes/walk.h"

#define DECLARE_WALKS(name, parts)                                 \
	VERIFIED_ALONE __u64 name##_find_rule_in_slot(__u32 slot); \
	VERIFIED_ALONE __u64 name##_add_frames_in_slot(__u32 slot);

RUNTIMES(DECLARE_WALKS)

/* The stack goes to userspace as a copy, which can run the same walk. */
VERIFIED_ALONE __u64 runtime_not_loaded(__u32 slot __attribute__((unused)))
{
	return STOP_NO_TABLE;
}

/* Sets runtime.description to that of the list's runtime `index`. */
WALK_FUNCTION(select_runtime, scratch, index)
{
	__u64 selected = (__u64)scratch->record.list_version << 32 | index;
	__u32 offset = scratch->list + (1 + scratch->list_count) * TABLE_UNIT +
		       index * sizeof(struct runtime_description);
	__u64 *to = (__u64 *)&scratch->runtime.description;

	if (scratch->selected_runtime == selected)
		return true;
	scratch->selected_runtime = 0;
	for (__u32 unit = 0; unit < sizeof(struct runtime_description) / TABLE_UNIT; unit++) {
		const __u64 *from = table_space(offset + unit * TABLE_UNIT);

		if (!from)
			return false;
		for (__u32 i = 0; i < TABLE_UNIT / sizeof(*to); i++)
			*to++ = from[i];
	}
	scratch->selected_runtime = selected;
	return true;
}

#define CALL_FIND_RULE(name, parts)                          \
	if (((parts)&FINDS_RULES) && kind == RUNTIME_##name) \
		return name##_find_rule_in_slot(scratch->record.slot);

/* False if the process has no runtime of the kind that runtime.rule names. */
static __always_inline bool select_runtime_of_rule(struct scratch *scratch)
{
	_Pragma("nounroll")
	for (__u32 index = 0; index < MAX_PROCESS_RUNTIMES; index++)
		if (index < scratch->runtime_count && select_runtime(scratch, index) &&
		    scratch->runtime.description.kind + 1 == scratch->runtime.rule.runtime)
			return true;
	return false;
}

/* Shows the last user frame to the runtime that runtime.rule names, which leaves the frame's rule there. */
static __always_inline enum walk_stop find_runtime_rule(struct scratch *scratch)
{
	if (scratch->runtime.rule.runtime) {
		if (!select_runtime_of_rule(scratch))
			return STOP_NOT_YET;
	} else if (!select_runtime(scratch, scratch->runtime.rule.cfa_offset)) {
		return STOP_NO_TABLE;
	}

	__u64 kind = scratch->runtime.description.kind;

	scratch->runtime.native_frame = scratch->record.user_frames - 1;
	scratch->record.flags |= RECORD_STEPPED;
	RUNTIMES(CALL_FIND_RULE)
	return STOP_NO_TABLE;
}

/* Starts the search for native.watched, up to which the walk must restore all registers. */
WALK_FUNCTION(start_watch, scratch)
{
	const struct runtime_description *description = &scratch->runtime.description;

	_Pragma("nounroll")
	for (__u32 index = 0; index < MAX_PROCESS_RUNTIMES; index++) {
		if (index >= scratch->runtime_count)
			break;
		if (!select_runtime(scratch, index) || !description->watched_size)
			continue;
		scratch->runtime.watch = (struct frame_watch){
			.start = description->code_start + description->watched_offset,
			.size = description->watched_size,
			.runtime_index = index,
			.kind = description->kind,
			.restores_all_registers = scratch->state.restores_all_registers,
		};
		scratch->state.restores_all_registers = true;
		break;
	}
	return 0;
}

/* Ends that search if the frame at scratch->state is the one. */
WALK_FUNCTION(watch_frame, scratch)
{
	struct frame_watch *watch = &scratch->runtime.watch;
	__u64 addr = unwind_lookup_addr(&scratch->state);

	if (addr - watch->start >= watch->size &&
	    (!select_mapping(scratch, addr) || scratch->mapping.code != LISTED_RUNTIME ||
	     scratch->mapping.table != watch->runtime_index))
		return 0;
	watch->size = 0;
	scratch->runtime.native.watched_kind = watch->kind + 1;
	host_copy(&scratch->runtime.native.watched, &scratch->state, sizeof(scratch->state));
	scratch->state.restores_all_registers = watch->restores_all_registers;
	return 0;
}

/* Userspace finds each anchor's native frame by these. */
WALK_FUNCTION(send_stack_pointers, scratch)
{
	for (__u64 done = 0; done < sizeof(scratch->stack_pointers); done += MAX_ATTACHMENT_BYTES) {
		__u64 size = scratch->record.user_frames * sizeof(__u32);

		if (size <= done)
			break;
		size -= done;
		OPAQUE(size);
		if (size > MAX_ATTACHMENT_BYTES)
			size = MAX_ATTACHMENT_BYTES;
		host_copy(scratch->attachment_bytes, (const __u8 *)scratch->stack_pointers + done, size);
		emit_attachment(scratch, ATTACHMENT_STACK_POINTERS, done / sizeof(__u32), (size + 7) & ~7ULL);
	}
	return 0;
}

/* Looks at one more user frame, from the root, where an interpreter's thread soon has one in the runtime. */
WALK_FUNCTION(pass_foreign_frame, scratch)
{
	__u64 at = scratch->record.kernel_frames + scratch->frames_to_search - 1;

	OPAQUE(at);
	if (!scratch->frames_to_search || at >= MAX_KERNEL_FRAMES + MAX_USER_FRAMES ||
	    (scratch->frames[at] >= scratch->runtime.description.code_start &&
	     scratch->frames[at] < scratch->runtime.description.code_end))
		return false;
	scratch->frames_to_search--;
	return true;
}

WALK_LOOP(pass_foreign_frames, pass_foreign_frame, MAX_USER_FRAMES);

#define HEAP_RUNTIME_BIT(name, parts) | ((parts)&ADDS_HEAP_FRAMES ? 1U << RUNTIME_##name : 0)

/* Without this check, each sample of a library's own thread would search all the interpreter's threads. */
WALK_FUNCTION(may_have_heap_frames, scratch, index)
{
	if (!select_runtime(scratch, index) ||
	    !((0 RUNTIMES(HEAP_RUNTIME_BIT)) >> scratch->runtime.description.kind % 32 & 1))
		return false;
	scratch->frames_to_search = scratch->record.user_frames;
	/* Generated code may have taken the place of the only frame in the runtime's file. */
	if (scratch->record.stop == STOP_ROOT && !runtime_has_watched_frame(scratch))
		pass_foreign_frames(scratch);
	return scratch->frames_to_search;
}

#define CALL_ADD_FRAMES(name, parts)                                                           \
	if (((parts)&ADDS_HEAP_FRAMES) && scratch->runtime.description.kind == RUNTIME_##name) \
		name##_add_frames_in_slot(scratch->record.slot);

/* After the native walk: adds the heap frames, and sends all entries. */
static __always_inline void finish_runtime_frames(struct scratch *scratch)
{
	scratch->runtime.native.last_sp = scratch->state.registers[REGISTER_SP];
	scratch->runtime.native.goes_on_in_copy = scratch->record.stop == STOP_NO_TABLE;
	_Pragma("nounroll")
	for (__u32 index = 0; index < MAX_PROCESS_RUNTIMES; index++) {
		if (index >= scratch->runtime_count)
			break;
		if (!may_have_heap_frames(scratch, index))
			continue;
		send_stack_pointers(scratch);
		RUNTIMES(CALL_ADD_FRAMES)
	}
	runtime_flush(scratch);
	if (scratch->runtime.has_new_code)
		scratch->record.flags |= RECORD_NEW_CODE;
	if (scratch->runtime.has_lost_entries)
		scratch->record.flags |= RECORD_LOST_ENTRIES;
}
