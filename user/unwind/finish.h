/* Finishing a walk in userspace, over a copied stack or the stack of a sleeping thread. */
#pragma once

#include "base/vec.h"
#include "host/target_memory.h"
#include "include/records.h"
#include "include/unwind_rule.h"
#include "include/unwind_state.h"

struct copied_range {
	uint64_t address;
	uint64_t size;
	const uint8_t *bytes;
};

/* Zero is empty. Call stack_memory_reset(), then fill `ranges` if the stack is a copy. */
struct stack_memory {
	VEC(struct copied_range) ranges;
	struct target_memory *live;
	struct copied_range current;
};

/* Prepares for another stack: that of a sleeping thread in `live`, or a copy if `live` is NULL. */
void stack_memory_reset(struct stack_memory *memory, struct target_memory *live);
bool stack_memory_read(struct stack_memory *memory, __u64 address, __u64 *word);
void stack_memory_free(struct stack_memory *memory);

/* The address that names the frame at `state`, whose rule is `rule`. */
uint64_t finish_frame_addr(const struct unwind_state *state, const struct unwind_rule *rule);

uint64_t finish_stack_pointer(const struct unwind_state *state);

/* Moves `state` to the caller, or says why the walk ends here. */
enum walk_stop finish_step(struct unwind_state *state, struct unwind_rule rule, struct stack_memory *memory);
