/* Runs the runtimes' walks in userspace, for the part of one sample that BPF did not walk. */
#pragma once

#include "record/tracker/process_runtimes.h"
#include "unwind/finish.h"

/* Zero is ready. */
struct runtime_walker {
	const struct sample_record *record;
	struct target_memory *target;
	struct stack_memory *stack;
	struct native_walk native;       /* of a sleeping thread; whoever walks its stack fills it in */
	VEC(struct walked_frame) frames; /* that stack */
	bool has_walked;                 /* for this record */
	struct runtime_host *host;
};

/* Call for each sample. */
void runtime_walker_begin(struct runtime_walker *walker, const struct sample_record *record,
			  struct target_memory *target, struct stack_memory *stack);

/* Call for each frame of a sleeping thread, from the leaf. `owner` claims the frame's code, or is NULL. */
void runtime_walker_pass(struct runtime_walker *walker, const struct process_runtimes *runtimes,
			 const struct runtime_instance *owner, const struct unwind_state *state);

/* Sets `*rule` for user frame number `native_frame`, which is at `state` in the instance's generated code.
 * For embedded code, `*rule` starts as the file's rule. */
enum walk_stop runtime_walker_find_rule(struct runtime_walker *walker,
					const struct runtime_instance *instance,
					const struct unwind_state *state, size_t native_frame,
					struct unwind_rule *rule);

/* Adds the heap frames if the thread is asleep. Returns the attachments that BPF would have sent for all
 * this. */
struct cursor runtime_walker_finish(struct runtime_walker *walker, const struct process_runtimes *runtimes,
				    bool is_asleep);
void runtime_walker_free(struct runtime_walker *walker);
