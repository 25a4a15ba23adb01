#include "symbols/dwarf/line_paths.h"

#include <dwarf.h>

#include "base/cursor.h"

#define MAX_PATH_BYTES (256u << 20)
#define ENTRY_OVERHEAD 128 /* of libdw's lists */

/* The totals of a line table's list of folders, or of its list of files. */
struct tally {
	uint64_t count;
	uint64_t bytes;
	uint64_t longest;
};

static bool count_path(struct tally *tally, const char *path)
{
	size_t len = path ? strlen(path) : MAX_PATH_BYTES;

	tally->count++;
	tally->bytes += len + ENTRY_OVERHEAD;
	tally->longest = MAX(tally->longest, len);
	return tally->bytes <= MAX_PATH_BYTES;
}

/* Before version 5: names up to an empty one, each followed by some numbers. */
static void count_plain_list(struct cursor *in, int numbers, struct tally *tally)
{
	while (cursor_left(in) && *in->at) {
		if (!count_path(tally, cursor_string(in)))
			cursor_fail(in);
		for (int i = 0; i < numbers; i++)
			cursor_uleb(in);
	}
	cursor_u8(in);
}

/* Steps over a value. Returns it if it is a string, NULL if that cannot be read, and "" for a number. */
static const char *read_value(struct dwarf_view *view, struct cursor *in, uint64_t form, size_t offset_size)
{
	static const uint8_t sizes[] = { [DW_FORM_data1] = 1,
					 [DW_FORM_data2] = 2,
					 [DW_FORM_data4] = 4,
					 [DW_FORM_data8] = 8,
					 [DW_FORM_data16] = 16 };

	if (form == DW_FORM_string)
		return cursor_string(in);
	if (form == DW_FORM_line_strp || form == DW_FORM_strp)
		return lazy_section_string(
			view->slices[form == DW_FORM_strp ? DWARF_STR : DWARF_LINE_STR].section,
			cursor_unsigned(in, offset_size));
	if (form == DW_FORM_udata)
		cursor_uleb(in);
	else if (form == DW_FORM_block)
		cursor_take(in, cursor_uleb(in));
	else if (form < ARRAY_LEN(sizes) && sizes[form])
		cursor_take(in, sizes[form]);
	else
		cursor_fail(in);
	return "";
}

/* Version 5: the kinds and forms of an entry's fields, then the entries. `checksums` may be NULL. */
static void count_described_list(struct dwarf_view *view, struct cursor *in, size_t offset_size,
				 struct tally *tally, checksum_list *checksums)
{
	uint64_t kinds[UINT8_MAX], forms[UINT8_MAX];
	size_t fields = cursor_u8(in);

	for (size_t i = 0; i < fields; i++) {
		kinds[i] = cursor_uleb(in);
		forms[i] = cursor_uleb(in);
	}
	for (uint64_t left = cursor_uleb(in); left && !in->failed; left--) {
		const char *path = NULL;

		for (size_t i = 0; i < fields; i++) {
			if (checksums && kinds[i] == DW_LNCT_MD5 && forms[i] == DW_FORM_data16) {
				struct cursor digest = *in;

				VEC_RESIZE(checksums, tally->count + 1);
				VEC_LAST(checksums) = cursor_u64(&digest);
			}
			/* Other strings, such as a file's whole source, are skipped unread. */
			if (kinds[i] != DW_LNCT_path &&
			    (forms[i] == DW_FORM_line_strp || forms[i] == DW_FORM_strp))
				cursor_take(in, offset_size);
			else if (kinds[i] != DW_LNCT_path)
				read_value(view, in, forms[i], offset_size);
			else
				path = read_value(view, in, forms[i], offset_size);
		}
		if (!count_path(tally, path))
			cursor_fail(in);
	}
}

/* At least as many as the files that the program defines, however libdw divides it into instructions. */
static uint64_t possible_definitions(struct cursor program)
{
	uint64_t count = 0;

	while (cursor_left(&program))
		count += cursor_u8(&program) == DW_LNE_define_file;
	return count;
}

bool dwarf_line_paths_load(struct dwarf_view *view, uint64_t offset, checksum_list *checksums)
{
	const struct dwarf_slice *slice = &view->slices[DWARF_LINE];
	struct cursor in = cursor_over(lazy_section_bytes(slice->section), lazy_section_size(slice->section));
	struct tally folders = { 0 }, files = { 0 };
	Dwarf_Attribute attribute;

	cursor_take(&in, slice->start + offset);
	uint64_t length = cursor_u32(&in);
	size_t offset_size = length == UINT32_MAX ? 8 : 4;
	struct cursor table = cursor_split(&in, offset_size == 8 ? cursor_u64(&in) : length);
	uint16_t version = cursor_u16(&table);

	cursor_take(&table, version >= 5 ? 2 : 0); /* the sizes of an address and of a segment */
	struct cursor header = cursor_split(&table, cursor_unsigned(&table, offset_size));

	cursor_take(&header, version >= 4 ? 5 : 4);   /* how instructions advance */
	cursor_take(&header, cursor_u8(&header) - 1); /* how many operands they have */
	if (version >= 5) {
		count_described_list(view, &header, offset_size, &folders, NULL);
		count_described_list(view, &header, offset_size, &files, checksums);
	} else {
		count_path(&folders,
			   dwarf_formstring(dwarf_attr(&view->root, DW_AT_comp_dir, &attribute)) ?: "");
		count_plain_list(&header, 0, &folders);
		count_plain_list(&header, 3, &files);
	}
	return !header.failed &&
	       files.bytes + (files.count + possible_definitions(table)) * folders.longest <= MAX_PATH_BYTES;
}
