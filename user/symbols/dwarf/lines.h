/*
 * The line table of one unit. libdw would keep and sort every row, which takes ten times as long as running
 * the table's program. This keeps a row of every few dozen, and runs the program on from there.
 */
#pragma once

#include "symbols/dwarf/line_files.h"
#include "symbols/dwarf/links.h"

/* What the header says about the instructions. */
struct line_encoding {
	uint8_t instruction_size;
	int8_t line_base;
	uint8_t line_range;
	uint8_t opcode_base;
	uint8_t operand_counts[UINT8_MAX];
};

/* Zero is "not read yet". */
struct dwarf_lines {
	struct lazy_section *section;
	uint64_t program_offset;
	struct line_encoding encoding;
	VEC(struct line_stretch) stretches; /* by address */
	struct line_files files;
	bool is_read;
};

/* Does nothing the second time. The names of the files go into `strings`. */
void dwarf_lines_read(struct dwarf_lines *lines, struct dwarf_links *links, struct dwarf_view *unit,
		      struct interner *strings);

/* Sets the frame's file and line, if the table covers the address. */
void dwarf_lines_find(struct dwarf_lines *lines, uint64_t elf_addr, struct source_frame *frame);
void dwarf_lines_free(struct dwarf_lines *lines);
