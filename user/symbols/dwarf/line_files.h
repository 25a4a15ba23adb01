/*
 * The files that a line table lists. A unit names hundreds and few are sampled, so paths are made on demand.
 */
#pragma once

#include "base/cursor.h"
#include "base/interner.h"
#include "symbols/dwarf/view.h"

struct listed_paths {
	struct listed_path *items;
	size_t len;
	size_t capacity;
};

/* Zero is empty. It refers to the sections of the unit's file, and to no view. */
struct line_files {
	struct listed_paths folders;
	struct listed_paths files;
	const char *unit_folder;
	struct interner *strings; /* gets the paths */
};

/* Reads both lists from `header`, which lies in the view's .debug_line. Set the last two fields first. */
void line_files_read(struct line_files *files, const struct dwarf_view *view, struct cursor *header,
		     uint16_t version, size_t offset_size);

/* "" if there is no such file. */
const char *line_files_path(struct line_files *files, uint64_t index);

/* The first 8 bytes of the file's MD5, in little-endian order; 0 if the table has none for this path. */
uint64_t line_files_checksum(const struct line_files *files, const char *path);
void line_files_free(struct line_files *files);
