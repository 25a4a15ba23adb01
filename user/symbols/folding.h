/*
 * Finds the functions that share their code with others. A linker or a compiler folds identical functions
 * into one, and then nothing says which of them was called.
 */
#pragma once

#include "symbols/demangle.h"
#include "symbols/dwarf/names.h"
#include "symbols/symbol_table.h"

struct folding {
	struct symbol_table *symbols;
	struct demangler *demangler;
	struct dwarf_names *dwarf; /* tells an alias, which has no definition. May be NULL */
};

/*
 * `name` is the demangled name of the function that starts at `elf_addr`. Returns the name with a mark, such
 * as "price [folded with cost]", or NULL if all of the function's symbols are aliases. The demangler keeps
 * it.
 */
const char *folding_mark(const struct folding *folding, uint64_t elf_addr, const char *name);
