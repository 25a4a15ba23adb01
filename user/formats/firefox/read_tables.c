/*
 * Reads the tables from strings to stacks. Versions differ in where a table lies and in the names of a few
 * columns, so this goes by what is there, and checks every index.
 */
#include <strings.h>

#include "formats/firefox/read.h"

struct column column_optional(const struct json *table, const char *name)
{
	const struct json *array = json_member(table, name);

	return (struct column){ table ? table->key : "", name, json_cells(array), 0,
				array && array->type == JSON_ARRAY };
}

struct error *column_required(const struct json *table, const char *name, struct column *column, size_t *len)
{
	struct json_number stated = json_number(json_member(table, "length"));

	*column = column_optional(table, name);
	*len = json_length(json_member(table, name));
	if (!column->is_present)
		return error_new("%s has no column '%s'", column->table, name);
	if (stated.is_known && stated.real != (double)*len)
		return error_new("%s.length is %.15g, but its column '%s' has %zu rows", column->table,
				 stated.real, name, *len);
	return NULL;
}

struct error *column_error(const struct column *column, const char *cause)
{
	return error_new("%s.%s[%zu] %s", column->table, column->name, column->row - 1, cause);
}

struct error *column_next_row(struct column *column, size_t limit, bool may_be_null, uint32_t *row)
{
	struct json_number cell = json_next(&column->cells);

	column->row++;
	*row = cell.is_whole ? cell.whole : NO_ROW;
	if (cell.is_whole ? cell.whole < limit
			  : may_be_null && !cell.is_other && (!cell.is_known || cell.real == -1))
		return NULL;
	return column_error(column, cell.is_known ? "is out of range" : "is not an index");
}

/* A recording of deep recursion compresses very well, and every saved profile must open. */
#define SAVED_ALLOWANCE 4

/* What a row takes in the model, with its index. */
#define ROW_BYTES(type) (sizeof(type) + 16)

/* Counts more work, and refuses a file that has taken too much for its size. */
static struct error *firefox_charge(struct firefox_reader *reader, uint64_t work)
{
	reader->work += work;
	return input_check_growth(reader->in, reader->work / (reader->saved ? SAVED_ALLOWANCE : 1));
}

static enum code_kind kind_of_category(const char *name, bool is_ours)
{
	for (enum code_kind kind = 0; name && kind < KIND_COUNT; kind++)
		if (!strcasecmp(name, firefox_categories[kind].name) && (is_ours || kind != KIND_LABEL))
			return kind;
	return KIND_NATIVE;
}

void firefox_read_globals(struct firefox_reader *reader)
{
	struct profile *profile = reader->profile;

	for (const struct json *lib = json_first_item(json_member(reader->root, "libs")); lib;
	     lib = lib->next) {
		struct profile_module module = {
			.name = profile_string(profile, json_text(json_member(lib, "name"))),
			.path = profile_string(profile, json_text(json_member(lib, "path"))),
			.build_id = profile_string(profile, json_text(json_member(lib, "codeId"))),
		};

		VEC_PUSH(&reader->modules, profile_module(profile, module));
		if (!reader->saved && !profile->arch)
			profile->arch = profile_string(profile, json_text(json_member(lib, "arch")));
	}
	for (const struct json *category = json_first_item(json_member(reader->meta, "categories")); category;
	     category = category->next)
		VEC_PUSH(&reader->kinds,
			 kind_of_category(json_text(json_member(category, "name")), reader->saved));
}

static struct error *read_strings(struct firefox_reader *reader, const struct json *array)
{
	reader->strings.len = 0;
	for (const struct json *item = json_first_item(array); item && json_text(item); item = item->next)
		VEC_PUSH(&reader->strings, json_text(item));
	return reader->strings.len == json_length(array)
		       ? NULL
		       : error_new("stringArray has an item that is not a string");
}

static struct error *next_string(struct firefox_reader *reader, struct column *column, bool may_be_null,
				 string_id *string)
{
	uint32_t row;

	TRY(column_next_row(column, reader->strings.len, may_be_null, &row));
	*string = row == NO_ROW ? 0 : profile_string(reader->profile, reader->strings.items[row]);
	return firefox_charge(reader, reader->profile->strings.strings.items[*string].len);
}

struct error *column_next_id(struct column *column, const row_ids *ids, uint32_t *id)
{
	uint32_t row;

	TRY(column_next_row(column, ids->len, true, &row));
	if (row != NO_ROW)
		*id = ids->items[row];
	return NULL;
}

static struct error *read_sources(struct firefox_reader *reader, const struct json *table)
{
	struct column names = column_optional(table, "filename");

	TRY(firefox_charge(reader, json_length(json_member(table, "filename")) * ROW_BYTES(string_id)));
	VEC_RESIZE(&reader->sources, json_length(json_member(table, "filename")));
	VEC_EACH(source, &reader->sources)
		TRY(next_string(reader, &names, true, source));
	return NULL;
}

