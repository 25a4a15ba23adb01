/*
 * Corrects a function's call-frame information by its instructions, where the function does something that
 * the information leaves out: it throws, switches context, starts a fiber or starts a thread.
 */
#pragma once

#include "object/object.h"
#include "unwind/cfi.h"
#include "unwind/infer/code.h"

/* Reads a file's code. Set the first three fields. */
struct code_reader {
	const struct machine *machine;
	struct object *object;
	size_t read_ahead; /* for a reader that goes through the functions in order */
	uint64_t elf_addr;
	struct buffer bytes;
};

enum cfi_verdict {
	CFI_SOUND,
	CFI_FIXED,
	CFI_UNCHECKED, /* the code could not be read */
};

/* For a function that saves the registers which carry an exception: one of libgcc's that end a throw. */
enum cfi_verdict cfi_fix_throw(struct code_reader *code, struct address_range range,
			       struct unwind_rows *rows);

/* For any other function. It reads only the small ones, which may be written in assembly. */
enum cfi_verdict cfi_fix_assembly(struct code_reader *code, struct address_range range,
				  struct unwind_rows *rows);

/* Whether a fiber's first function returns to this function's first instruction. */
bool cfi_is_fiber_exit(struct code_reader *code, struct address_range range);
