/* Walks the symbol tables of an object, a piece at a time, without keeping them. Thread-safe. */
#pragma once

#include <elf.h>

#include "object/object.h"

/* Calls `visit` for each entry of ".symtab" or ".dynsym", in order. False if the table cannot be read. */
bool elf_symbols_each_entry(struct object *object, const char *table,
			    void (*visit)(void *context, const Elf64_Sym *entry), void *context);

/* The name of the string section that belongs to `table`. */
const char *elf_symbols_strings_name(const char *table);

/* False if there is no such entry. */
bool elf_symbols_entry(struct object *object, const char *table, uint64_t index, Elf64_Sym *entry);

struct elf_symbol {
	const char *name; /* valid during the call */
	uint64_t elf_addr;
	uint64_t size;
	bool is_function;
};

/* Calls `visit` for each symbol that .symtab or .dynsym defines: twice, if both do. */
void elf_symbols_each(struct object *object, void (*visit)(void *context, const struct elf_symbol *symbol),
		      void *context);
