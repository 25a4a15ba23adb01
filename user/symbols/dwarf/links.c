#include "symbols/dwarf/links.h"

#include <dwarf.h>

#include "base/cursor.h"
#include "symbols/demangle.h"

#define MAX_HOPS 8
#define MAX_OPEN_SPLITS 32

/* Columns of a package's index. Version 2 gives the last number to macros. */
enum {
	COLUMN_INFO = 1,
	COLUMN_ABBREV = 3,
	COLUMN_STR_OFFSETS = 6,
	COLUMN_RNGLISTS = 8
};

/* Takes `object`. */
static struct dwarf_file *open_owned(const struct dwarf_links *links, struct object *object,
				     const char *suffix)
{
	struct dwarf_file *file = object ? dwarf_file_open(object, suffix, links->file->memory) : NULL;

	if (!file)
		object_free(object);
	return file;
}

static void free_owned(struct dwarf_file *file)
{
	struct object *object = file ? file->object : NULL;

	dwarf_file_free(file);
	object_free(object);
}

static struct dwarf_file *shared_file(struct dwarf_links *links)
{
	if (!links->has_sought_shared) {
		links->has_sought_shared = true;
		links->shared =
			open_owned(links, debug_sources_find_shared(links->sources, links->file->object), "");
		links->lacks_shared |= !links->shared;
	}
	return links->shared;
}

const char *dwarf_links_string(struct dwarf_links *links, struct dwarf_view *view, Dwarf_Die *entry,
			       unsigned int name)
{
	Dwarf_Attribute attribute;
	uint64_t offset;

	if (!dwarf_attr(entry, name, &attribute))
		return NULL;
	if (attribute.form == DW_FORM_GNU_strp_alt || attribute.form == DW_FORM_strp_sup) {
		if (!dwarf_view_number(view, &attribute, &offset) || !shared_file(links))
			return NULL;
		return lazy_section_string(links->shared->sections[DWARF_STR], offset);
	}
	/* libdw only says where the string is; it may not have been read yet. */
	const uint8_t *place = (const uint8_t *)dwarf_formstring(&attribute);
	enum dwarf_section which = attribute.form == DW_FORM_string      ? DWARF_INFO
				   : attribute.form == DW_FORM_line_strp ? DWARF_LINE_STR
									 : DWARF_STR;
	struct lazy_section *section = view->slices[which].section;

	return place ? lazy_section_string(section, (uintptr_t)place - (uintptr_t)lazy_section_bytes(section))
		     : NULL;
}

/* Moves `*view` and `entry` to the entry that an attribute refers to. */
static bool follow(struct dwarf_links *links, struct dwarf_view **view, Dwarf_Die *entry, unsigned int name)
{
	struct dwarf_file *file = NULL;
	Dwarf_Attribute attribute;
	uint64_t offset, start = 0, end;

	if (!dwarf_attr(entry, name, &attribute) || !dwarf_view_number(*view, &attribute, &offset))
		return false;
	if (attribute.form == DW_FORM_GNU_ref_alt || attribute.form == DW_FORM_ref_sup4 ||
	    attribute.form == DW_FORM_ref_sup8) {
		file = shared_file(links);
		if (!file)
			return false;
	} else if (attribute.form == DW_FORM_ref_addr) {
		file = (*view)->file;
	}
	struct dwarf_view *target = *view;

	if (file)
		target = dwarf_file_unit_at(file, offset, &start, &end) ? dwarf_file_view(file, start) : NULL;
	if (!target || !dwarf_view_entry(target, offset - start, 0, entry))
		return false;
	*view = target;
	return true;
}

const char *dwarf_links_function_name(struct dwarf_links *links, struct dwarf_view *view, Dwarf_Die *entry)
{
	const char *plain = NULL;
	Dwarf_Die at = *entry;

	for (int hops = 0; hops < MAX_HOPS; hops++) {
		const char *linkage = dwarf_links_string(links, view, &at, DW_AT_linkage_name);

		if (!linkage)
			linkage = dwarf_links_string(links, view, &at, DW_AT_MIPS_linkage_name);
		/* In C, a linkage name is only an assembler alias, such as glibc's __GI_strlen. */
		if (linkage && is_mangled(linkage))
			return linkage;
		if (!plain)
			plain = dwarf_links_string(links, view, &at, DW_AT_name);
		if (!follow(links, &view, &at, DW_AT_abstract_origin) &&
		    !follow(links, &view, &at, DW_AT_specification))
			break;
	}
	return plain;
}

/* Opens a split unit, if it is the skeleton's. */
static struct dwarf_view *join(struct dwarf_view *skeleton, struct dwarf_file *file,
			       struct dwarf_slice *slices)
{
	slices[DWARF_ADDR] = skeleton->slices[DWARF_ADDR];
	slices[DWARF_RANGES] = skeleton->slices[DWARF_RANGES];
	if (!dwarf_view_root_number(skeleton, DW_AT_addr_base, &slices[DWARF_ADDR].start))
		dwarf_view_root_number(skeleton, DW_AT_GNU_addr_base, &slices[DWARF_ADDR].start);
	dwarf_view_root_number(skeleton, DW_AT_GNU_ranges_base, &slices[DWARF_RANGES].start);
	struct dwarf_view *split = dwarf_view_open(file, slices);

	if (split && split->split_id == skeleton->split_id) {
		dwarf_lowpc(&skeleton->root, &split->split_base_addr);
		return split;
	}
	dwarf_view_close(split);
	return NULL;
}

static bool is_package(void *context, struct object *candidate)
{
	(void)context;
	return object_section_header(candidate, ".debug_cu_index");
}

