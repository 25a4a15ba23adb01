/* The rules for code on x86-64. Its unwind data has the format of Windows, and describes only prologues. */
#pragma once

#include "runtimes/dotnet/frame.h"

#define DOTNET_MAX_UNWIND_CODES 32
#define DOTNET_UNWIND_HEADER_BYTES 4
#define DOTNET_CHAINED_INFO 0x20
#define DOTNET_MAX_POPS 8
/* A stub pushes at most two words, and the stack's alignment tells whether their number is odd. */
#define DOTNET_STUB_DEPTHS 2

enum dotnet_unwind_operation {
	DOTNET_PUSH,
	DOTNET_ALLOCATE_LARGE,
	DOTNET_ALLOCATE_SMALL,
	DOTNET_SET_FP,
	DOTNET_SAVE,
	DOTNET_SAVE_FAR,
	DOTNET_SET_FP_FAR = 11, /* only .NET has this one */
};

/* Undoes the next operation of the prologue, if that has run. False for one that is not known. */
WALK_FUNCTION(dotnet_undo_operation, host)
{
	struct dotnet_walk *walk = dotnet_state(host);
	struct dotnet_frame *frame = &walk->frame;
	__u64 at = frame->next;

	OPAQUE(at);

	const __u8 *code = &walk->unwind[at % DOTNET_UNWIND_BYTES];
	__u64 operation = code[1] & 15;
	__u64 info = code[1] >> 4;
	__u64 operand = code[2] | code[3] << 8;

	frame->next += 2;
	if (operation == DOTNET_SAVE || (operation == DOTNET_ALLOCATE_LARGE && !info)) {
		frame->next += 2;
		operand *= 8;
	} else if (operation == DOTNET_SAVE_FAR || operation == DOTNET_ALLOCATE_LARGE ||
		   operation == DOTNET_SET_FP_FAR) {
		frame->next += 4;
		operand |= code[4] << 16 | (__u64)code[5] << 24;
	} else if (operation > DOTNET_SET_FP) {
		return false;
	}
	if (code[0] > frame->done)
		return true;
	if (operation == DOTNET_PUSH) {
		dotnet_note_saved(frame, info, frame->depth);
		frame->depth += 8;
	} else if (operation == DOTNET_SAVE || operation == DOTNET_SAVE_FAR) {
		dotnet_note_saved(frame, info, (__s64)operand);
	} else if (operation == DOTNET_SET_FP || operation == DOTNET_SET_FP_FAR) {
		frame->is_based_on_fp = true;
		frame->fp_depth = frame->depth +
				  16 * (__s64)(operation == DOTNET_SET_FP ? walk->unwind[3] >> 4 : operand);
		return (walk->unwind[3] & 15) == DOTNET_FP;
	} else {
		frame->depth += (__s64)(operation == DOTNET_ALLOCATE_SMALL ? info * 8 + 8 : operand);
	}
	return true;
}

/* Code that is entered in mid-loop (OSR) also lists the frame that it takes over. */
WALK_FUNCTION(dotnet_undo_prologue, host)
{
	struct dotnet_walk *walk = dotnet_state(host);
	struct dotnet_frame *frame = &walk->frame;
	__u64 data = walk->section.begin + walk->function.unwind_data;

	if (!dotnet_read(host, walk->unwind, DOTNET_UNWIND_HEADER_BYTES, data) ||
	    (walk->unwind[0] & 7) != 1 || (walk->unwind[0] & DOTNET_CHAINED_INFO))
		return false;

	__u64 size = DOTNET_UNWIND_HEADER_BYTES + 2 * walk->unwind[2];

	OPAQUE(size);
	if (size > DOTNET_UNWIND_BYTES || !dotnet_read(host, walk->unwind, size, data))
		return false;
	dotnet_begin_frame(frame);
	frame->done = host->state.pc - walk->function.begin;
	frame->next = DOTNET_UNWIND_HEADER_BYTES;
	frame->limit = size;
	DOTNET_ROLLED
	for (int i = 0; i < DOTNET_MAX_UNWIND_CODES && frame->next < frame->limit; i++)
		if (!dotnet_undo_operation(host))
			return false;
	frame->depth += 8;
	return frame->next == frame->limit;
}

