#include "symbols/dwarf/view.h"

#include <dwarf.h>
#include <stdio.h>

#include "base/search.h"

#define MAX_UNITS (1u << 20)
#define MAX_VIEWS 512
#define MAX_HELD_BYTES (12u << 20)
#define MAX_RANGES (1u << 18)
#define MAX_TABLE (16u << 20)

/* The most that is read of a structure that does not state its length. Bytes past that read as its end. */
#define MAX_HEADER 40
#define MAX_ROOT_ENTRY (8u << 10)
#define MAX_ENTRY (2u << 10)
#define MAX_ABBREVIATIONS (128u << 10)
#define MAX_ROOT_RANGES (1u << 20)
#define MAX_RANGES_BYTES (32u << 10)
#define MAX_VERSION_4_TABLE (4u << 20)

static const char *const section_names[DWARF_SECTIONS] = {
	[DWARF_INFO] = ".debug_info",         [DWARF_ABBREV] = ".debug_abbrev",
	[DWARF_STR] = ".debug_str",           [DWARF_STR_OFFSETS] = ".debug_str_offsets",
	[DWARF_LINE] = ".debug_line",         [DWARF_LINE_STR] = ".debug_line_str",
	[DWARF_ADDR] = ".debug_addr",         [DWARF_RANGES] = ".debug_ranges",
	[DWARF_RNGLISTS] = ".debug_rnglists",
};

struct dwarf_file *dwarf_file_open(struct object *object, const char *suffix, struct memory_budget *memory)
{
	struct dwarf_file *file = NEW(struct dwarf_file);

	elf_version(EV_CURRENT);
	file->object = object;
	file->memory = memory;
	for (size_t i = 0; i < DWARF_SECTIONS; i++) {
		AUTO_FREE char *name = xasprintf("%s%s", section_names[i], suffix);

		file->sections[i] = object_open_section(object, name);
		lazy_section_set_budget(file->sections[i], memory);
	}
	lazy_section_expect_few_reads(file->sections[DWARF_INFO]);
	lazy_section_expect_few_reads(file->sections[DWARF_LINE]);
	/* The file that dwz shares may have only strings. */
	if (file->sections[DWARF_INFO] ||
	    (file->sections[DWARF_STR] && !object_section_header(object, ".debug_info")))
		return file;
	dwarf_file_free(file);
	return NULL;
}

static void close_views(struct dwarf_file *file)
{
	HASHMAP_EACH(entry, &file->views)
		dwarf_view_close(entry->pointer);
	hashmap_free(&file->views);
}

void dwarf_file_free(struct dwarf_file *file)
{
	if (!file)
		return;
	close_views(file);
	for (size_t i = 0; i < DWARF_SECTIONS; i++)
		lazy_section_free(file->sections[i]);
	VEC_FREE(&file->unit_ends);
	free(file);
}

/* A view reads its parts of these when it opens, and those of the others whenever it needs them. */
static bool is_read_once(enum dwarf_section section)
{
	return section == DWARF_ABBREV || section == DWARF_STR_OFFSETS || section == DWARF_ADDR;
}

bool dwarf_file_trim(struct dwarf_file *file)
{
	bool is_trimmed = false, must_close = file->views.len > MAX_VIEWS;

	for (size_t i = 0; i < DWARF_SECTIONS; i++) {
		if (!lazy_section_trim(file->sections[i], MAX_HELD_BYTES))
			continue;
		is_trimmed = true;
		must_close |= is_read_once(i);
	}
	if (must_close)
		close_views(file);
	return is_trimmed || must_close;
}

void dwarf_file_shrink(struct dwarf_file *file)
{
	if (!file)
		return;
	close_views(file);
	for (size_t i = 0; i < DWARF_SECTIONS; i++)
		lazy_section_shrink(file->sections[i]);
}

static struct cursor read_piece(struct lazy_section *section, uint64_t offset, size_t size)
{
	const uint8_t *bytes = lazy_section_load(section, offset, size);

	return cursor_over(bytes, bytes ? MIN(size, lazy_section_size(section) - offset) : 0);
}

