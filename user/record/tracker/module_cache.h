/* The tracker's cache of modules: opened when a sample first needs one, shared, and freed when unused. */
#pragma once

#include "record/module.h"
#include "record/symbolize/thread.h"
#include "tasks/file_backoff.h"
#include "tasks/processes.h"

/* Set the first four; the rest starts as zero. */
struct module_cache {
	const struct plan *plan;
	struct processes *processes;
	struct tables *tables;
	struct symbol_thread *symbol_thread;

	VEC(struct module *) all;
	struct hashmap by_key;
	struct hashmap by_status; /* from a file's stat data to its key, which saves reading it */
	struct file_backoff backoff;
	struct module *fixed[MODULE_KIND_COUNT];
	struct task_root *own_root;
	uint64_t last_serial;
	uint64_t seed;
	uint64_t probed_ns;
	uint64_t shortage_end_ns;
};

/* The one module of a kind that has no file: the kernel, labels, unmapped addresses. */
struct module *module_cache_fixed(struct module_cache *modules, enum module_kind kind);

/* The module of a file that `process` maps. Sets file->bias. After a problem that may pass, the mapping
 * stays without a module, and a later sample tries again. */
struct module *module_cache_of_file(struct module_cache *modules, struct process *process,
				    struct mapped_file *file);

/* A new module for the code that a process generates, with one user. `program` is the process's name. */
struct module *module_cache_new_jit(struct module_cache *modules, const char *program);

/* If the module's file was released or has a fault, gives it the one that `process` maps. */
void module_cache_reopen(struct module_cache *modules, struct module *module, struct process *process,
			 const struct mapped_file *file);

/* Counts a copied frame in the module. Returns true if that starts the build of its table. */
bool module_cache_want_table(struct module_cache *modules, struct module *module, uint64_t now_ns);

/* The same for a stack that did not fit in its copy: the table is built whatever the file's size. */
bool module_cache_demand_table(struct module_cache *modules, struct module *module, uint64_t now_ns);

/* Has the symbol thread close the module's files. A later sample reopens them. */
void module_cache_release(struct module_cache *modules, struct module *module);

/* Closes all that could keep a mount busy, after the last sample. */
void module_cache_release_all(struct module_cache *modules);

/* Call it only after the other threads have stopped. */
void module_cache_free(struct module_cache *modules);

/* The rest is for module_opening.c. */

struct module *module_cache_unreadable(struct module_cache *modules, const char *path,
				       enum file_problem problem);

/* The module of a file that had this very status, which saves reading it; or NULL. */
struct module *module_cache_by_status(struct module_cache *modules, const struct file_status *status,
				      const char *path);

/* The module with the same bytes and name, or a new one. Takes `object`. `process` is NULL for an image. */
struct module *module_cache_of_object(struct module_cache *modules, struct process *process,
				      struct object *object, const char *path,
				      const struct file_status *status);

uint64_t module_cache_status_key(const struct file_status *status, const char *path);

/* Notes whose root the module's files come through, and returns its descriptor; -1 if it is our own. */
int module_cache_adopt_root(struct module_cache *modules, struct module *module, struct process *process);
