/* Atoms and strings in the target, and functions' names. The caller frees each result. */
#pragma once

#include "host/target_memory.h"

struct beam_atoms {
	uint64_t pages_addr; /* of the pointer to the table's pages */
	bool are_binaries;
};

/* NULL if it cannot be read. An atom is never freed, so it can be read at any later time. */
char *beam_atom_text(const struct beam_atoms *atoms, struct target_memory *memory, uint64_t index);

/* A list of characters, as UTF-8. NULL if the term is none. */
char *beam_string_text(struct target_memory *memory, uint64_t term);

/* As the module's own language writes it in a backtrace: lists:map/2, or Enum.map/2. */
NEVER_NULL char *beam_function_name(const char *module, const char *function, unsigned int arity);