/* The size of a unit or table, with its length field; 0 if it does not fit into the section. */
static uint64_t table_size(struct lazy_section *section, uint64_t offset)
{
	uint8_t head[12];
	size_t size = MIN(sizeof(head), lazy_section_size(section) - offset);
	struct cursor in = cursor_over(lazy_section_peek(section, offset, head, size) ? head : NULL, size);
	uint64_t length = cursor_u32(&in), field = 4;

	if (length == UINT32_MAX) {
		length = cursor_u64(&in);
		field = 12;
	}
	return in.failed || !length || length > lazy_section_size(section) - offset - field ? 0
											    : field + length;
}

bool dwarf_file_unit_at(struct dwarf_file *file, uint64_t offset, uint64_t *start, uint64_t *end)
{
	uint64_t next = file->unit_ends.len ? VEC_LAST(&file->unit_ends) : 0;

	while (next <= offset) {
		uint64_t size = table_size(file->sections[DWARF_INFO], next);

		if (!size || file->unit_ends.len >= MAX_UNITS)
			return false;
		next += size;
		VEC_PUSH(&file->unit_ends, next);
	}
	size_t before = COUNT_UP_TO(&file->unit_ends, offset);

	*start = before ? file->unit_ends.items[before - 1] : 0;
	*end = file->unit_ends.items[before];
	return true;
}

void dwarf_file_slices(struct dwarf_file *file, uint64_t unit_offset, struct dwarf_slice *slices)
{
	for (size_t i = 0; i < DWARF_SECTIONS; i++)
		slices[i] = (struct dwarf_slice){ .section = file->sections[i] };
	slices[DWARF_INFO].start = unit_offset;
}

struct dwarf_view *dwarf_file_view(struct dwarf_file *file, uint64_t unit_offset)
{
	struct dwarf_view *view = hashmap_get_pointer(&file->views, unit_offset);
	struct dwarf_slice slices[DWARF_SECTIONS];

	if (view)
		return dwarf_view_load(view, DWARF_INFO, 0, MAX_ROOT_ENTRY) ? view : NULL;
	dwarf_file_slices(file, unit_offset, slices);
	view = dwarf_view_open(file, slices);
	if (view)
		hashmap_put_pointer(&file->views, unit_offset, view);
	return view;
}

const uint8_t *dwarf_view_load(struct dwarf_view *view, enum dwarf_section section, uint64_t offset,
			       uint64_t size)
{
	return lazy_section_load(view->slices[section].section, view->slices[section].start + offset, size);
}

bool dwarf_view_entry(struct dwarf_view *view, uint64_t offset, uint64_t end, Dwarf_Die *entry)
{
	return offset < view->size &&
	       dwarf_view_load(view, DWARF_INFO, offset, MAX(end, offset + MAX_ENTRY) - offset) &&
	       dwarf_offdie(view->dwarf, offset, entry);
}

bool dwarf_view_load_entries(struct dwarf_view *view)
{
	return dwarf_view_load(view, DWARF_INFO, 0, view->size);
}

void dwarf_view_drop_entries(struct dwarf_view *view)
{
	const struct dwarf_slice *info = &view->slices[DWARF_INFO];

	if (view->size > MAX_ROOT_ENTRY)
		lazy_section_drop(info->section, info->start + MAX_ROOT_ENTRY, view->size - MAX_ROOT_ENTRY);
}

struct cursor dwarf_view_load_table(struct dwarf_view *view, enum dwarf_section section, uint64_t offset)
{
	uint64_t size = table_size(view->slices[section].section, view->slices[section].start + offset);

	return cursor_over(size && size <= MAX_TABLE ? dwarf_view_load(view, section, offset, size) : NULL,
			   size);
}

/* Returns the offset of the root entry, or 0. */
static size_t read_header(struct dwarf_view *view)
{
	const struct dwarf_slice *info = &view->slices[DWARF_INFO];
	struct cursor in = read_piece(info->section, info->start, MAX_HEADER);
	const uint8_t *start = in.at;
	uint8_t type = DW_UT_compile;

	view->size = table_size(info->section, info->start);
	view->offset_size = cursor_u32(&in) == UINT32_MAX && cursor_u64(&in) ? 8 : 4;
	view->version = cursor_u16(&in);
	if (view->version >= 5) {
		type = cursor_u8(&in);
		view->address_size = cursor_u8(&in);
	}
	uint64_t abbreviations = cursor_unsigned(&in, view->offset_size);

	if (view->version < 5)
		view->address_size = cursor_u8(&in);
	if (type == DW_UT_skeleton || type == DW_UT_split_compile)
		view->split_id = cursor_u64(&in);
	else if (type != DW_UT_compile && type != DW_UT_partial)
		return 0;
	if (in.failed || view->size <= (size_t)(in.at - start) ||
	    (view->address_size != 4 && view->address_size != 8) ||
	    !dwarf_view_load(view, DWARF_ABBREV, abbreviations, MAX_ABBREVIATIONS))
		return 0;
	return in.at - start;
}

