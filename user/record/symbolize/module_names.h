/* The symbol thread's part of a module: its symbols, and the addresses that were looked up so far. */
#pragma once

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
	struct symbolizer *symbolizer;
	struct jit_symbols *jit;
	struct hashmap by_elf_addr; /* to a position in `addresses`, plus one */
	VEC(struct named_address) addresses;
	VEC(struct source_frame) frames;
	bool has_guesses; /* some were looked up without the file */
};

/*
 * `object` and `unwinder` are the module's; `unwinder` may be NULL. The result is valid until the next
 * lookup. If the address has no name, `count` is 0 and the function's start is a best effort.
 */
struct named_address module_names_lookup(struct module_names *names, struct object *object,
					 struct unwinder *unwinder, uint64_t elf_addr);

void module_names_release_files(struct module_names *names);

/* The module's file can be read again, at `path` below `root_fd`. */
void module_names_reopen(struct module_names *names, int root_fd, const char *path);
void module_names_free(struct module_names *names);
