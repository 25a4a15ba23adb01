#include "symbols/dwarf/lines.h"

#include <dwarf.h>

#include "base/search.h"

#define MAX_FOLDER 4096
#define STRETCH_BYTES 512
#define MAX_STRETCHES (1u << 18)
#define MAX_OVERLAPS 16

struct line_row {
	uint64_t elf_addr;
	uint32_t line;
	uint32_t file;
};

/* Rows with ascending addresses. The instructions at `offset` of the program make those after the first. */
struct line_stretch {
	struct line_row first;
	uint64_t end_addr;
	uint32_t offset;
	uint32_t size;
};

enum step {
	STEP_ROW,
	STEP_SEQUENCE_END, /* the row's address is the first one after the code */
	STEP_PROGRAM_END
};

static const struct line_row initial_row = { .line = 1, .file = 1 };

/* False at the end of a sequence. */
static bool run_extended(struct cursor *in, struct line_row *row)
{
	struct cursor instruction = cursor_split(in, cursor_uleb(in));
	uint8_t opcode = cursor_u8(&instruction);

	if (opcode == DW_LNE_set_address)
		row->elf_addr = cursor_unsigned(&instruction, cursor_left(&instruction));
	return opcode != DW_LNE_end_sequence;
}

static inline __attribute__((always_inline)) enum step next_row(const struct line_encoding *encoding,
								struct cursor *in, struct line_row *row)
{
	while (cursor_left(in)) {
		uint8_t opcode = cursor_u8(in);

		if (opcode >= encoding->opcode_base) {
			uint8_t special = opcode - encoding->opcode_base;

			row->elf_addr +=
				(uint64_t)(special / encoding->line_range) * encoding->instruction_size;
			row->line += encoding->line_base + special % encoding->line_range;
			return STEP_ROW;
		}
		switch (opcode) {
		case 0:
			if (!run_extended(in, row))
				return STEP_SEQUENCE_END;
			break;
		case DW_LNS_copy:
			return STEP_ROW;
		case DW_LNS_advance_pc:
			row->elf_addr += cursor_uleb(in) * encoding->instruction_size;
			break;
		case DW_LNS_advance_line:
			row->line += (uint32_t)cursor_sleb(in);
			break;
		case DW_LNS_set_file:
			row->file = cursor_uleb(in);
			break;
		case DW_LNS_const_add_pc:
			row->elf_addr +=
				(uint64_t)((UINT8_MAX - encoding->opcode_base) / encoding->line_range) *
				encoding->instruction_size;
			break;
		case DW_LNS_fixed_advance_pc:
			row->elf_addr += cursor_u16(in);
			break;
		default:
			for (size_t i = 0; i < encoding->operand_counts[opcode - 1]; i++)
				cursor_uleb(in);
		}
	}
	return STEP_PROGRAM_END;
}

/* Runs a sequence whose first row has been read. */
static void index_sequence(struct dwarf_lines *lines, struct cursor *in, const uint8_t *program,
			   struct line_row row)
{
	/* Linkers point the code that they have discarded at 0 or 1, or at the last address. */
	bool is_discarded = row.elf_addr <= 1 || row.elf_addr >= UINT64_MAX - 1;

	for (enum step step = STEP_ROW; step == STEP_ROW;) {
		struct line_stretch stretch = { row, row.elf_addr, .offset = in->at - program };

		do {
			step = next_row(&lines->encoding, in, &row);
			stretch.size = in->at - program - stretch.offset;
			if (step == STEP_PROGRAM_END || row.elf_addr < stretch.end_addr)
				break;
			stretch.end_addr = row.elf_addr;
		} while (step == STEP_ROW && stretch.size < STRETCH_BYTES);
		if (!is_discarded && stretch.end_addr > stretch.first.elf_addr &&
		    lines->stretches.len < MAX_STRETCHES)
			VEC_PUSH(&lines->stretches, stretch);
	}
}

/* Of two at one address, the later one in the program sorts last. */
static int compare_stretches(const void *left, const void *right)
{
	const struct line_stretch *a = left, *b = right;

	return compare_addresses(a, b) ?: COMPARE(a->offset, b->offset);
}