/*
 * Since versions 71 and 75, frameTable and funcTable have a column of flags instead of nulls. A cell whose
 * flag is not set holds any number.
 */
enum frame_row_flag {
	FRAME_IS_INLINED = 1,
	FRAME_HAS_ADDRESS = 2, /* and a lib */
	FRAME_HAS_CATEGORY = 4,
	FRAME_HAS_LINE = 16,
};

enum func_row_flag {
	FUNC_IS_SCRIPT = 1,
	FUNC_HAS_SOURCE = 8,
	FUNC_HAS_LINE = 16,
};

/* In a table without that column, all cells count, and the lowest flag has a column of its own. */
static uint64_t next_row_flags(struct column *flags)
{
	return flags->is_present ? json_next(&flags->cells).whole : ~1ULL;
}

static struct json_number next_if(struct cursor *cells, bool counts)
{
	struct json_number cell = json_next(cells);

	return counts ? cell : (struct json_number){ 0 };
}

static struct error *next_id_if(struct column *column, bool counts, const row_ids *ids, uint32_t *id)
{
	if (counts)
		return column_next_id(column, ids, id);
	json_next(&column->cells);
	column->row++;
	return NULL;
}

/* A row of funcTable. The kind comes from frameTable, and since version 70 the module does too. */
struct function_row {
	struct profile_function function;
	bool is_script;
};

struct tables {
	row_ids resources;
	VEC(struct function_row) functions;
	row_ids frames;
};

static void tables_free(struct tables *tables)
{
	VEC_FREE(&tables->resources);
	VEC_FREE(&tables->functions);
	VEC_FREE(&tables->frames);
}

static struct error *read_resources(struct firefox_reader *reader, const struct json *table,
				    row_ids *resources)
{
	struct column libs = column_optional(table, "lib");

	TRY(firefox_charge(reader, json_length(json_member(table, "lib")) * ROW_BYTES(module_id)));
	VEC_RESIZE(resources, json_length(json_member(table, "lib")));
	VEC_EACH(module, resources)
		TRY(column_next_id(&libs, &reader->modules, module));
	return NULL;
}

static struct error *read_functions(struct firefox_reader *reader, const struct json *table,
				    struct tables *tables)
{
	struct column names, resources = column_optional(table, "resource");
	struct column files = column_optional(table, "fileName"), sources = column_optional(table, "source");
	struct column scripts = column_optional(table, "isJS"), flags = column_optional(table, "ebprofFlags");
	struct column languages = column_optional(table, "ebprofLanguage");
	struct column start_lines = column_optional(table, "lineNumber"),
		      row_flags = column_optional(table, "flags");
	size_t len;

	TRY(column_required(table, "name", &names, &len));
	TRY(firefox_charge(reader, len * ROW_BYTES(struct profile_function)));
	VEC_RESERVE(&tables->functions, len);
	for (size_t i = 0; i < len; i++) {
		uint64_t has = next_row_flags(&row_flags);
		struct function_row row = { .function.flags = json_next(&flags.cells).whole,
					    .function.start_line =
						    next_if(&start_lines.cells, has & FUNC_HAS_LINE).whole,
					    .is_script =
						    json_next(&scripts.cells).whole || has & FUNC_IS_SCRIPT };

		TRY(next_string(reader, &names, false, &row.function.name));
		TRY(next_string(reader, &files, true, &row.function.file));
		TRY(next_string(reader, &languages, true, &row.function.language));
		TRY(next_id_if(&sources, has & FUNC_HAS_SOURCE, &reader->sources, &row.function.file));
		if (tables->resources.len)
			TRY(column_next_id(&resources, &tables->resources, &row.function.module));
		VEC_PUSH(&tables->functions, row);
	}
	return NULL;
}

struct extent_columns {
	struct cursor offsets, sizes;
	uint64_t start; /* of the row above */
	uint32_t size;
};

/* Null repeats the extent of the row above. */
static void next_extent(struct extent_columns *extents, struct profile_frame *frame)
{
	struct json_number offset = json_next(&extents->offsets), size = json_next(&extents->sizes);

	if (size.is_known) {
		extents->start = frame->address - offset.whole;
		extents->size = size.whole;
	}
	if (frame->address - extents->start < extents->size) {
		frame->symbol_offset = frame->address - extents->start;
		frame->symbol_size = extents->size;
	}
}

static struct error *read_frames(struct firefox_reader *reader, const struct json *table,
				 struct tables *tables)
{
	struct column functions, libs = column_optional(table, "lib");
	struct cursor categories = json_cells(json_member(table, "category"));
	struct cursor addresses = json_cells(json_member(table, "address"));
	struct cursor lines = json_cells(json_member(table, "line"));
	struct cursor depths = json_cells(json_member(table, "inlineDepth"));
	struct column mappings = column_optional(table, "ebprofMapping"),
		      row_flags = column_optional(table, "flags");
	struct extent_columns extents = { .offsets = json_cells(json_member(table, "ebprofSymbolOffset")),
					  .sizes = json_cells(json_member(table, "ebprofSymbolSize")) };
	size_t len;

