/*
 * Follows DWARF's links, within a file and to others: the one that dwz shares, .dwo files and .dwp packages.
 */
#pragma once

#include "symbols/debug_sources.h"
#include "symbols/dwarf/view.h"

struct dwarf_links {
	struct dwarf_file *file;
	struct debug_sources *sources;
	struct dwarf_file *shared;
	struct dwarf_file *package;
	bool has_sought_shared;
	bool has_sought_package;
	struct hashmap splits; /* the id of a skeleton -> struct dwarf_view */
	struct hashmap missing_splits;

	bool lacks_shared;
	bool lacks_split;
};

/* A string attribute of an entry, valid until the next trim; or NULL. */
const char *dwarf_links_string(struct dwarf_links *links, struct dwarf_view *view, Dwarf_Die *entry,
			       unsigned int name);

/* The name of a function or of an inlined call, mangled if it has a mangled name; or NULL. */
const char *dwarf_links_function_name(struct dwarf_links *links, struct dwarf_view *view, Dwarf_Die *entry);

/* The view that holds a unit's functions: its split unit if it has one that is found, else itself. */
struct dwarf_view *dwarf_links_split(struct dwarf_links *links, struct dwarf_view *unit);

/* Frees cached data if there is much of it. No view may be in use. */
void dwarf_links_trim(struct dwarf_links *links);

/* The same, however little there is. */
void dwarf_links_shrink(struct dwarf_links *links);

/* Closes the other files. They are looked for again when needed. */
void dwarf_links_close(struct dwarf_links *links);
