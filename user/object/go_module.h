/* Finds the Go runtime's data in a file that may have no symbols, however it was linked. */
#pragma once

#include "object/object.h"

enum go_format {
	GO_FORMAT_UNKNOWN,
	GO_FORMAT_1_16,
	GO_FORMAT_1_18, /* offsets in place of pointers */
	GO_FORMAT_1_20, /* each function has its first line */
};

/* Sets `*pclntab` to the bytes from the table's header to the end of its section. */
enum go_format go_find_pclntab(struct object *object, struct object_section *pclntab);

/* Whether the bytes that go_find_pclntab() gave are still where they were. */
bool go_pclntab_is_loaded(struct object *object, const struct object_section *pclntab);

/*
 * Whether it is certain that no function's name ends in `name`, a short text. It keeps no section in memory.
 * Call it only for a file of Go 1.18 or later.
 */
bool go_lacks_function(struct object *object, const char *name);

/* The address of the runtime's record of the module whose table is at `pclntab_elf_addr`, or 0. */
uint64_t go_find_module(struct object *object, uint64_t pclntab_elf_addr, uint64_t names_elf_addr);

/* A pointer as it would be with the file loaded at its own addresses, or 0. */
uint64_t go_read_pointer(struct object *object, uint64_t elf_addr);