/* Follows the instruction at walk->frame.next in walk->unwind, if it is a pop. */
WALK_FUNCTION(dotnet_follow_pop, host)
{
	struct dotnet_walk *walk = dotnet_state(host);
	struct dotnet_frame *frame = &walk->frame;
	__u64 at = frame->next;

	OPAQUE(at);

	const __u8 *code = &walk->unwind[at % DOTNET_UNWIND_BYTES];
	__u64 is_high = code[0] == 0x41;
	__u64 opcode = is_high ? code[1] : code[0];

	if ((opcode & 0xf8) != 0x58)
		return false;
	dotnet_note_saved(frame, is_high * 8 + opcode % 8, frame->depth);
	frame->depth += 8;
	frame->next += 1 + is_high;
	return true;
}

/* Whether the instruction there leaves the function: a return, or the jump of a tail call. */
WALK_FUNCTION(dotnet_is_exit, host)
{
	const struct dotnet_walk *walk = dotnet_state(host);
	__u64 at = walk->frame.next;

	OPAQUE(at);

	const __u8 *code = &walk->unwind[at % DOTNET_UNWIND_BYTES];

	if (code[0] == 0xe9) {
		__s32 distance = (__s32)(code[1] | code[2] << 8 | code[3] << 16 | (__u32)code[4] << 24);
		__u64 target = host->state.pc + at + 5 + distance;

		return target <= walk->function.begin || target >= walk->function.end;
	}
	/* A switch jumps to a register too, but without a REX.W prefix. */
	if ((code[0] & 0xf0) == 0x40)
		return code[1] == 0xff && (code[2] & 0x38) == 0x20 && ((code[0] & 8) || code[2] < 0xc0);
	return code[0] == 0xc3 || (code[0] == 0xff && (code[1] & 0x38) == 0x20 && code[1] < 0xc0);
}

/* The frame is whole until the epilogue's first instruction has run. What is left after that is pops. */
WALK_FUNCTION(dotnet_follow_epilogue, host)
{
	struct dotnet_walk *walk = dotnet_state(host);
	struct dotnet_frame *frame = &walk->frame;
	__u64 size = walk->function.end - host->state.pc;

	OPAQUE(size);
	if (size > 3ULL * DOTNET_MAX_POPS)
		size = 3ULL * DOTNET_MAX_POPS;
	dotnet_begin_frame(frame);
	frame->next = 0;
	if (!dotnet_read(host, walk->unwind, size, host->state.pc))
		return false;
	DOTNET_ROLLED
	for (int i = 0; i < DOTNET_MAX_POPS && dotnet_follow_pop(host); i++)
		continue;
	frame->depth += 8;
	return dotnet_is_exit(host);
}

RUNTIME_INLINE bool dotnet_method_rule(runtime_host *host)
{
	const struct dotnet_walk *walk = dotnet_state(host);

	if (host->state.interrupted) {
		if (dotnet_follow_epilogue(host))
			return dotnet_make_rule(host);
		if (walk->frame.next || walk->was_unreadable)
			return false;
	}
	return dotnet_undo_prologue(host) && dotnet_make_rule(host);
}

/* A guess at a stub's rule, which the caller must prove. False if there is no such guess. */
RUNTIME_INLINE bool dotnet_stub_rule(runtime_host *host, __u64 attempt)
{
	struct dotnet_frame *frame = &dotnet_state(host)->frame;
	__u64 pushed = (host->state.registers[REGISTER_SP] + 8) % 16 + 16 * attempt;

	dotnet_begin_frame(frame);
	frame->depth = (__s64)pushed + 8;
	return pushed <= 16 && dotnet_make_rule(host);
}

WALK_FUNCTION(dotnet_follows_call, host, return_addr)
{
	if (!return_addr)
		return false;

	__u64 code = dotnet_word(host, return_addr - 8);

	/* A direct call, or an indirect one whose operand takes 1, 2, 3, 5 or 6 bytes. */
	return (__u8)(code >> 24) == 0xe8 || (code >> 48 & 0x38ff) == 0x10ff ||
	       (code >> 40 & 0x38ff) == 0x10ff || (code >> 32 & 0xffff) == 0x54ff ||
	       (code >> 16 & 0x38ff) == 0x10ff || (code >> 8 & 0xffff) == 0x94ff;
}
