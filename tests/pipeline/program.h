/*
 * The code that scripted processes run. Its functions are part of the test program's own ELF file, with real
 * symbols and unwind information. They are never executed: a test names a chain of them, and gets the
 * registers and the stack that a thread would have there.
 *
 * The functions are `root`, where every whole stack begins; `work`, `parse` and `sort`, which keep no frame
 * pointer; and `framed`, which keeps one.
 */
#pragma once

#include "base/buffer.h"
#include "include/unwind_state.h"

#define PROGRAM_STACK_TOP 0x7ffc00000000ULL
#define PROGRAM_FRAME_BYTES 32

/* The pages of the file that a loader would map as code. */
struct program_segment {
	uint64_t file_offset;
	uint64_t size;
};

struct program_segment program_code_segment(void);

/* The distance from the start of that mapping to an instruction in the middle of the function. */
uint64_t program_offset_of(const char *function);

/* `addrs` are runtime addresses, leaf first. Appends the stack from the leaf's frame to PROGRAM_STACK_TOP. */
struct unwind_state program_build_stack(const uint64_t *addrs, size_t count, struct buffer *stack);
