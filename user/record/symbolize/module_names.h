/* The symbol thread's part of a module: its symbols, and the addresses that were looked up so far. */
#pragma once

#include <pthread.h>

#include "base/hashmap.h"
#include "base/vec.h"
#include "symbols/jit/jit.h"
#include "symbols/symbolizer.h"
#include "unwind/unwinder.h"

/* The result of one lookup: `count` entries of module_names.frames from `first` on. */
struct named_address {
	uint32_t first;
	uint32_t count;
	uint64_t function_elf_addr;
	uint32_t function_size; /* 0 if unknown */
};

/* Set `symbolizer` for a file, or `jit` for generated code; the rest starts as zero. */
struct module_names {
	/* The symbol thread holds it while it uses these names, or the module's object or unwinder. The
	 * tracker takes it to unload them, and never waits for it. */
	pthread_mutex_t lock;

	struct symbolizer *symbolizer;
	struct jit_symbols *jit;
	struct hashmap by_elf_addr; /* to a position in `addresses`, plus one */
	VEC(struct named_address) addresses;
	VEC(struct source_frame) frames;
	bool has_guesses;        /* some were looked up without the file */
	bool lacks_dwarf;        /* some were looked up without memory for the DWARF */
	struct hashmap deferred; /* the addresses for whose symbols there was no memory */
	uint64_t lookups;        /* that were not answered from `addresses` */

	bool has_retired_note;
	struct symbol_note retired_note;
};

/*
 * `object` and `unwinder` are the module's; `unwinder` may be NULL. The result is valid until the next
 * lookup. If the address has no name, `count` is 0 and the function's start is a best effort.
 */
struct named_address module_names_lookup(struct module_names *names, struct object *object,
					 struct unwinder *unwinder, uint64_t elf_addr);

/* Names the deferred addresses, in one pass over the symbol tables that keeps only their symbols. */
void module_names_retry(struct module_names *names, struct object *object, struct unwinder *unwinder);

/* Whether a debug file is on its way, or the lock is taken. Never waits. */
bool module_names_is_waiting(struct module_names *names);

/* Why names were missing. False for a module that has no source of names. Takes the lock. */
bool module_names_note(struct module_names *names, const char *program, struct symbol_note *note);

/* Frees the answers and all that was read for them. The file must be readable, to give them again. */
void module_names_forget(struct module_names *names);

/* Frees all but the note. Nothing can be looked up afterwards. */
void module_names_retire(struct module_names *names, const char *program);

void module_names_release_files(struct module_names *names);

/* The module's file can be read again, at `path` below `root_fd`. */
void module_names_reopen(struct module_names *names, int root_fd, const char *path);
void module_names_free(struct module_names *names);
