/* What is known of a Go program's file, and what has been found in one process that runs it. */
#pragma once

#include "runtimes/go/layout.h"
#include "runtimes/go/sites.h"
#include "runtimes/runtime.h"

/* What recognise() leaves. */
struct go_file {
	struct object *object;
	bool labels_are_map;
};

/* An instance's `state`. */
struct go_process {
	struct go_table *table;
	uint64_t root_elf_addr;
	struct goroutine_layout layout;
	bool has_layout;
	uint64_t list_addr;
	unsigned int failed_searches;
	uint64_t items; /* of the list, in this round */
	struct go_sites sites;
};

/* Call it before each use of the state: the file's table may have been unloaded since the last. */
void go_process_open(struct runtime_instance *instance);

/* These two give up after many failures, and cost nothing after a success. */
bool go_process_find_layout(struct runtime_instance *instance, struct target_memory *memory);
bool go_process_find_goroutines(struct runtime_instance *instance, struct target_memory *memory);

/* Why the goroutines were not found. NULL while the program may still be starting. */
const char *go_process_problem(const struct go_process *process);

void go_process_free(struct go_process *process);
