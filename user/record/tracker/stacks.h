/* From a sample to its thread and its stack in the current window. */
#pragma once

#include "record/labels/program_labels.h"
#include "record/tracker/runtime_frames.h"
#include "record/window.h"

enum {
	RECENT_CHAINS = 16384
};

/* Callers repeat far more often than leaves, so a chain of them is looked up by its hash. */
struct recent_chain {
	uint64_t hash;
	node_id node;
	uint32_t window_serial;
};

/* A caller in the last stack that was added frame by frame. */
struct last_caller {
	uint64_t hash; /* of the window, and the callers up to this one */
	node_id node;
};

/* Set the fields up to `reads_command_lines`; the rest starts as zero. */
struct stacks {
	struct frames frames;
	struct container_registry *containers;
	struct window *window;
	uint64_t settled_ns;      /* the end of the recording's first second */
	bool reads_command_lines; /* BPF sends none */

	struct runtime_frames runtime_frames;
	struct program_labels labels;
	struct recent_chain *recent_chains;
	VEC(struct last_caller) last_callers; /* root first */
};

/* Also counts the sample in the window's stats. For `asleep`, see frames_resolve(). */
node_id stacks_add(struct stacks *stacks, struct process *process, const struct sample *sample,
		   const struct unwind_state *asleep);

/* Continues `node` with the waker's name, and its frames from the leaf on. */
node_id stacks_add_waker(struct stacks *stacks, node_id node, const struct sample *sample);

node_id stacks_add_label(struct stacks *stacks, node_id node, const char *label);

/* The process of a sample, with what the sample tells of it. */
struct process *stacks_process(struct stacks *stacks, const struct sample *sample);

/* `command_line` may be NULL. */
thread_id stacks_thread(struct stacks *stacks, const struct sample_record *record, const char *command_line);

void stacks_free(struct stacks *stacks);
