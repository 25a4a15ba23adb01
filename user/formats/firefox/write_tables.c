/*
 * Writes the tables that all threads share. They are most of a file, and gzip sees only 32 KB back, so each
 * table is sorted to bring similar rows together: functions by name, frames by function, stacks depth first.
 */
#include <ctype.h>
#include <inttypes.h>

#include "formats/firefox/write.h"

#define RESOURCE_IS_LIBRARY "1"

/* A permutation of a table's ids. */
struct order {
	uint32_t *id_at;
	int32_t *row_of;
};

struct tables {
	const struct profile *profile;
	struct output *out;
	struct order functions;
	struct order frames;
	struct order stacks;
	INTERNED(string_id) strings;
	INTERNED(string_id) sources;
};

static struct order new_order(size_t len)
{
	return (struct order){ xcalloc(len, sizeof(uint32_t)), xcalloc(len, sizeof(int32_t)) };
}

static void order_free(struct order *order)
{
	free(order->id_at);
	free(order->row_of);
}

static struct order sort_ids(struct tables *tables, size_t len,
			     int (*compare)(const void *, const void *, void *))
{
	struct order order = new_order(len);

	for (uint32_t id = 0; id < len; id++)
		order.id_at[id] = id;
	qsort_r(order.id_at, len, sizeof(*order.id_at), compare, tables);
	for (size_t row = 0; row < len; row++)
		order.row_of[order.id_at[row]] = (int32_t)row;
	return order;
}

static int compare_functions(const void *left, const void *right, void *context)
{
	const struct profile *profile = ((const struct tables *)context)->profile;
	const struct profile_function *a = &profile->functions.items[*(const function_id *)left];
	const struct profile_function *b = &profile->functions.items[*(const function_id *)right];

	if (a->module != b->module)
		return COMPARE(a->module, b->module);
	if (a->name != b->name)
		return strcmp(profile_text(profile, a->name), profile_text(profile, b->name));
	return COMPARE(a, b);
}

static int compare_frames(const void *left, const void *right, void *context)
{
	const struct tables *tables = context;
	const struct profile_frame *a = &tables->profile->frames.items[*(const frame_id *)left];
	const struct profile_frame *b = &tables->profile->frames.items[*(const frame_id *)right];

	if (a->function != b->function)
		return COMPARE(tables->functions.row_of[a->function], tables->functions.row_of[b->function]);
	return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(a, b);
}

static struct order order_depth_first(const struct profile *profile)
{
	const struct profile_stack *stacks = profile->stacks.items;
	struct order order = new_order(profile->stacks.len);
	AUTO_FREE int32_t *below = xcalloc(profile->stacks.len, sizeof(*below));
	AUTO_FREE int32_t *next_row = xcalloc(profile->stacks.len, sizeof(*next_row));

	for (stack_id id = profile->stacks.len - 1; id; id--)
		below[stacks[id].parent] += below[id] + 1;
	order.row_of[0] = -1;
	for (stack_id id = 1; id < profile->stacks.len; id++) {
		int32_t row = next_row[stacks[id].parent];

		next_row[stacks[id].parent] += below[id] + 1;
		next_row[id] = row + 1;
		order.row_of[id] = row;
		order.id_at[row] = id;
	}
	return order;
}

static void write_string_row(struct tables *tables, string_id string)
{
	output_integer(tables->out, INTERN(&tables->strings, &string));
}

static void write_or_null(struct output *out, bool is_known, int64_t number)
{
	if (is_known)
		output_integer(out, number);
	else
		output_puts(out, "null");
}

/* Breakpad reads the first 16 bytes of a build id as a little-endian GUID. */
static void write_breakpad_id(struct output *out, const char *build_id)
{
	static const uint8_t byte_at[] = { 3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15 };
	size_t len = strspn(build_id, "0123456789abcdefABCDEF");
	char id[] = "000000000000000000000000000000000";

	for (size_t i = 0; i < 2 * sizeof(byte_at); i++) {
		size_t from = 2 * (size_t)byte_at[i / 2] + i % 2;

		if (from < len)
			id[i] = (char)toupper(build_id[from]);
	}
	json_write_text_member(out, "breakpadId", id);
}

