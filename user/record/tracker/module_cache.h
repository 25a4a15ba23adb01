/* The tracker's cache of code sources: opened when a sample first needs one, shared, and let go when idle. */
#pragma once

#include "record/module.h"
#include "record/symbolize/thread.h"
#include "tasks/processes.h"

/* Set the first four; the rest starts as zero. */
struct sources {
	struct processes *processes;
	struct tables *tables;
	struct namer *namer;
	const struct symbol_settings *settings;

	VEC(struct code_source *) all;
	struct hashmap by_key;
	struct hashmap by_status; /* a short cut that saves reading a file to know it */
	struct code_source *fixed[SOURCE_KIND_COUNT];
	struct task_root *own_root;
	uint64_t last_serial;
	uint64_t seed;
	uint64_t witnessed_ns;
};

/* The one source of a kind that has no file: the kernel, labels, unmapped addresses. */
struct code_source *sources_fixed(struct sources *sources, enum source_kind kind);

/* The source of a file that `process` maps. Sets file->bias. */
struct code_source *sources_of_file(struct sources *sources, struct process *process,
				    struct mapped_file *file);

/* A new source for the code that `process` generates, with one user. `program` is the process's name. */
struct code_source *sources_new_jit(struct sources *sources, struct process *process, const char *program);

/* If the source's file was released, gives it the one that `process` maps. */
void sources_reopen(struct sources *sources, struct code_source *source, struct process *process,
		    const struct mapped_file *file);

/* Notes that a copied stack ran through the source. Returns true if that has its table built. */
bool sources_want_table(struct sources *sources, struct code_source *source, uint64_t now_ns);

/* The same for a stack that a copy did not hold: the file need not earn its table. */
bool sources_demand_table(struct sources *sources, struct code_source *source, uint64_t now_ns);

/* Releases the files of finished processes, and frees what no window before `window_serial`'s still needs. */
void sources_tidy(struct sources *sources, uint64_t now_ns, uint64_t window_serial);

/* For when no other thread is left. */
void sources_free(struct sources *sources);