/* The row of a unit in a package's index, from 1; or 0. Steps over the hash table. */
static uint32_t find_package_row(struct cursor *index, uint32_t slots, uint64_t id)
{
	struct cursor ids = cursor_split(index, slots * 8ULL);
	struct cursor rows = cursor_split(index, slots * 4ULL);

	while (cursor_left(&ids)) {
		uint32_t row = cursor_u32(&rows);

		if (cursor_u64(&ids) == id)
			return row;
	}
	return 0;
}

static struct dwarf_view *open_in_package(struct dwarf_links *links, struct dwarf_view *skeleton)
{
	struct dwarf_slice slices[DWARF_SECTIONS];
	struct object_section section;

	if (!links->has_sought_package) {
		AUTO_FREE char *path = xasprintf("%s.dwp", links->sources->search.path);

		links->has_sought_package = true;
		links->package = open_owned(
			links, debug_file_find_split(path, &links->sources->search, is_package, NULL),
			".dwo");
	}
	if (!links->package || !object_section(links->package->object, ".debug_cu_index", &section))
		return NULL;
	struct cursor index = cursor_over(section.bytes, section.size);
	uint32_t version = cursor_u32(&index);
	uint64_t columns = cursor_u32(&index);

	cursor_u32(&index); /* the number of rows */
	uint32_t row = find_package_row(&index, cursor_u32(&index), skeleton->split_id);
	struct cursor kinds = cursor_split(&index, columns * 4);

	if (!row || !cursor_take(&index, (row - 1) * columns * 4))
		return NULL;
	dwarf_file_slices(links->package, 0, slices);
	while (cursor_left(&kinds)) {
		uint32_t kind = cursor_u32(&kinds), start = cursor_u32(&index);

		if (kind == COLUMN_INFO)
			slices[DWARF_INFO].start = start;
		else if (kind == COLUMN_ABBREV)
			slices[DWARF_ABBREV].start = start;
		else if (kind == COLUMN_STR_OFFSETS)
			slices[DWARF_STR_OFFSETS].start = start;
		else if (kind == COLUMN_RNGLISTS && version >= 5)
			slices[DWARF_RNGLISTS].start = start;
	}
	return join(skeleton, links->package, slices);
}

struct wanted_split {
	struct dwarf_view *skeleton;
	struct dwarf_view *found;
};

static bool holds_split(void *context, struct object *candidate)
{
	struct wanted_split *wanted = context;
	struct dwarf_file *file = dwarf_file_open(candidate, ".dwo", wanted->skeleton->file->memory);
	struct dwarf_slice slices[DWARF_SECTIONS];
	uint64_t start, end = 0;

	while (file && !wanted->found && dwarf_file_unit_at(file, end, &start, &end)) {
		dwarf_file_slices(file, start, slices);
		wanted->found = join(wanted->skeleton, file, slices);
	}
	if (!wanted->found)
		dwarf_file_free(file);
	return wanted->found;
}

static struct dwarf_view *open_in_own_file(struct dwarf_links *links, struct dwarf_view *skeleton)
{
	const char *folder = dwarf_links_string(links, skeleton, &skeleton->root, DW_AT_comp_dir);
	const char *name = dwarf_links_string(links, skeleton, &skeleton->root,
					      skeleton->version < 5 ? DW_AT_GNU_dwo_name : DW_AT_dwo_name);
	struct wanted_split wanted = { .skeleton = skeleton };

	if (!name)
		return NULL;
	AUTO_FREE char *path = *name == '/' || !folder ? xstrdup(name) : xasprintf("%s/%s", folder, name);

	/* The view's file keeps the object. */
	debug_file_find_split(path, &links->sources->search, holds_split, &wanted);
	return wanted.found;
}

struct dwarf_view *dwarf_links_split(struct dwarf_links *links, struct dwarf_view *unit)
{
	if (!unit->split_id || hashmap_get(&links->missing_splits, unit->split_id))
		return unit;
	struct dwarf_view *split = hashmap_get_pointer(&links->splits, unit->split_id);

	if (split)
		return split;
	split = open_in_package(links, unit);
	if (!split)
		split = open_in_own_file(links, unit);
	if (split) {
		hashmap_put_pointer(&links->splits, unit->split_id, split);
		return split;
	}
	hashmap_put(&links->missing_splits, unit->split_id, true);
	links->lacks_split = true;
	return unit;
}

static void close_splits(struct dwarf_links *links)
{
	HASHMAP_EACH(entry, &links->splits) {
		struct dwarf_view *split = entry->pointer;
		struct dwarf_file *file = split->file;

		dwarf_view_close(split);
		if (file != links->package)
			free_owned(file);
	}
	hashmap_free(&links->splits);
}

void dwarf_links_trim(struct dwarf_links *links)
{
	bool is_trimmed = dwarf_file_trim(links->file);

	if (links->shared)
		dwarf_file_trim(links->shared);
	if (links->package)
		is_trimmed |= dwarf_file_trim(links->package);
	if (is_trimmed || links->splits.len > MAX_OPEN_SPLITS)
		close_splits(links);
}

void dwarf_links_shrink(struct dwarf_links *links)
{
	close_splits(links);
	dwarf_file_shrink(links->file);
	dwarf_file_shrink(links->shared);
	dwarf_file_shrink(links->package);
}

void dwarf_links_close(struct dwarf_links *links)
{
	close_splits(links);
	hashmap_free(&links->missing_splits);
	free_owned(TAKE(links->shared));
	free_owned(TAKE(links->package));
	links->has_sought_shared = links->has_sought_package = false;
}