static void write_lib(const struct profile *profile, const struct profile_module *module, struct output *out)
{
	output_puts(out, "{\"name\":");
	json_write_string(out, profile_text(profile, module->name));
	json_write_text_member(out, "debugName", profile_text(profile, module->name));
	json_write_text_member(out, "path", profile_text(profile, module->path));
	json_write_text_member(out, "debugPath", profile_text(profile, module->path));
	json_write_text_member(out, "arch", profile_text(profile, profile->arch));
	if (module->build_id)
		json_write_text_member(out, "codeId", profile_text(profile, module->build_id));
	else
		output_puts(out, ",\"codeId\":null");
	write_breakpad_id(out, profile_text(profile, module->build_id));
	output_putc(out, '}');
}

static void write_stacks(struct tables *tables)
{
	const struct profile_stack *stacks = tables->profile->stacks.items;
	const struct order *order = &tables->stacks;
	size_t len = tables->profile->stacks.len - 1;
	struct output *out = tables->out;

	output_printf(out, "\"stackTable\":{\"length\":%zu", len);
	JSON_WRITE_ARRAY(out, "frame", row, len,
			 output_integer(out, tables->frames.row_of[stacks[order->id_at[row]].frame]));
	JSON_WRITE_ARRAY(out, "prefixOffset", row, len, {
		stack_id parent = stacks[order->id_at[row]].parent;

		output_integer(out, parent ? (int64_t)row - order->row_of[parent] : 0);
	});
	output_putc(out, '}');
}

static bool is_inlined_in(const struct profile *profile, frame_id callee, frame_id caller)
{
	const struct profile_frame *frames = profile->frames.items;

	return frames[callee].address == frames[caller].address &&
	       frames[callee].inline_depth > frames[caller].inline_depth;
}

static void note_outer(const struct profile *profile, frame_id *outer, frame_id callee, frame_id caller)
{
	const struct profile_frame *frame = &profile->frames.items[caller];

	if (frame->inline_depth)
		outer[callee] = outer[caller] ?: outer[callee];
	else if (profile->functions.items[frame->function].module)
		outer[callee] = caller + 1;
}

/*
 * The viewer shows a call as inlined only if its frame has a native symbol. Returns, for each inlined frame,
 * the id of the real frame that contains it, plus one.
 */
static frame_id *find_outer_frames(const struct profile *profile)
{
	const struct profile_stack *stacks = profile->stacks.items;
	frame_id *outer = xcalloc(profile->frames.len, sizeof(*outer));

	for (stack_id id = 1; id < profile->stacks.len; id++) {
		const struct profile_stack *stack = &stacks[id];

		if (stack->parent && profile->frames.items[stack->frame].inline_depth &&
		    !is_inlined_in(profile, stacks[stack->parent].frame, stack->frame))
			note_outer(profile, outer, stack->frame, stacks[stack->parent].frame);
	}
	/* A waker's frames run from its leaf to its root. */
	for (stack_id id = profile->stacks.len - 1; id; id--) {
		const struct profile_stack *stack = &stacks[id];

		if (stack->parent && is_inlined_in(profile, stacks[stack->parent].frame, stack->frame))
			note_outer(profile, outer, stacks[stack->parent].frame, stack->frame);
	}
	return outer;
}

/* Identified by the fields before `address`. */
struct native_symbol {
	function_id function;
	uint32_t size;    /* 0 if the extent is unknown */
	uint32_t start;   /* likewise */
	uint32_t address; /* the start, or else some address in it */
};

static struct native_symbol symbol_around(const struct profile_frame *frame)
{
	uint32_t address = (frame->address - frame->symbol_offset) & INT32_MAX;

	return (struct native_symbol){ frame->function, frame->symbol_size, frame->symbol_size ? address : 0,
				       address };
}