	TRY(column_required(table, "func", &functions, &len));
	TRY(firefox_charge(reader, len * ROW_BYTES(struct profile_frame)));
	VEC_RESERVE(&tables->frames, len);
	for (size_t i = 0; i < len; i++) {
		uint64_t has = next_row_flags(&row_flags);
		struct json_number address = next_if(&addresses, has & FRAME_HAS_ADDRESS);
		struct json_number category = next_if(&categories, has & FRAME_HAS_CATEGORY);
		struct profile_frame frame = { .address = address.is_whole ? address.whole : NO_ADDRESS,
					       .line = next_if(&lines, has & FRAME_HAS_LINE).whole,
					       .inline_depth =
						       json_next(&depths).whole ?: has & FRAME_IS_INLINED };
		uint32_t row;

		TRY(column_next_row(&functions, tables->functions.len, false, &row));
		if (reader->saved)
			TRY(column_next_id(&mappings, &reader->mappings, &frame.mapping));
		next_extent(&extents, &frame);

		struct profile_function function = tables->functions.items[row].function;

		TRY(next_id_if(&libs, has & FRAME_HAS_ADDRESS, &reader->modules, &function.module));
		if (category.is_whole && category.whole < reader->kinds.len)
			function.kind = reader->kinds.items[category.whole];
		if (function.kind == KIND_NATIVE && tables->functions.items[row].is_script)
			function.kind = KIND_JIT;
		frame.function = profile_function(reader->profile, function);
		VEC_PUSH(&tables->frames, profile_frame(reader->profile, frame));
	}
	return NULL;
}

/* A parent comes before its children, so there can be no cycle. */
static struct error *next_parent(struct column *prefixes, bool are_offsets, uint32_t *parent)
{
	size_t row = prefixes->row;

	TRY(column_next_row(prefixes, row + are_offsets, !are_offsets, parent));
	if (are_offsets)
		*parent = *parent ? row - *parent : NO_ROW;
	return NULL;
}

/* A flag says only that a frame is inlined. How deeply follows from its caller. */
static frame_id with_inline_depth(struct profile *profile, stack_id caller, frame_id id)
{
	struct profile_frame frame = profile->frames.items[id];

	if (!frame.inline_depth || !caller)
		return id;
	frame.inline_depth = profile_leaf_frame(profile, caller)->inline_depth + 1;
	return profile_frame(profile, frame);
}

static struct error *read_stacks(struct firefox_reader *reader, const struct json *table,
				 const row_ids *frames, bool has_frame_flags)
{
	bool are_offsets = json_member(table, "prefixOffset");
	struct column frame_rows, prefixes;
	size_t len, prefix_count;

	TRY(column_required(table, "frame", &frame_rows, &len));
	TRY(column_required(table, are_offsets ? "prefixOffset" : "prefix", &prefixes, &prefix_count));
	if (len != prefix_count)
		return error_new("the columns of stackTable differ in length");
	TRY(firefox_charge(reader, len * ROW_BYTES(struct profile_stack)));

	AUTO_FREE uint32_t *depths = xcalloc(len, sizeof(*depths));

	VEC_RESIZE(&reader->stacks, len);
	for (size_t row = 0; row < len; row++) {
		uint32_t frame, parent;

		TRY(column_next_row(&frame_rows, frames->len, false, &frame));
		TRY(next_parent(&prefixes, are_offsets, &parent));
		depths[row] = parent == NO_ROW ? 1 : depths[parent] + 1;
		TRY(input_check_depth(depths[row]));

		stack_id caller = parent == NO_ROW ? 0 : reader->stacks.items[parent];
		frame_id id = has_frame_flags
				      ? with_inline_depth(reader->profile, caller, frames->items[frame])
				      : frames->items[frame];

		reader->stacks.items[row] = profile_stack(reader->profile, caller, id);
	}
	return NULL;
}

struct error *firefox_read_tables(struct firefox_reader *reader, const struct json *holder)
{
	const struct json *functions = json_member(holder, "funcTable"),
			  *frames = json_member(holder, "frameTable");
	CLEANUP(tables_free) struct tables tables = { 0 };

	if (json_member(holder, "stringArray"))
		TRY(read_strings(reader, json_member(holder, "stringArray")));
	if (json_member(holder, "sources"))
		TRY(read_sources(reader, json_member(holder, "sources")));
	if (!json_member(holder, "stackTable"))
		return NULL;
	if (!functions || !frames)
		return error_new("there is a stackTable but no %s", functions ? "frameTable" : "funcTable");
	TRY(read_resources(reader, json_member(holder, "resourceTable"), &tables.resources));
	TRY(read_functions(reader, functions, &tables));
	TRY(read_frames(reader, frames, &tables));
	return read_stacks(reader, json_member(holder, "stackTable"), &tables.frames,
			   json_member(frames, "flags"));
}
