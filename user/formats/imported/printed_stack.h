/* A stack as perf, bpftrace and bcc print it: one frame on each line, with the leaf first. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

#define BLANKS " \t"
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define PERF_ADDRESS_COLUMNS 17 /* with the padding before it */

struct printed_frame {
	struct profile_function function;
	uint64_t address; /* as printed, which may be where the code was loaded; so it is not kept */
	uint32_t line;
	bool is_inlined;
	bool names_module; /* "(inlined)" and "([unknown])" count */
};

typedef VEC(struct printed_frame) printed_stack;

/* Adds a caller from "NAME+OFFSET (MODULE)", in which each part may be missing. Changes `text`. */
struct error *printed_stack_add(printed_stack *stack, struct profile *profile, char *text);

/* The same from "ADDRESS NAME+OFFSET (MODULE)". */
struct error *printed_stack_add_addressed(printed_stack *stack, struct profile *profile, char *text);

/* Whether `text` is a hexadecimal address of at most 64 bits, alone or before a blank. */
bool starts_with_address(const char *text);

/*
 * For tools that print no modules. If a frame from `first` on is an entry into the kernel, marks the frames
 * from `first` up to it as the kernel's, and returns true.
 */
bool printed_stack_find_kernel(printed_stack *stack, const struct profile *profile, size_t first);

/* Returns the stack, under `parent`, and empties `stack`. */
stack_id printed_stack_take(printed_stack *stack, struct profile *profile, stack_id parent);
