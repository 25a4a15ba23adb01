#include "symbols/dwarf/lines.h"

#include <dwarf.h>

#include "base/buffer.h"
#include "base/search.h"

#define MAX_FILES (1u << 16)
#define MAX_PATH 4096

#define NO_FILE UINT32_MAX

struct line_row {
	uint64_t elf_addr;
	uint32_t line;
	uint32_t file; /* NO_FILE: a gap starts here */
};

/* libdw joins a file to its folder; only the first folder is the unit's, and the others may be relative to
 * it. */
static const char *keep_path(const char *path, const char *unit_folder, struct interner *strings)
{
	CLEANUP(buffer_free) struct buffer whole = { 0 };
	size_t folder_len = strlen(unit_folder);

	if (strnlen(path, MAX_PATH) == MAX_PATH || !strcmp(path, "???"))
		return "";
	if (*path != '/' && folder_len &&
	    (strncmp(path, unit_folder, folder_len) != 0 || path[folder_len] != '/'))
		buffer_printf(&whole, "%s/", unit_folder);
	buffer_puts(&whole, path);
	return interner_text(strings, interner_add(strings, buffer_text(&whole)));
}

static void copy_rows(struct dwarf_lines *lines, Dwarf_Lines *table, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		Dwarf_Line *from = dwarf_onesrcline(table, i);
		struct line_row row = { .file = NO_FILE };
		Dwarf_Files *files;
		bool is_end = true;
		size_t file;
		int line;

		dwarf_lineaddr(from, &row.elf_addr);
		dwarf_lineendsequence(from, &is_end);
		if (!is_end && !dwarf_line_file(from, &files, &file) && !dwarf_lineno(from, &line)) {
			row.file = file;
			row.line = line;
		}
		/* Of several rows at one address, the last holds the instruction. */
		if (lines->rows.len && VEC_LAST(&lines->rows).elf_addr == row.elf_addr)
			lines->rows.len--;
		if (!lines->rows.len || VEC_LAST(&lines->rows).line != row.line ||
		    VEC_LAST(&lines->rows).file != row.file)
			VEC_PUSH(&lines->rows, row);
	}
}

static void copy_table(struct dwarf_lines *lines, struct dwarf_links *links, struct dwarf_view *view,
		       uint64_t offset, struct interner *strings)
{
	const char *folder = dwarf_links_string(links, view, &view->root, DW_AT_comp_dir);
	size_t row_count, file_count;
	Dwarf_Lines *table;
	Dwarf_Files *files;

	if (!dwarf_line_paths_load(view, offset, &lines->checksums) ||
	    dwarf_getsrclines(&view->root, &table, &row_count) ||
	    dwarf_getsrcfiles(&view->root, &files, &file_count))
		return;
	if (!folder || strlen(folder) >= MAX_PATH)
		folder = "";
	for (size_t i = 0; i < MIN(file_count, MAX_FILES); i++) {
		const char *path = dwarf_filesrc(files, i, NULL, NULL);

		VEC_PUSH(&lines->files, path ? keep_path(path, folder, strings) : "");
	}
	copy_rows(lines, table, row_count);
}

void dwarf_lines_read(struct dwarf_lines *lines, struct dwarf_links *links, const struct dwarf_view *unit,
		      struct interner *strings)
{
	if (lines->is_read)
		return;
	/* A view of its own, because libdw keeps a line table until the view is closed. */
	struct dwarf_view *view = dwarf_view_open(unit->file, unit->slices, false);
	uint64_t offset;

	if (view && dwarf_view_root_number(view, DW_AT_stmt_list, &offset) &&
	    dwarf_view_load_table(view, DWARF_LINE, offset))
		copy_table(lines, links, view, offset, strings);
	lines->is_read = lines->files.len || object_is_readable(unit->file->object);
	dwarf_view_close(view);
}

const char *dwarf_lines_file(const struct dwarf_lines *lines, uint64_t index)
{
	return index < lines->files.len ? lines->files.items[index] : "";
}

uint64_t dwarf_lines_checksum(const struct dwarf_lines *lines, const char *path)
{
	for (size_t i = 0; i < MIN(lines->files.len, lines->checksums.len); i++)
		if (!strcmp(lines->files.items[i], path))
			return lines->checksums.items[i];
	return 0;
}

void dwarf_lines_find(const struct dwarf_lines *lines, uint64_t elf_addr, struct source_frame *frame)
{
	size_t count = COUNT_UP_TO(&lines->rows, elf_addr);

	if (!count)
		return;
	frame->file = dwarf_lines_file(lines, lines->rows.items[count - 1].file);
	frame->line = lines->rows.items[count - 1].line;
}

void dwarf_lines_free(struct dwarf_lines *lines)
{
	VEC_FREE(&lines->rows);
	VEC_FREE(&lines->files);
	VEC_FREE(&lines->checksums);
}
