/* Looks a name up in a file's GNU hash table. That takes a few small reads, so it suits every file. */
#pragma once

#include "object/elf_symbols.h"

/* False if the file does not export the name, or has no such table. `symbol->name` is `name`. */
bool exports_find(struct object *object, const char *name, struct elf_symbol *symbol);

/* The same, but gives an empty symbol if there is none. */
struct elf_symbol exports_lookup(struct object *object, const char *name);

/*
 * Reads an exported array of pointers into the file itself, as ELF addresses. Returns how many there are, up
 * to `limit`. This reads all relocations.
 */
size_t exports_read_pointers(struct object *object, const char *name, uint64_t *pointers, size_t limit);

/*
 * A program that uses a library's variable may have its own copy, and the library's is then dead. Returns the
 * ELF address of the library's pointer to the live one, or 0 if it has none. This reads all relocations.
 */
uint64_t exports_slot_of(struct object *object, const struct elf_symbol *variable);
