/* Looks a name up in a file's GNU hash table. That takes a few small reads, so it suits every file. */
#pragma once

#include "object/elf_symbols.h"

/* False if the file does not export the name, or has no such table. `symbol->name` is `name`. */
bool exports_find(struct object *object, const char *name, struct elf_symbol *symbol);