static size_t slice_size(const struct dwarf_view *view, size_t section)
{
	size_t whole = lazy_section_size(view->slices[section].section);

	return section == DWARF_INFO ? view->size : whole - MIN(whole, view->slices[section].start);
}

/* Each section starts as one byte of the image. Section 1 holds the names. */
static void build_image(struct dwarf_view *view)
{
	size_t names_offset = offsetof(__typeof__(view->image), names), used = 1;

	view->image.file = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		.e_type = ET_DYN,
		.e_version = EV_CURRENT,
		.e_shoff = sizeof(Elf64_Ehdr),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = ARRAY_LEN(view->image.sections),
		.e_shstrndx = 1,
	};
	view->image.sections[1] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
						.sh_offset = names_offset,
						.sh_size = sizeof(view->image.names) };
	for (size_t i = 0; i < DWARF_SECTIONS; i++) {
		view->image.sections[i + 2] =
			(Elf64_Shdr){ .sh_name = used,
				      .sh_type = slice_size(view, i) ? SHT_PROGBITS : SHT_NOBITS,
				      .sh_offset = names_offset,
				      .sh_size = 1 };
		used += snprintf(view->image.names + used, sizeof(view->image.names) - used, "%s",
				 section_names[i]) +
			1;
	}
}

static bool begin_dwarf(struct dwarf_view *view)
{
	build_image(view);
	view->elf = elf_memory((char *)&view->image, sizeof(view->image));
	for (size_t i = 0; i < DWARF_SECTIONS && view->elf; i++) {
		if (!slice_size(view, i))
			continue;
		Elf_Scn *section = elf_getscn(view->elf, i + 2);
		/* Which of the two libdw asks for depends on its version. */
		Elf_Data *cooked = elf_getdata(section, NULL);
		Elf_Data *raw = elf_rawdata(section, NULL);

		if (!cooked || !raw)
			return false;
		cooked->d_buf = raw->d_buf =
			(void *)(lazy_section_bytes(view->slices[i].section) + view->slices[i].start);
		cooked->d_size = raw->d_size = slice_size(view, i);
	}
	view->dwarf = view->elf ? dwarf_begin_elf(view->elf, DWARF_C_READ, NULL) : NULL;
	return view->dwarf;
}

/* The tables that entries refer to by index. A base points past its table's header. */
static void load_indexed_tables(struct dwarf_view *view)
{
	uint64_t header = view->offset_size == 8 ? 16 : 8, base;

	if (view->is_split) {
		if (view->version < 5)
			dwarf_view_load(view, DWARF_STR_OFFSETS, 0, MAX_VERSION_4_TABLE);
		else
			dwarf_view_load_table(view, DWARF_STR_OFFSETS, 0);
		view->rnglists_base = header + 4;
		return;
	}
	if (dwarf_view_root_number(view, DW_AT_str_offsets_base, &base))
		dwarf_view_load_table(view, DWARF_STR_OFFSETS, base - header);
	if (dwarf_view_root_number(view, DW_AT_addr_base, &base))
		dwarf_view_load_table(view, DWARF_ADDR, base - header);
	if (dwarf_view_root_number(view, DW_AT_GNU_addr_base, &base))
		dwarf_view_load(view, DWARF_ADDR, base, MAX_VERSION_4_TABLE);
	dwarf_view_root_number(view, DW_AT_rnglists_base, &view->rnglists_base);
}

struct dwarf_view *dwarf_view_open(struct dwarf_file *file, const struct dwarf_slice *slices)
{
	struct dwarf_view *view = NEW(struct dwarf_view);

	view->file = file;
	memcpy(view->slices, slices, sizeof(view->slices));
	/* A split unit takes its addresses from the file of its skeleton. */
	view->is_split = slices[DWARF_ADDR].section != file->sections[DWARF_ADDR];
	size_t root = read_header(view);

