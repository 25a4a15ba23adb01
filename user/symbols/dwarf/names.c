#include "symbols/dwarf/names.h"

#include <dwarf.h>

#include "base/cursor.h"
#include "base/search.h"
#include "base/text.h"
#include "symbols/dwarf/lines.h"

#define MAX_DEPTH 128
#define MAX_SPANS (4u << 20)
#define MAX_OVERLAPS 16
#define MAX_STEPS (4u << 20)
#define MAX_BYTES_FOR_DEFINITIONS (16u << 20)

/* .debug_aranges, its spans and the copy that sorting makes, as a multiple of its size. */
#define ARANGES_FACTOR 4

/* Addresses that belong to a unit, or to a function's entry in a unit. */
struct span {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
};

typedef VEC(struct span) spans;

/* Nearly all code is described at the top level of a unit or in a namespace; the rest is found by a second,
 * slower pass through types and functions. */
enum indexing {
	NOT_INDEXED,
	TOP_LEVEL_INDEXED,
	ALL_INDEXED
};

struct unit {
	spans functions;
	VEC(uint64_t) function_ends; /* where the children of each outermost function's entry end */
	enum indexing indexing;
	bool is_indexed_split; /* which of its two views the offsets belong to */
	bool has_read_definitions;
	bool has_all_definitions;
	struct dwarf_lines lines;
};

struct dwarf_names {
	struct dwarf_links links;
	struct demangler *demangler;
	spans unit_spans;
	struct hashmap listed_units; /* the offsets of those that are in `unit_spans` */
	bool has_read_aranges;
	uint64_t unlisted_from;     /* the units from here on have not been looked at */
	struct hashmap units;       /* offset -> struct unit */
	struct hashmap definitions; /* names of top-level functions, hashed with 0 or their unit's seed */
	bool has_read_definitions;
};

struct dwarf_names *dwarf_names_open(struct object *object, struct debug_sources *sources,
				     struct demangler *demangler)
{
	struct dwarf_file *file = dwarf_file_open(object, "", sources->settings->memory);

	if (!file)
		return NULL;
	struct dwarf_names *names = NEW(struct dwarf_names);

	names->links = (struct dwarf_links){ .file = file, .sources = sources };
	names->demangler = demangler;
	return names;
}

void dwarf_names_free(struct dwarf_names *names)
{
	if (!names)
		return;
	HASHMAP_EACH(entry, &names->units) {
		struct unit *unit = entry->pointer;

		VEC_FREE(&unit->functions);
		VEC_FREE(&unit->function_ends);
		dwarf_lines_free(&unit->lines);
		free(unit);
	}
	hashmap_free(&names->units);
	hashmap_free(&names->listed_units);
	hashmap_free(&names->definitions);
	VEC_FREE(&names->unit_spans);
	dwarf_links_close(&names->links);
	dwarf_file_free(names->links.file);
	free(names);
}

/*
 * When several units define a function, the linker keeps the first unit's copy. That one sorts last, where a
 * lookup finds it first.
 */
static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(b->offset, a->offset);
}

static const struct span *find_span(const spans *all, uint64_t elf_addr)
{
	size_t count = COUNT_UP_TO(all, elf_addr);

	for (size_t back = 1; back <= count && back <= MAX_OVERLAPS; back++)
		if (elf_addr < all->items[count - back].end)
			return &all->items[count - back];
	return NULL;
}

struct span_sink {
	spans *into;
	uint64_t offset;
};

static bool add_span(void *context, uint64_t start, uint64_t end)
{
	struct span_sink *sink = context;

	if (sink->into->len >= MAX_SPANS)
		return true;
	VEC_PUSH(sink->into, (struct span){ start, end, sink->offset });
	return false;
}