static void index_program(struct dwarf_lines *lines, struct cursor in)
{
	const uint8_t *program = in.at;

	lines->program_offset = program - lazy_section_bytes(lines->section);
	while (cursor_left(&in)) {
		struct line_row row = initial_row;

		if (next_row(&lines->encoding, &in, &row) == STEP_ROW)
			index_sequence(lines, &in, program, row);
	}
	VEC_SORT(&lines->stretches, compare_stretches);
}

static void read_encoding(struct line_encoding *encoding, struct cursor *header, uint16_t version)
{
	encoding->instruction_size = cursor_u8(header);
	cursor_take(header,
		    version >= 4 ? 2 : 1); /* operations in an instruction; whether rows are statements */
	encoding->line_base = (int8_t)cursor_u8(header);
	encoding->line_range = cursor_u8(header);
	encoding->opcode_base = cursor_u8(header);
	for (size_t opcode = 1; opcode < encoding->opcode_base; opcode++)
		encoding->operand_counts[opcode - 1] = cursor_u8(header);
	if (!encoding->line_range || !encoding->opcode_base)
		cursor_fail(header);
}

static void read_table(struct dwarf_lines *lines, const struct dwarf_view *unit, struct cursor table)
{
	size_t offset_size = cursor_u32(&table) == UINT32_MAX && cursor_u64(&table) ? 8 : 4;
	uint16_t version = cursor_u16(&table);

	cursor_take(&table, version >= 5 ? 2 : 0); /* the sizes of an address and of a segment */

	struct cursor header = cursor_split(&table, cursor_unsigned(&table, offset_size));

	read_encoding(&lines->encoding, &header, version);
	line_files_read(&lines->files, unit, &header, version, offset_size);
	if (header.failed || version < 2 || version > 5)
		line_files_free(&lines->files);
	else
		index_program(lines, table);
}

void dwarf_lines_read(struct dwarf_lines *lines, struct dwarf_links *links, struct dwarf_view *unit,
		      struct interner *strings)
{
	uint64_t offset;

	if (lines->is_read)
		return;

	const char *folder = dwarf_links_string(links, unit, &unit->root, DW_AT_comp_dir);

	if (!folder || strlen(folder) >= MAX_FOLDER)
		folder = "";
	lines->section = unit->slices[DWARF_LINE].section;
	lines->files.strings = strings;
	lines->files.unit_folder = interner_text(strings, interner_add(strings, folder));
	if (dwarf_view_root_number(unit, DW_AT_stmt_list, &offset))
		read_table(lines, unit, dwarf_view_load_table(unit, DWARF_LINE, offset));
	lines->is_read = lines->files.files.len || object_is_readable(unit->file->object);
}

static const struct line_stretch *find_stretch(const struct dwarf_lines *lines, uint64_t elf_addr)
{
	size_t count = COUNT_UP_TO(&lines->stretches, elf_addr);

	for (size_t back = 1; back <= count && back <= MAX_OVERLAPS; back++)
		if (elf_addr < lines->stretches.items[count - back].end_addr)
			return &lines->stretches.items[count - back];
	return NULL;
}

void dwarf_lines_find(struct dwarf_lines *lines, uint64_t elf_addr, struct source_frame *frame)
{
	const struct line_stretch *stretch = find_stretch(lines, elf_addr);
	const uint8_t *bytes =
		stretch ? lazy_section_load(lines->section, lines->program_offset + stretch->offset,
					    stretch->size)
			: NULL;

	if (!bytes)
		return;

	struct cursor in = cursor_over(bytes, stretch->size);
	struct line_row row = stretch->first, next = row;

	/* Of several rows at one address, the last holds the instruction. */
	while (next_row(&lines->encoding, &in, &next) == STEP_ROW && next.elf_addr <= elf_addr)
		row = next;
	frame->file = line_files_path(&lines->files, row.file);
	frame->line = row.line;
}

void dwarf_lines_free(struct dwarf_lines *lines)
{
	VEC_FREE(&lines->stretches);
	line_files_free(&lines->files);
}
