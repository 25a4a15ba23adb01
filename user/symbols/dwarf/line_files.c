#include "symbols/dwarf/line_files.h"

#include <dwarf.h>

#include "base/buffer.h"

#define MAX_ENTRIES (1u << 16)
#define MAX_PATH 4096

struct listed_path {
	struct lazy_section *section; /* that has the name; NULL if there is none */
	uint64_t offset;
	uint64_t folder;
	uint64_t checksum;
	const char *whole; /* once it has been asked for */
};

struct list_reader {
	const struct dwarf_view *view;
	struct cursor *in;
	size_t offset_size;
};

static void read_name(const struct list_reader *reader, uint64_t form, struct listed_path *path)
{
	if (form == DW_FORM_string) {
		path->section = reader->view->slices[DWARF_LINE].section;
		path->offset = reader->in->at - lazy_section_bytes(path->section);
		cursor_string(reader->in);
	} else {
		path->section =
			reader->view->slices[form == DW_FORM_strp ? DWARF_STR : DWARF_LINE_STR].section;
		path->offset = cursor_unsigned(reader->in, reader->offset_size);
	}
}

/* Of a longer value, the first 8 bytes. */
static uint64_t read_number(struct cursor *in, uint64_t form)
{
	static const uint8_t sizes[] = { [DW_FORM_data1] = 1,
					 [DW_FORM_data2] = 2,
					 [DW_FORM_data4] = 4,
					 [DW_FORM_data8] = 8,
					 [DW_FORM_data16] = 16 };

	if (form == DW_FORM_udata)
		return cursor_uleb(in);
	if (form == DW_FORM_block)
		return cursor_unsigned(in, cursor_uleb(in));
	if (form < ARRAY_LEN(sizes) && sizes[form])
		return cursor_unsigned(in, sizes[form]);
	cursor_fail(in);
	return 0;
}

static void read_field(const struct list_reader *reader, uint64_t kind, uint64_t form,
		       struct listed_path *path)
{
	struct listed_path skipped; /* such as a file's whole source */

	if (form == DW_FORM_string || form == DW_FORM_line_strp || form == DW_FORM_strp) {
		read_name(reader, form, kind == DW_LNCT_path ? path : &skipped);
		return;
	}

	uint64_t number = read_number(reader->in, form);

	if (kind == DW_LNCT_directory_index)
		path->folder = number;
	else if (kind == DW_LNCT_MD5 && form == DW_FORM_data16)
		path->checksum = number;
}

/* Version 5: the kinds and forms of an entry's fields, then the entries. */
static void read_described_list(const struct list_reader *reader, struct listed_paths *list)
{
	uint64_t kinds[UINT8_MAX], forms[UINT8_MAX];
	struct cursor *in = reader->in;
	size_t fields = cursor_u8(in);

	for (size_t i = 0; i < fields; i++) {
		kinds[i] = cursor_uleb(in);
		forms[i] = cursor_uleb(in);
	}
	for (uint64_t left = cursor_uleb(in); left && fields && !in->failed; left--) {
		struct listed_path path = { 0 };

		for (size_t i = 0; i < fields; i++)
			read_field(reader, kinds[i], forms[i], &path);
		if (list->len < MAX_ENTRIES)
			VEC_PUSH(list, path);
	}
}

/* Before version 5: names up to an empty one, numbered from 1. A file has its folder, time and size. */
static void read_plain_list(const struct list_reader *reader, bool has_files, struct listed_paths *list)
{
	struct cursor *in = reader->in;

	VEC_PUSH(list, (struct listed_path){ 0 });
	while (cursor_left(in) && *in->at) {
		struct listed_path path = { 0 };

		read_name(reader, DW_FORM_string, &path);
		if (has_files) {
			path.folder = cursor_uleb(in);
			cursor_uleb(in);
			cursor_uleb(in);
		}
		if (list->len < MAX_ENTRIES)
			VEC_PUSH(list, path);
	}
	cursor_u8(in);
}

void line_files_read(struct line_files *files, const struct dwarf_view *view, struct cursor *header,
		     uint16_t version, size_t offset_size)
{
	struct list_reader reader = { view, header, offset_size };

	if (version >= 5) {
		read_described_list(&reader, &files->folders);
		read_described_list(&reader, &files->files);
	} else {
		read_plain_list(&reader, false, &files->folders);
		read_plain_list(&reader, true, &files->files);
	}
}

static bool lies_in(const char *folder, const char *parent)
{
	size_t len = strlen(parent);

	return !strncmp(folder, parent, len) && (!folder[len] || folder[len] == '/');
}

/* A name may be relative to its folder, and that to the unit's. False if a part cannot be read. */
static bool join_path(const struct line_files *files, const struct listed_path *file, struct buffer *whole)
{
	const char *name = lazy_section_string(file->section, file->offset);

	if (!name || file->folder >= files->folders.len)
		return false;

	const struct listed_path *listed = &files->folders.items[file->folder];
	const char *folder = listed->section ? lazy_section_string(listed->section, listed->offset) : "";

	if (!folder || strlen(folder) + strlen(name) >= MAX_PATH)
		return false;
	if (*name != '/' && *folder != '/' && *files->unit_folder && !lies_in(folder, files->unit_folder))
		buffer_printf(whole, "%s/", files->unit_folder);
	if (*name != '/' && *folder)
		buffer_printf(whole, "%s/", folder);
	buffer_puts(whole, name);
	return true;
}

const char *line_files_path(struct line_files *files, uint64_t index)
{
	CLEANUP(buffer_free) struct buffer whole = { 0 };

	if (index >= files->files.len)
		return "";

	struct listed_path *file = &files->files.items[index];

	if (!file->whole && join_path(files, file, &whole))
		file->whole =
			interner_text(files->strings, interner_add(files->strings, buffer_text(&whole)));
	return file->whole ?: "";
}

uint64_t line_files_checksum(const struct line_files *files, const char *path)
{
	VEC_EACH(file, &files->files) {
		CLEANUP(buffer_free) struct buffer whole = { 0 };

		if (file->checksum && join_path(files, file, &whole) && !strcmp(buffer_text(&whole), path))
			return file->checksum;
	}
	return 0;
}

void line_files_free(struct line_files *files)
{
	VEC_FREE(&files->folders);
	VEC_FREE(&files->files);
}
