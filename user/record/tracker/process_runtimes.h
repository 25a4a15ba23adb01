/* The runtimes that one process runs. */
#pragma once

#include "record/tracker/module_cache.h"

struct attached_runtime {
	struct module *module;
	struct runtime_instance instance;
};

/* Zero is none. */
struct process_runtimes {
	VEC(struct attached_runtime) all; /* at most MAX_PROCESS_RUNTIMES, each of another kind */
	size_t searched_mappings;         /* how many the process had at the last process_runtimes_search() */
};

/* For a module that holds a runtime, and that `file` maps. False if the process had that kind already. */
bool process_runtimes_attach(struct process_runtimes *runtimes, const struct module_cache *modules,
			     struct module *module, const struct mapped_file *file);

/*
 * A stack that starts in generated code cannot be walked until it is known whose code that is. This opens the
 * program, and the mapped files that are named like a runtime, and attaches those that are one. Returns
 * whether BPF has something new to learn.
 */
bool process_runtimes_search(struct process_runtimes *runtimes, struct module_cache *modules,
			     struct process *process);

/* Whether any of them has frames of its own, so that a stack's addresses do not say all. */
bool process_runtimes_have_frames(const struct process_runtimes *runtimes);

/* The runtime that claims generated code in this range; or NULL. */
struct attached_runtime *process_runtimes_owner(const struct process_runtimes *runtimes, uint64_t start,
						uint64_t end);
void process_runtimes_free(struct process_runtimes *runtimes);
