/* The line table of one unit, copied out of libdw into a third of the space. */
#pragma once

#include "base/interner.h"
#include "symbols/dwarf/line_paths.h"
#include "symbols/dwarf/links.h"

/* Zero is "not read yet". */
struct dwarf_lines {
	VEC(struct line_row) rows;
	VEC(const char *) files;
	checksum_list checksums;
	bool is_read;
};

/* Does nothing the second time. The names of the files go into `strings`. */
void dwarf_lines_read(struct dwarf_lines *lines, struct dwarf_links *links, const struct dwarf_view *unit,
		      struct interner *strings);

/* "" if there is no such file. */
const char *dwarf_lines_file(const struct dwarf_lines *lines, uint64_t index);

/* 0 if the table has none for this path. */
uint64_t dwarf_lines_checksum(const struct dwarf_lines *lines, const char *path);

/* Sets the frame's file and line, if the table covers the address. */
void dwarf_lines_find(const struct dwarf_lines *lines, uint64_t elf_addr, struct source_frame *frame);
void dwarf_lines_free(struct dwarf_lines *lines);
