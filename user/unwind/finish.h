/* Going on with a walk in userspace, over a copied stack or that of a sleeping thread. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"
#include "include/records.h"
#include "include/unwind_rule.h"
#include "include/unwind_state.h"

struct stack_attachment {
	uint64_t address;
	uint64_t size;
	const uint8_t *bytes;
};

/* Set `attachments`, or `memory_fd`; the rest starts as zero. */
struct stack_memory {
	VEC(struct stack_attachment) attachments;
	int memory_fd; /* /proc/PID/mem, or -1 */

	struct stack_attachment current;
	struct buffer fetched;
};

/* Makes it ready for another stack. */
void stack_memory_reset(struct stack_memory *memory, int memory_fd);
void stack_memory_free(struct stack_memory *memory);

/* The address that names the frame at `state`, whose rule is `rule`. */
uint64_t finish_frame_addr(const struct unwind_state *state, const struct unwind_rule *rule);

uint64_t finish_stack_pointer(const struct unwind_state *state);

/* Moves `state` to the caller, or says why the walk ends here. */
enum walk_stop finish_step(struct unwind_state *state, struct unwind_rule rule, struct stack_memory *memory);
