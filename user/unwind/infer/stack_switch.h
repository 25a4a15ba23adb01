/* Recognises the instructions by which code moves to another stack, or starts a fiber. */
#pragma once

#include "unwind/infer/instruction.h"

/* Whether it gives the stack pointer a value that does not come from the current frame. */
bool loads_stack_pointer(const struct machine *machine, const struct instruction *instruction);

/* False if no instruction in the bytes can do so. It is much faster than decoding them. */
bool may_load_stack_pointer(const struct machine *machine, const uint8_t *bytes, size_t size);

/*
 * `bytes` is straight-line code that ends by loading the stack pointer. Returns the offset of the first
 * instruction that takes on a register of the other context.
 */
uint32_t find_start_of_jump(const struct machine *machine, const uint8_t *bytes, uint32_t size);

/*
 * The size of the fiber trampoline at `bytes`, or 0. That is code which calls a function through a register
 * that it never set, although a real caller would own that register, and which does not return.
 */
uint32_t fiber_entry_size(const struct machine *machine, const uint8_t *bytes, size_t size);

/*
 * Whether the code at `offset` is where makecontext or Boost.Context has a fiber's first function return to.
 * The library writes its address on the new stack, so no call comes before it.
 */
bool is_fiber_exit(const struct machine *machine, const uint8_t *bytes, size_t size, size_t offset);

/* How much that looks at on either side of `offset`. */
#define FIBER_EXIT_REACH 16