static void read_arange_set(struct dwarf_names *names, struct cursor *in)
{
	const uint8_t *start = in->at;
	uint64_t length = cursor_u32(in);
	size_t offset_size = length == UINT32_MAX ? 8 : 4;
	struct cursor set = cursor_split(in, offset_size == 8 ? cursor_u64(in) : length);
	uint16_t version = cursor_u16(&set);
	struct span_sink sink = { &names->unit_spans, cursor_unsigned(&set, offset_size) };
	size_t word = cursor_u8(&set);

	if (version != 2 || (word != 4 && word != 8) || cursor_u8(&set) || set.failed)
		return;
	cursor_take(&set, (size_t)(start - set.at) & (2 * word - 1));
	hashmap_put(&names->listed_units, sink.offset, true);
	while (cursor_left(&set)) {
		uint64_t elf_addr = cursor_unsigned(&set, word), size = cursor_unsigned(&set, word);

		if (elf_addr > 1 && size)
			add_span(&sink, elf_addr, elf_addr + size);
	}
}

static void read_aranges(struct dwarf_names *names)
{
	struct object *object = names->links.file->object;
	struct lazy_section *section = object_open_section(object, ".debug_aranges");
	size_t size = lazy_section_size(section);

	if (!memory_budget_claim(names->links.file->memory, MEMORY_INLINES, size * ARANGES_FACTOR)) {
		lazy_section_free(section);
		return;
	}
	struct cursor in = cursor_over(lazy_section_load(section, 0, size), size);

	names->has_read_aranges = cursor_left(&in) || object_is_readable(object);
	while (cursor_left(&in))
		read_arange_set(names, &in);
	lazy_section_free(section);
	VEC_SORT(&names->unit_spans, compare_spans);
}

/* clang writes no .debug_aranges, and one program may come from several compilers. */
static void list_other_units(struct dwarf_names *names)
{
	struct dwarf_file *file = names->links.file;
	struct span_sink sink = { .into = &names->unit_spans };
	struct dwarf_slice slices[DWARF_SECTIONS];
	size_t known = names->unit_spans.len;

	while (object_is_readable(file->object) &&
	       dwarf_file_unit_at(file, names->unlisted_from, &sink.offset, &names->unlisted_from)) {
		if (hashmap_get(&names->listed_units, sink.offset))
			continue;
		dwarf_file_slices(file, sink.offset, slices);
		struct dwarf_view *view = dwarf_view_open(file, slices);

		if (view)
			dwarf_view_each_range(view, &view->root, add_span, &sink);
		dwarf_view_close(view);
		dwarf_links_trim(&names->links);
	}
	if (names->unit_spans.len > known)
		VEC_SORT(&names->unit_spans, compare_spans);
}

static const struct span *find_unit_span(struct dwarf_names *names, uint64_t elf_addr)
{
	if (!names->has_read_aranges)
		read_aranges(names);
	if (!find_span(&names->unit_spans, elf_addr))
		list_other_units(names);
	return find_span(&names->unit_spans, elf_addr);
}

struct walk {
	struct dwarf_view *view;
	size_t steps;
};

/* These two walk the tree of entries. The step limit guards against sibling links that multiply the work. */
static bool first_child(struct walk *walk, Dwarf_Die *parent, Dwarf_Die *child)
{
	return ++walk->steps < MAX_STEPS && !dwarf_child(parent, child);
}

static bool next_sibling(struct walk *walk, Dwarf_Die *entry)
{
	return ++walk->steps < MAX_STEPS && !dwarf_siblingof(entry, entry);
}

static bool may_hold_functions(int tag, enum indexing indexing)
{
	if (tag == DW_TAG_namespace || tag == DW_TAG_module)
		return true;
	return indexing == ALL_INDEXED &&
	       (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || tag == DW_TAG_class_type ||
		tag == DW_TAG_structure_type || tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type);
}