/* Ends the frame table with the column that refers to the symbols, and writes their table. */
static void write_symbols(struct tables *tables)
{
	const struct profile *profile = tables->profile;
	const struct profile_function *functions = profile->functions.items;
	AUTO_FREE frame_id *outer_of = find_outer_frames(profile);
	INTERNED(struct native_symbol) symbols = { 0 };
	struct output *out = tables->out;

	JSON_WRITE_ARRAY(out, "nativeSymbol", row, profile->frames.len, {
		frame_id outer = outer_of[tables->frames.id_at[row]];
		struct native_symbol symbol;

		if (outer)
			symbol = symbol_around(&profile->frames.items[outer - 1]);
		write_or_null(
			out, outer,
			outer ? INTERN_BY_PREFIX(&symbols, &symbol, offsetof(struct native_symbol, address))
			      : 0);
	});
	output_printf(out, "},\"nativeSymbols\":{\"length\":%zu", symbols.len);
	JSON_WRITE_ARRAY(out, "name", row, symbols.len,
			 write_string_row(tables, functions[symbols.items[row].function].name));
	JSON_WRITE_ARRAY(out, "libIndex", row, symbols.len,
			 output_integer(out, functions[symbols.items[row].function].module - 1));
	JSON_WRITE_ARRAY(out, "address", row, symbols.len, output_integer(out, symbols.items[row].address));
	JSON_WRITE_ARRAY(out, "functionSize", row, symbols.len,
			 write_or_null(out, symbols.items[row].size, symbols.items[row].size));
	output_putc(out, '}');
	INTERNED_FREE(&symbols);
}

static const struct profile_frame *frame_at(const struct tables *tables, size_t row)
{
	return &tables->profile->frames.items[tables->frames.id_at[row]];
}

static void write_address(struct output *out, uint64_t address)
{
	if (address == NO_ADDRESS || address <= INT64_MAX)
		output_integer(out, (int64_t)address);
	else
		output_printf(out, "%" PRIu64, address);
}

/* Most rows lie in the same function as the row above, so null saves most of the two columns' size. */
static bool repeats_extent(const struct tables *tables, size_t row)
{
	const struct profile_frame *frame = frame_at(tables, row),
				   *above = frame_at(tables, row ? row - 1 : 0);

	return row && frame->symbol_size && frame->symbol_size == above->symbol_size &&
	       frame->address - frame->symbol_offset == above->address - above->symbol_offset;
}

static void write_code_ranges(const struct tables *tables)
{
	const struct profile *profile = tables->profile;
	struct output *out = tables->out;
	bool has_extents = false;

	if (profile->mappings.len > 1)
		JSON_WRITE_ARRAY(out, "ebprofMapping", row, profile->frames.len,
				 output_integer(out, frame_at(tables, row)->mapping));
	VEC_EACH(frame, &profile->frames)
		has_extents |= frame->symbol_size != 0;
	if (!has_extents)
		return;
	JSON_WRITE_ARRAY(
		out, "ebprofSymbolOffset", row, profile->frames.len,
		write_or_null(out, !repeats_extent(tables, row), frame_at(tables, row)->symbol_offset));
	JSON_WRITE_ARRAY(
		out, "ebprofSymbolSize", row, profile->frames.len,
		write_or_null(out, !repeats_extent(tables, row), frame_at(tables, row)->symbol_size));
}

static void write_frames(struct tables *tables)
{
	const struct profile_function *functions = tables->profile->functions.items;
	size_t len = tables->profile->frames.len;
	struct output *out = tables->out;

	output_printf(out, ",\"frameTable\":{\"length\":%zu", len);
	JSON_WRITE_ARRAY(out, "func", row, len,
			 output_integer(out, tables->functions.row_of[frame_at(tables, row)->function]));
	JSON_WRITE_ARRAY(out, "address", row, len, write_address(out, frame_at(tables, row)->address));
	JSON_WRITE_ARRAY(out, "line", row, len,
			 write_or_null(out, frame_at(tables, row)->line, frame_at(tables, row)->line));
	JSON_WRITE_ARRAY(out, "inlineDepth", row, len,
			 output_integer(out, frame_at(tables, row)->inline_depth));
	JSON_WRITE_ARRAY(out, "category", row, len,
			 output_integer(out, functions[frame_at(tables, row)->function].kind));
	json_write_repeated(out, "subcategory", "0", len);
	json_write_repeated(out, "innerWindowID", "0", len);
	json_write_repeated(out, "column", "null", len);
	json_write_repeated(out, "originalLocation", "null", len);
	write_code_ranges(tables);
	write_symbols(tables);
}

static const struct profile_function *function_at(const struct tables *tables, size_t row)
{
	return &tables->profile->functions.items[tables->functions.id_at[row]];
}

