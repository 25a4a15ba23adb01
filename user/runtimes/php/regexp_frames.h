/* Frames in the code that PCRE2 compiles for a regular expression, on x86-64. */
#pragma once

#include "runtimes/php/jit_frames.h"

#define PHP_MAX_REGEXP_PIECES 32

/*
 * Searches the piece of code that starts at `piece` backwards from the frame, for the aligned start of a
 * pattern's function. Returns the address after its pushes, 0 if there is none, or 1 at the mapping's end.
 */
WALK_FUNCTION(php_find_regexp_start, host, piece)
{
	const __u64 pushes = 0x5555415641574153;               /* of rbx, r15, r14, r13 and rbp */
	const __u64 marked_pushes = pushes << 32 | 0xfa1e0ff3; /* after an endbr64 */
	__u64 *words = php_state(host)->code_block;

	if (!host_read(host, words, PHP_REGEXP_PIECE_SIZE, piece))
		return 1;
	for (int i = PHP_REGEXP_PIECE_SIZE / 8 - 1; i >= 0; i--) {
		__u64 after_pushes = piece + i * 8 + 8;

		if (words[i] == pushes && after_pushes <= host->state.pc)
			return after_pushes;
		if (words[i] == marked_pushes && after_pushes <= host->state.pc)
			return after_pushes + 4;
	}
	return 0;
}

/* Such a function has a frame of one size throughout. 0 if its start is not found. */
RUNTIME_INLINE __u32 php_regexp_locals_size(runtime_host *host)
{
	__u64 piece = host->state.pc & -PHP_REGEXP_PIECE_SIZE;
	__u64 found = 0;

	for (int i = 0; i < PHP_MAX_REGEXP_PIECES && !found; i++)
		found = php_find_regexp_start(host, piece - i * PHP_REGEXP_PIECE_SIZE);

	/* After mov %rdi,%rbx comes sub $size,%rsp. */
	__u64 instruction = runtime_word(host, found + 3);

	if ((instruction & 0xffffff) == 0xec8348)
		return instruction >> 24 & 0xff;
	return (instruction & 0xffffff) == 0xec8148 ? instruction >> 24 & 0xffffff : 0;
}

RUNTIME_INLINE bool php_find_regexp_rule(runtime_host *host)
{
	enum {
		PUSHED_BYTES = 48
	};
	__u32 locals = PHP_IS_ARM64 ? 0 : php_regexp_locals_size(host);
	__u64 sp = host->state.registers[REGISTER_SP];
	__u32 size = locals + PUSHED_BYTES;

	if (!locals)
		return false;
	/* A subroutine pops its return address at once, and pushes it again to return. */
	if (!php_follows_indirect_call(host, php_return_address(host, sp + size - 8))) {
		if (!php_follows_indirect_call(host, php_return_address(host, sp + size)))
			return false;
		size += 8;
	}
	host->runtime.rule = (struct unwind_rule){
		.kind = UNWIND_CFA,
		.cfa_register = REGISTER_SP,
		.cfa_offset = size,
		.return_place = PLACE_AT_CFA,
		.return_offset = -8,
		.fp_place = PLACE_AT_CFA,
		.fp_offset = -PUSHED_BYTES,
		.saved = { -2, SAVED_SAME, -5, -4, -3 },
	};
	return true;
}
