/* Interpreted frames, for a process whose mapping list names a runtime. Each runtime is a file and a case
 * here. */
#pragma once

#include "bpf/python.h"
#include "bpf/rules.h"

static __always_inline bool load_runtime(struct scratch *scratch)
{
	__u64 *to = (__u64 *)&scratch->runtime.description;

	for (__u32 unit = 0; unit < sizeof(scratch->runtime.description) / TABLE_UNIT; unit++) {
		const __u64 *from =
			table_space(scratch->list + (1 + scratch->list_count + unit) * TABLE_UNIT);

		if (!from)
			return false;
		for (__u32 i = 0; i < TABLE_UNIT / sizeof(*to); i++)
			*to++ = from[i];
	}
	return true;
}

/* Userspace finds each anchor's native frame by these. */
static __always_inline void send_stack_pointers(struct scratch *scratch)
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
		emit_attachment(scratch, ATTACHMENT_STACK_POINTERS, size / sizeof(__u32), (size + 7) & ~7ULL);
	}
}

/* From the root, where an interpreter's thread soon has one. */
WALK_FUNCTION(look_for_interpreter, scratch)
{
	__u64 at = scratch->record.kernel_frames + --scratch->high;

	OPAQUE(at);
	if (at >= MAX_KERNEL_FRAMES + MAX_USER_FRAMES)
		return false;
	scratch->has_runtime = scratch->frames[at] >= scratch->runtime.description.code_start &&
			       scratch->frames[at] < scratch->runtime.description.code_end;
	return !scratch->has_runtime && scratch->high;
}

WALK_LOOP(search_for_interpreter, look_for_interpreter, MAX_USER_FRAMES);

/* After the native walk. */
WALK_FUNCTION(add_interpreted_frames, scratch)
{
	if (!load_runtime(scratch))
		return 0;

	/* Else each sample of a library's own thread would search all the interpreter's threads in vain. */
	scratch->high = scratch->record.user_frames;
	if (scratch->record.stop == STOP_ROOT)
		search_for_interpreter(scratch);
	if (!scratch->has_runtime)
		return 0;
	runtime_begin(scratch, &scratch->record);
	send_stack_pointers(scratch);
	if (scratch->runtime.description.kind == RUNTIME_PYTHON)
		add_python_frames(scratch);
	runtime_flush(scratch);
	return 0;
}
