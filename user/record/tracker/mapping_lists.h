/* Which mappings of a process BPF may walk by itself, and when to tell it again. */
#pragma once

#include "record/tracker/process_runtimes.h"

/* What the recording keeps with a process that it has sampled. */
struct process_extras {
	struct published_list list;
	struct module *jit; /* NULL until a sample has run in generated code */
	struct process_runtimes runtimes;
	size_t queued_at; /* in lists.wanted, plus one; or 0 */
	bool must_bind;
};

/* Set `modules`; the rest starts as zero. */
struct mapping_lists {
	struct module_cache *modules;
	VEC(struct process *) wanted;
	VEC(struct mapping_list_entry) entries;
};

struct process_extras *process_extras(struct process *process);

/* BPF lacked something of the process, or has something out of date. */
void mapping_lists_want(struct mapping_lists *lists, struct process *process);

/* Publishes the wanted lists, as they stand at `horizon_ns`. One that waits for a table stays wanted. */
void mapping_lists_publish(struct mapping_lists *lists, uint64_t horizon_ns);

/* For processes.detach, with the lists as its context. */
void mapping_lists_detach(struct mapping_lists *lists, struct process *process);
void mapping_lists_free(struct mapping_lists *lists);