static void index_functions(struct walk *walk, struct unit *unit)
{
	Dwarf_Die path[MAX_DEPTH];
	size_t depth = first_child(walk, &walk->view->root, &path[0]), function_depth = 0;

	unit->functions.len = unit->function_ends.len = 0;
	while (depth) {
		Dwarf_Die *entry = &path[depth - 1];
		int tag = dwarf_tag(entry);

		if (depth <= function_depth) {
			VEC_PUSH(&unit->function_ends, dwarf_dieoffset(entry));
			function_depth = 0;
		}
		if (tag == DW_TAG_subprogram &&
		    (dwarf_hasattr(entry, DW_AT_low_pc) || dwarf_hasattr(entry, DW_AT_ranges))) {
			struct span_sink sink = { &unit->functions, dwarf_dieoffset(entry) };

			dwarf_view_each_range(walk->view, entry, add_span, &sink);
			function_depth = function_depth ?: depth;
		}
		if (depth < MAX_DEPTH && may_hold_functions(tag, unit->indexing) &&
		    first_child(walk, entry, &path[depth])) {
			depth++;
			continue;
		}
		while (depth && !next_sibling(walk, &path[depth - 1]))
			depth--;
	}
	VEC_PUSH(&unit->function_ends, walk->view->size);
	VEC_SORT(&unit->functions, compare_spans);
}

static const struct span *find_function(struct unit *unit, struct dwarf_view *view, uint64_t elf_addr)
{
	if (unit->is_indexed_split != view->is_split) {
		unit->is_indexed_split = view->is_split;
		unit->indexing = NOT_INDEXED;
		unit->functions.len = 0;
	}
	while (!find_span(&unit->functions, elf_addr) && unit->indexing != ALL_INDEXED &&
	       dwarf_view_load_entries(view)) {
		struct walk walk = { .view = view };

		unit->indexing++;
		index_functions(&walk, unit);
		/* Most of a unit describes types, and is not needed again. */
		dwarf_view_drop_entries(view);
	}
	return find_span(&unit->functions, elf_addr);
}

static bool read_function(const struct unit *unit, struct dwarf_view *view, const struct span *function,
			  Dwarf_Die *entry)
{
	size_t before = COUNT_UP_TO(&unit->function_ends, function->offset);

	return before < unit->function_ends.len &&
	       dwarf_view_entry(view, function->offset, unit->function_ends.items[before], entry);
}

static bool covers(void *elf_addr, uint64_t start, uint64_t end)
{
	return *(uint64_t *)elf_addr - start < end - start;
}

/* Moves `scope` down to the next inlined call that covers the address, through any blocks. */
static bool enter_inlined_call(struct walk *walk, Dwarf_Die *scope, uint64_t elf_addr)
{
	Dwarf_Die path[MAX_DEPTH];
	size_t depth = first_child(walk, scope, &path[0]);

	while (depth) {
		Dwarf_Die *entry = &path[depth - 1];
		int tag = dwarf_tag(entry);

		if (tag == DW_TAG_inlined_subroutine &&
		    dwarf_view_each_range(walk->view, entry, covers, &elf_addr)) {
			*scope = *entry;
			return true;
		}
		/* A block's own ranges are not used: they may be absent, or miss some of its calls. */
		if (depth < MAX_DEPTH &&
		    (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block) &&
		    first_child(walk, entry, &path[depth])) {
			depth++;
			continue;
		}
		while (depth && !next_sibling(walk, &path[depth - 1]))
			depth--;
	}
	return false;
}

static uint64_t number_of(Dwarf_Die *entry, unsigned int name, uint64_t if_absent)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(entry, name, &attribute), &number) ? if_absent : number;
}

static const char *name_of(struct dwarf_names *names, struct dwarf_view *view, Dwarf_Die *entry)
{
	const char *raw = dwarf_links_function_name(&names->links, view, entry);

	return raw && *raw ? demangle(names->demangler, raw) : NULL;
}

/* Equal for two entries of a unit that are instances of one function; 0 for an entry that is none. */
static uint64_t origin_of(struct dwarf_view *view, Dwarf_Die *entry)
{
	Dwarf_Attribute attribute;
	uint64_t offset;

	if (!dwarf_attr(entry, DW_AT_abstract_origin, &attribute) ||
	    !dwarf_view_number(view, &attribute, &offset))
		return 0;
	return offset << 16 | attribute.form;
}

/*
 * Link-time optimization mixes languages in a unit, so an entry whose origin lies in another unit gets none.
 */
