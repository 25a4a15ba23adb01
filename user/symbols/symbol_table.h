/* The function symbols of one object, merged from all its tables. Names are read when they are asked for. */
#pragma once

#include "base/vec.h"
#include "object/object.h"

#define SYMBOL_TABLE_SOURCES 4
#define MAX_ALIASES 64

typedef VEC(uint64_t) elf_addr_list;

/* Zero is empty. */
struct symbol_table {
	const elf_addr_list
		*only; /* if set, only symbols whose size covers one of these are added. Ascending */
	VEC(struct symbol_entry) entries;
	struct lazy_section *strings[SYMBOL_TABLE_SOURCES];
	struct lazy_section *dynamic_strings; /* one of them, or NULL */
	size_t source_count;
	bool lists_static_functions; /* so it probably lists every function */
	bool has_folding_linker;     /* gold, lld or mold, which can fold identical functions */
};

struct symbol {
	const char *name; /* raw; lives as long as the table */
	uint64_t elf_addr;
	uint32_t size; /* 0 if the table gives none */
};

/* Adds ".symtab" or ".dynsym" of `source`, which must outlive the table. */
void symbol_table_add(struct symbol_table *table, struct object *source, const char *section);

/* The innermost symbol whose size covers the address; of several aliases, the public one. */
bool symbol_table_find(struct symbol_table *table, uint64_t elf_addr, struct symbol *symbol);

/* The symbol without a size just below the address, if there is evidence that its code reaches that far. */
bool symbol_table_find_unsized(struct symbol_table *table, struct object *object, uint64_t elf_addr,
			       struct symbol *symbol);

struct symbol_alias {
	const char *name; /* raw; valid during the visit */
	bool is_static;
	bool is_weak;
};

/* Visits up to MAX_ALIASES function symbols with one size that start at the address, if there are several. */
void symbol_table_each_alias(struct symbol_table *table, uint64_t elf_addr,
			     void (*visit)(void *context, const struct symbol_alias *alias), void *context);

/* Reads the names now, because their files are about to be closed. */
void symbol_table_read_names(struct symbol_table *table);
void symbol_table_free(struct symbol_table *table);
