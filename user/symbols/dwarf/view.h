/*
 * Gives libdw one unit of a DWARF file at a time. Given a whole file, libdw reads or maps all of it, keeps
 * what it has parsed, and opens the paths that the file names. A view is an ELF image in memory with one
 * unit. Only that unit's parts of the other sections are read, and there is no link to any other file.
 */
#pragma once

#include <elf.h>
#include <elfutils/libdw.h>

#include "base/cursor.h"
#include "base/hashmap.h"
#include "base/vec.h"
#include "memory/budget.h"
#include "object/object.h"

enum dwarf_section {
	DWARF_INFO,
	DWARF_ABBREV,
	DWARF_STR,
	DWARF_STR_OFFSETS,
	DWARF_LINE,
	DWARF_LINE_STR,
	DWARF_ADDR,
	DWARF_RANGES,
	DWARF_RNGLISTS,
	DWARF_SECTIONS
};

struct dwarf_file {
	struct object *object;
	struct memory_budget *memory; /* may be NULL */
	struct lazy_section *sections[DWARF_SECTIONS];
	VEC(uint64_t) unit_ends; /* of the units that have been stepped over */
	struct hashmap views;    /* the offset of a unit -> struct dwarf_view */
};

/* A section from `start` on. */
struct dwarf_slice {
	struct lazy_section *section;
	uint64_t start;
};

struct dwarf_view {
	struct dwarf_file *file;
	struct dwarf_slice slices[DWARF_SECTIONS];
	uint64_t size; /* of the unit, with its header */
	uint16_t version;
	uint8_t offset_size;
	uint8_t address_size;
	bool is_split;
	uint64_t split_id;        /* what ties a skeleton to its split unit; else 0 */
	uint64_t split_base_addr; /* the skeleton's low address, from which ranges count */
	uint64_t rnglists_base;
	Dwarf_Die root;

	Dwarf *dwarf;
	Elf *elf;
	struct {
		Elf64_Ehdr file;
		Elf64_Shdr sections[DWARF_SECTIONS + 2];
		char names[256];
	} image;
};

/* `suffix` is "" or ".dwo". NULL if the units cannot be read. `object` must outlive the file. */
struct dwarf_file *dwarf_file_open(struct object *object, const char *suffix, struct memory_budget *memory);
void dwarf_file_free(struct dwarf_file *file);

/* The bounds of the unit that holds the byte at `offset` of .debug_info. */
bool dwarf_file_unit_at(struct dwarf_file *file, uint64_t offset, uint64_t *start, uint64_t *end);

/* As dwarf_view_open(), but the file keeps the view until it is trimmed or shrunk. */
struct dwarf_view *dwarf_file_view(struct dwarf_file *file, uint64_t unit_offset);

/* Frees cached data if there is much of it. If it returns true, views must be asked for again. */
bool dwarf_file_trim(struct dwarf_file *file);

/* Frees the views and the cached data, however little there is. Takes NULL. */
void dwarf_file_shrink(struct dwarf_file *file);

/* The sections of the unit at `unit_offset`, for dwarf_view_open(). */
void dwarf_file_slices(struct dwarf_file *file, uint64_t unit_offset, struct dwarf_slice *slices);

/* Reads the root entry alone. The caller closes it. NULL if the unit is broken. */
struct dwarf_view *dwarf_view_open(struct dwarf_file *file, const struct dwarf_slice *slices);
void dwarf_view_close(struct dwarf_view *view);

/* Reads part of a section. Returns its first byte, or NULL. */
const uint8_t *dwarf_view_load(struct dwarf_view *view, enum dwarf_section section, uint64_t offset,
			       uint64_t size);

/* Reads the entry at `offset` of the unit, and whatever else lies before `end`, such as its children. */
bool dwarf_view_entry(struct dwarf_view *view, uint64_t offset, uint64_t end, Dwarf_Die *entry);

/* Read all the unit's entries, for a walk over them; and give their memory back after it. */
bool dwarf_view_load_entries(struct dwarf_view *view);
void dwarf_view_drop_entries(struct dwarf_view *view);

/* The number in an attribute as it is stored, with no base added and no reference followed. */
bool dwarf_view_number(const struct dwarf_view *view, const Dwarf_Attribute *attribute, uint64_t *number);

/* The same for an attribute of the root; false if it has none. */
bool dwarf_view_root_number(struct dwarf_view *view, unsigned int name, uint64_t *number);

/* Reads the table that begins with a length at `offset`, such as a line program. Empty on failure. */
struct cursor dwarf_view_load_table(struct dwarf_view *view, enum dwarf_section section, uint64_t offset);

/* Calls `visit` for each address range of an entry, until it returns true; returns whether it did. */
bool dwarf_view_each_range(struct dwarf_view *view, Dwarf_Die *entry,
			   bool (*visit)(void *context, uint64_t start, uint64_t end), void *context);