static const char *language_of(struct dwarf_view *view, Dwarf_Die *entry)
{
	Dwarf_Attribute origin;

	if (dwarf_attr(entry, DW_AT_abstract_origin, &origin) && origin.form == DW_FORM_ref_addr)
		return NULL;
	switch (number_of(&view->root, DW_AT_language, 0)) {
	case DW_LANG_C89:
	case DW_LANG_C:
	case DW_LANG_C99:
	case DW_LANG_C11:
		return "c";
	case DW_LANG_C_plus_plus:
	case DW_LANG_C_plus_plus_03:
	case DW_LANG_C_plus_plus_11:
	case DW_LANG_C_plus_plus_14:
		return "c++";
	case DW_LANG_D:
		return "d";
	case DW_LANG_Rust:
		return "rust";
	case DW_LANG_Go:
		return "go";
	default:
		return NULL;
	}
}

/*
 * False if the chain stops at a call that has no name: the address's own line is then not the last frame's.
 */
static bool add_inlined_calls(struct dwarf_names *names, struct unit *unit, struct dwarf_view *view,
			      Dwarf_Die *scope, uint64_t elf_addr, source_frames *frames)
{
	struct walk walk = { .view = view };
	uint64_t own_origin = origin_of(view, scope);

	while (enter_inlined_call(&walk, scope, elf_addr)) {
		/*
		 * gcc may split a function and inline one part back into it. That part keeps the function's
		 * public name.
		 */
		bool is_itself = own_origin && origin_of(view, scope) == own_origin;
		const char *name = is_itself ? frames->items[0].name : name_of(names, view, scope);

		VEC_LAST(frames).file =
			line_files_path(&unit->lines.files, number_of(scope, DW_AT_call_file, UINT64_MAX));
		VEC_LAST(frames).line = number_of(scope, DW_AT_call_line, 0);
		if (!name || frames->len == MAX_DEPTH)
			return false;
		VEC_PUSH(frames, (struct source_frame){
					 .name = name, .file = "", .language = language_of(view, scope) });
	}
	return true;
}

static struct unit *unit_at(struct dwarf_names *names, uint64_t offset)
{
	struct unit *unit = hashmap_get_pointer(&names->units, offset);

	if (!unit) {
		unit = NEW(struct unit);
		hashmap_put_pointer(&names->units, offset, unit);
	}
	return unit;
}

/* Before version 17, clang names an OpenMP region only by its number within its source file. */
static void add_unit_to_region(struct dwarf_names *names, struct dwarf_view *view,
			       struct source_frame *function)
{
	const char *unit = function->name && text_starts_with(function->name, ".omp_")
				   ? dwarf_links_string(&names->links, view, &view->root, DW_AT_name)
				   : NULL;
	AUTO_FREE char *name = unit ? xasprintf("%s %s", function->name, basename(unit)) : NULL;

	if (name)
		function->name = interner_text(names->demangler->strings,
					       interner_add(names->demangler->strings, name));
}

void dwarf_names_describe(struct dwarf_names *names, uint64_t elf_addr, source_frames *frames,
			  struct symbol_chain *chain)
{
	dwarf_links_trim(&names->links);
	const struct span *span = find_unit_span(names, elf_addr);
	struct dwarf_view *view = span ? dwarf_file_view(names->links.file, span->offset) : NULL;
	Dwarf_Die scope;

	if (!view)
		return;
	struct unit *unit = unit_at(names, span->offset);

	if (names->links.sources->settings->wants_lines)
		dwarf_lines_read(&unit->lines, &names->links, view, names->demangler->strings);
	view = dwarf_links_split(&names->links, view);
	const struct span *function = find_function(unit, view, elf_addr);

	if (function && read_function(unit, view, function, &scope)) {
		if (!frames->items[0].name) {
			frames->items[0].name = name_of(names, view, &scope);
			chain->function_elf_addr = function->start;
			chain->function_size = MIN(function->end - function->start, UINT32_MAX);
		}
		add_unit_to_region(names, view, &frames->items[0]);
		if (!frames->items[0].language)
			frames->items[0].language = language_of(view, &scope);
		if (!add_inlined_calls(names, unit, view, &scope, elf_addr, frames))
			return;
	}
	dwarf_lines_find(&unit->lines, elf_addr, &VEC_LAST(frames));
}