	if (!root || !dwarf_view_load(view, DWARF_INFO, 0, MAX_ROOT_ENTRY) || !begin_dwarf(view) ||
	    !dwarf_offdie(view->dwarf, root, &view->root)) {
		dwarf_view_close(view);
		return NULL;
	}
	dwarf_view_root_number(view, DW_AT_GNU_dwo_id, &view->split_id);
	load_indexed_tables(view);
	return view;
}

void dwarf_view_close(struct dwarf_view *view)
{
	if (!view)
		return;
	dwarf_end(view->dwarf);
	elf_end(view->elf);
	free(view);
}

/* 0 for LEB128 and for forms that hold no number. */
static size_t number_size(const struct dwarf_view *view, unsigned int form)
{
	switch (form) {
	case DW_FORM_ref1:
		return 1;
	case DW_FORM_ref2:
		return 2;
	case DW_FORM_ref4:
	case DW_FORM_ref_sup4:
	case DW_FORM_data4:
		return 4;
	case DW_FORM_ref8:
	case DW_FORM_ref_sup8:
	case DW_FORM_data8:
		return 8;
	case DW_FORM_ref_addr:
		return view->version == 2 ? view->address_size : view->offset_size;
	case DW_FORM_sec_offset:
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return view->offset_size;
	default:
		return 0;
	}
}

bool dwarf_view_number(const struct dwarf_view *view, const Dwarf_Attribute *attribute, uint64_t *number)
{
	const uint8_t *unit =
		lazy_section_bytes(view->slices[DWARF_INFO].section) + view->slices[DWARF_INFO].start;
	struct cursor in = cursor_over(unit, view->size);
	size_t size = number_size(view, attribute->form);

	if (!size && attribute->form != DW_FORM_ref_udata && attribute->form != DW_FORM_rnglistx)
		return false;
	cursor_take(&in, attribute->valp - unit);
	*number = size ? cursor_unsigned(&in, size) : cursor_uleb(&in);
	return !in.failed;
}

bool dwarf_view_root_number(struct dwarf_view *view, unsigned int name, uint64_t *number)
{
	Dwarf_Attribute attribute;

	return dwarf_attr(&view->root, name, &attribute) && dwarf_view_number(view, &attribute, number);
}

/* Reads the list that a DW_AT_ranges names, and says where in its section it is. */
static bool load_range_list(struct dwarf_view *view, const Dwarf_Attribute *attribute, size_t longest,
			    uint64_t *position)
{
	enum dwarf_section section = view->version < 5 ? DWARF_RANGES : DWARF_RNGLISTS;
	const struct dwarf_slice *slice = &view->slices[section];

	if (!dwarf_view_number(view, attribute, position))
		return false;
	if (attribute->form == DW_FORM_rnglistx) {
		struct cursor in =
			read_piece(slice->section,
				   slice->start + view->rnglists_base + *position * view->offset_size, 8);

		*position = view->rnglists_base + cursor_unsigned(&in, view->offset_size);
		if (in.failed)
			return false;
	}
	return *position < slice_size(view, section) && dwarf_view_load(view, section, *position, longest);
}

bool dwarf_view_each_range(struct dwarf_view *view, Dwarf_Die *entry,
			   bool (*visit)(void *context, uint64_t start, uint64_t end), void *context)
{
	size_t longest = entry->addr == view->root.addr ? MAX_ROOT_RANGES : MAX_RANGES_BYTES;
	Dwarf_Addr base = view->split_base_addr, start, end;
	Dwarf_Attribute attribute;
	uint64_t position = 0;
	bool is_list = dwarf_attr(entry, DW_AT_ranges, &attribute);

	if (is_list && !load_range_list(view, &attribute, longest, &position))
		return false;
	/* libdw does not see the skeleton. Told to go on from a position, it uses the base that it is given;
	 * at position 0, which only version 4 has, it starts afresh with a base of 0. */
	ptrdiff_t next = view->is_split ? (ptrdiff_t)position : 0;

	for (size_t i = 0; i < MAX_RANGES && (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0;
	     i++) {
		if (is_list && !base && view->version < 5) {
			base = view->split_base_addr;
			start += base;
			end += base;
		}
		/* Linkers point the code that they have discarded at 0 or 1. */
		if (start > 1 && start < end && visit(context, start, end))
			return true;
	}
	return false;
}