static void write_languages(struct tables *tables)
{
	bool has_languages = false;

	VEC_EACH(function, &tables->profile->functions)
		has_languages |= function->language != 0;
	if (!has_languages)
		return;
	JSON_WRITE_ARRAY(tables->out, "ebprofLanguage", row, tables->profile->functions.len, {
		string_id language = function_at(tables, row)->language;

		write_or_null(tables->out, language, language ? INTERN(&tables->strings, &language) : 0);
	});
}

static void write_functions(struct tables *tables)
{
	size_t len = tables->profile->functions.len;
	struct output *out = tables->out;

	output_printf(out, ",\"funcTable\":{\"length\":%zu", len);
	JSON_WRITE_ARRAY(out, "name", row, len, write_string_row(tables, function_at(tables, row)->name));
	JSON_WRITE_ARRAY(out, "resource", row, len,
			 output_integer(out, (int64_t)function_at(tables, row)->module - 1));
	JSON_WRITE_ARRAY(out, "source", row, len, {
		string_id file = function_at(tables, row)->file;

		write_or_null(out, file, file ? INTERN(&tables->sources, &file) : 0);
	});
	/* With this the viewer can show a script's frames alone. */
	JSON_WRITE_ARRAY(out, "isJS", row, len, {
		enum code_kind kind = function_at(tables, row)->kind;

		output_puts(out, kind == KIND_JIT || kind == KIND_INTERPRETED ? "true" : "false");
	});
	JSON_WRITE_ARRAY(out, "ebprofFlags", row, len, output_integer(out, function_at(tables, row)->flags));
	write_languages(tables);
	json_write_repeated(out, "relevantForJS", "false", len);
	JSON_WRITE_ARRAY(out, "lineNumber", row, len, {
		uint32_t line = function_at(tables, row)->start_line;

		write_or_null(out, line, line);
	});
	json_write_repeated(out, "columnNumber", "null", len);
	json_write_repeated(out, "originalLocation", "null", len);
	output_putc(out, '}');
}

static void write_origins(struct tables *tables)
{
	const struct profile *profile = tables->profile;
	size_t modules = profile->modules.len - 1, sources = tables->sources.len;
	struct output *out = tables->out;

	output_printf(out, ",\"resourceTable\":{\"length\":%zu", modules);
	JSON_WRITE_ARRAY(out, "lib", row, modules, output_integer(out, (int64_t)row));
	JSON_WRITE_ARRAY(out, "name", row, modules,
			 write_string_row(tables, profile->modules.items[row + 1].name));
	json_write_repeated(out, "host", "null", modules);
	json_write_repeated(out, "type", RESOURCE_IS_LIBRARY, modules);

	output_printf(out, "},\"sources\":{\"length\":%zu", sources);
	JSON_WRITE_ARRAY(out, "filename", row, sources, write_string_row(tables, tables->sources.items[row]));
	json_write_repeated(out, "id", "null", sources);
	json_write_repeated(out, "startLine", "1", sources);
	json_write_repeated(out, "startColumn", "1", sources);
	json_write_repeated(out, "sourceMapURL", "null", sources);
	json_write_repeated(out, "content", "null", sources);
	output_puts(out, "},\"sourceLocationTable\":{\"length\":0,\"source\":[],\"line\":[],\"column\":[]}");
}

int32_t *firefox_write_tables(const struct profile *profile, struct output *out)
{
	struct tables tables = { .profile = profile, .out = out };

	tables.functions = sort_ids(&tables, profile->functions.len, compare_functions);
	tables.frames = sort_ids(&tables, profile->frames.len, compare_frames);
	tables.stacks = order_depth_first(profile);

	JSON_WRITE_ARRAY(out, "libs", row, profile->modules.len - 1,
			 write_lib(profile, &profile->modules.items[row + 1], out));
	output_puts(out, ",\"shared\":{");
	write_stacks(&tables);
	write_functions(&tables);
	write_frames(&tables);
	write_origins(&tables);
	JSON_WRITE_ARRAY(out, "stringArray", row, tables.strings.len,
			 json_write_string(out, profile_text(profile, tables.strings.items[row])));
	output_putc(out, '}');

	order_free(&tables.functions);
	order_free(&tables.frames);
	free(tables.stacks.id_at);
	INTERNED_FREE(&tables.strings);
	INTERNED_FREE(&tables.sources);
	return tables.stacks.row_of;
}