uint64_t dwarf_names_source_checksum(struct dwarf_names *names, uint64_t elf_addr, const char *path)
{
	const struct span *span = find_unit_span(names, elf_addr);

	return span ? line_files_checksum(&unit_at(names, span->offset)->lines.files, path) : 0;
}

/* False if the unit imports others, which may hold more of its functions. */
static bool add_definitions(struct dwarf_names *names, struct dwarf_view *view, uint64_t seed)
{
	struct walk walk = { .view = view };
	bool is_whole = true;
	Dwarf_Die entry;

	for (bool has_entry = first_child(&walk, &view->root, &entry); has_entry;
	     has_entry = next_sibling(&walk, &entry)) {
		is_whole &= dwarf_tag(&entry) != DW_TAG_imported_unit;
		if (dwarf_tag(&entry) != DW_TAG_subprogram || dwarf_hasattr(&entry, DW_AT_declaration))
			continue;

		const char *name = dwarf_links_string(&names->links, view, &entry, DW_AT_name);

		if (name)
			hashmap_put(&names->definitions, hash_bytes(name, strlen(name), seed), true);
	}
	return is_whole;
}

static void read_definitions(struct dwarf_names *names)
{
	struct dwarf_file *file = names->links.file;
	struct dwarf_slice slices[DWARF_SECTIONS];

	names->has_read_definitions = true;
	if (lazy_section_size(file->sections[DWARF_INFO]) > MAX_BYTES_FOR_DEFINITIONS)
		return;
	for (uint64_t offset, next = 0; dwarf_file_unit_at(file, next, &offset, &next);) {
		dwarf_file_slices(file, offset, slices);

		struct dwarf_view *view = dwarf_view_open(file, slices);

		if (view && dwarf_view_load_entries(view))
			add_definitions(names, view, 0);
		dwarf_view_close(view);
		dwarf_links_trim(&names->links);
	}
	/* A part of them would make folded functions look like aliases. */
	if (!object_is_readable(file->object))
		hashmap_free(&names->definitions);
}

bool dwarf_names_defines(struct dwarf_names *names, const char *name)
{
	if (names && !names->has_read_definitions)
		read_definitions(names);
	return names && hashmap_get(&names->definitions, hash_bytes(name, strlen(name), 0));
}

bool dwarf_names_unit_defines(struct dwarf_names *names, uint64_t elf_addr, const char *name)
{
	const struct span *span = names ? find_unit_span(names, elf_addr) : NULL;

	if (!span)
		return false;

	struct unit *unit = unit_at(names, span->offset);
	struct dwarf_view *view =
		unit->has_read_definitions ? NULL : dwarf_file_view(names->links.file, span->offset);
	uint64_t seed = span->offset + 1;

	if (view && dwarf_view_load_entries(view)) {
		unit->has_all_definitions =
			add_definitions(names, view, seed) && object_is_readable(view->file->object);
		unit->has_read_definitions = true;
		dwarf_view_drop_entries(view);
	}
	return unit->has_all_definitions &&
	       hashmap_get(&names->definitions, hash_bytes(name, strlen(name), seed));
}

void dwarf_names_shrink(struct dwarf_names *names)
{
	if (names)
		dwarf_links_shrink(&names->links);
}

void dwarf_names_release(struct dwarf_names *names)
{
	if (names)
		dwarf_links_close(&names->links);
}

struct symbol_note dwarf_names_note(const struct dwarf_names *names)
{
	if (names->links.lacks_split)
		return (struct symbol_note){
			.problem =
				"has split DWARF whose .dwo files were not found, so inlined calls are missing",
			.fix = "name the folder of the .dwo or .dwp files with --debug-dir"
		};
	if (names->links.lacks_shared)
		return (struct symbol_note){
			.problem =
				"has DWARF whose shared dwz file was not found, so inlined calls are missing",
			.fix = "install its whole debug package, or try --debuginfod"
		};
	return (struct symbol_note){ 0 };
}
