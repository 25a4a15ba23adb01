/* Reads the goroutines of a process that goes on running. */
#pragma once

#include "runtimes/async.h"
#include "runtimes/go/layout.h"
#include "runtimes/go/sites.h"

/* What recognise() leaves. */
struct go_file {
	struct object *object;
};

/* An instance's `state`. Zero is ready. */
struct goroutines {
	struct go_table *table;
	struct goroutine_layout layout;
	bool has_layout;
	uint64_t root_elf_addr;
	uint64_t list_addr;
	unsigned int failed_searches;
	uint64_t items; /* of the list, in this round */
	struct go_sites sites;
};

extern const struct task_reader goroutine_reader;

void goroutines_free(struct goroutines *goroutines);
