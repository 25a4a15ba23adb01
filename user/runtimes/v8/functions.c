#include "runtimes/v8/functions.h"

#include "base/text.h"
#include "runtimes/v8/maglev.h"

#define MAX_NAME_LENGTH 256
#define MAX_INLININGS 512
#define MAX_ROWS 32768
#define MAX_SEARCHED_BYTES (8U << 20)
#define EXIT_SIZE 4

/* A line in the function itself, whose number is 0, or in one that it has inlined. */
struct site {
	uint32_t function;
	uint32_t line;
};

/* From `position` up to the next row. */
struct row {
	uint32_t position;
	struct site site;
};

struct function {
	uint32_t name; /* offsets in the texts */
	uint32_t file;
	uint32_t first_line;
	struct site caller; /* its function has a lower number */
};

/* runtime_code.lines holds this, then the functions, the rows and the texts. */
struct header {
	uint32_t function_count;
	uint32_t row_count;
};

struct reading {
	const struct v8_reader *reader;
	struct v8_heap heap;
	VEC(struct function) functions;
	VEC(uint64_t) scripts; /* of each function */
	VEC(struct row) rows;
	struct buffer texts;
	uint64_t searched_bytes;
	uint64_t last_script;
	const struct v8_script *last_lines;
};

static bool has_type(struct v8_heap *heap, uint64_t value, uint16_t type)
{
	return v8_is_object(value) && v8_heap_type(heap, value) == type;
}

/* NULL if the heap has failed. */
static const struct v8_script *script_of(struct reading *reading, uint32_t function)
{
	uint64_t script = reading->scripts.items[function];

	if (script != reading->last_script)
		reading->last_lines = v8_scripts_get(reading->reader->scripts, &reading->heap, script);
	reading->last_script = script;
	return reading->last_lines;
}

/* Appends the string at that offset, if there is one and `name` is still empty. Returns its hash. */
static uint64_t read_name(struct v8_heap *heap, uint64_t scope, uint64_t offset, struct buffer *name)
{
	uint64_t string = offset ? v8_heap_field(heap, scope, offset) : 0;
	uint32_t length = v8_heap_string_length(heap, string);

	if (!name->len)
		v8_heap_text(heap, string, 0, MIN(length, MAX_NAME_LENGTH), name);
	return v8_is_object(string) ? v8_heap_field(heap, string, V8_STRING_HASH) : 0;
}

static uint32_t add_text(struct reading *reading, const char *text)
{
	uint32_t offset = reading->texts.len;

	buffer_append(&reading->texts, text, strlen(text) + 1);
	return offset;
}

/* The name is the one that V8's perf map leads to. Returns the function's check. */
static uint32_t add_function(struct reading *reading, uint64_t shared, struct site caller)
{
	struct v8_heap *heap = &reading->heap;
	const struct v8_layout *layout = heap->layout;
	CLEANUP(buffer_free) struct buffer name = { 0 };
	uint64_t script =
		v8_heap_field(heap, v8_heap_expect(heap, shared, layout->shared_type), layout->shared_script);

	if (v8_heap_type(heap, script) == layout->debug_info_type)
		script = v8_heap_field(heap, script, V8_DEBUG_INFO_SCRIPT);
	VEC_PUSH(&reading->scripts, v8_heap_expect(heap, script, layout->script_type));

	uint64_t scope =
		v8_heap_expect(heap, v8_heap_field(heap, shared, layout->shared_name), layout->scope_type);
	struct v8_scope_parts parts = v8_scope_parts(layout, v8_heap_field(heap, scope, V8_SCOPE_FLAGS),
						     v8_heap_field(heap, scope, V8_SCOPE_LOCAL_COUNT));
	uint32_t start = v8_smi(v8_heap_field(heap, scope, parts.start));
	uint64_t strings = read_name(heap, scope, parts.name, &name);

	strings += read_name(heap, scope, parts.inferred_name, &name);
	strings += v8_heap_field(heap, v8_heap_field(heap, script, V8_SCRIPT_SOURCE), V8_STRING_HASH) >> 32;

	const struct v8_script *lines = heap->failed ? NULL : script_of(reading, reading->functions.len);

	if (!lines)
		return 0;

	const char *path = v8_script_name(lines);
	struct function function = { .first_line = v8_script_line(lines, start), .caller = caller };

	path += text_starts_with(path, "file://") ? strlen("file://") : 0;
	buffer_printf(&name, "%s %s", name.len ? "" : "(anonymous)", *path == '/' ? basename(path) : path);
	if (function.first_line)
		buffer_printf(&name, ":%u", function.first_line);
	function.name = add_text(reading, buffer_text(&name));
	function.file = add_text(reading, path);
	VEC_PUSH(&reading->functions, function);
	return v8_function_check(v8_heap_field(heap, script, V8_SCRIPT_ID),
				 v8_heap_int(heap, shared, layout->shared_literal_id), strings);
}

/* V8's SourcePosition has a flag, an offset in the source plus one, and an inlining's index plus one. */
static struct site site_of(struct reading *reading, uint64_t source_position)
{
	uint32_t offset = source_position >> 1 & ((1U << 30) - 1);
	uint32_t function = source_position >> 31 & UINT16_MAX;

	if ((source_position & 1) || function >= reading->functions.len || reading->heap.failed)
		return (struct site){ 0 };

	const struct v8_script *lines = script_of(reading, function);

	return (struct site){ function, offset && lines ? v8_script_line(lines, offset - 1) : 0 };
}

static void add_row(struct reading *reading, uint32_t position, struct site site)
{
	if (reading->rows.len && VEC_LAST(&reading->rows).position == position)
		reading->rows.len--;
	if (!reading->rows.len || memcmp(&VEC_LAST(&reading->rows).site, &site, sizeof(site)) != 0)
		VEC_PUSH(&reading->rows, (struct row){ position, site });
}

/* The entries of a table of source positions. Free `bytes`. */
struct positions {
	struct buffer bytes;
	struct cursor left;
	uint64_t position; /* the offset in the code, plus one */
	uint64_t source_position;
};

static void positions_free(struct positions *positions)
{
	buffer_free(&positions->bytes);
}

static struct positions read_positions(struct v8_heap *heap, uint64_t table)
{
	struct positions positions = { 0 };

	/* Bytecode may have none yet. */
	if (has_type(heap, table, heap->layout->positions_type))
		v8_heap_bytes(heap, table, V8_ARRAY_DATA, &positions.bytes);
	positions.left = cursor_over(positions.bytes.data, positions.bytes.len);
	return positions;
}

/* An entry has the changes in both numbers, each with its sign in the lowest bit. The first sign is only a
 * flag. */
static bool next_position(struct positions *positions)
{
	positions->position += cursor_uleb(&positions->left) >> 1;

	uint64_t change = cursor_uleb(&positions->left);

	positions->source_position += change >> 1 ^ -(change & 1);
	return !positions->left.failed;
}

/* Rows count a position in bytecode from 1, and one in machine code from 0. */
static void add_source_positions(struct reading *reading, uint64_t table, bool is_bytecode)
{
	CLEANUP(positions_free) struct positions positions = read_positions(&reading->heap, table);

	for (bool is_full = false; !is_full && next_position(&positions);) {
		is_full = reading->rows.len >= MAX_ROWS;
		add_row(reading, positions.position - (positions.position && !is_bytecode),
			is_full ? (struct site){ 0 } : site_of(reading, positions.source_position));
	}
}

static struct site site_at(const struct row *rows, size_t count, uint32_t position)
{
	size_t after = BINARY_SEARCH(i, 0, count, rows[i].position <= position);

	return after ? rows[after - 1].site : (struct site){ 0 };
}

/* 0 if unknown. The first four bytecodes are prefixes, which make the next one's operands wider. */
static size_t bytecode_size(const v8_bytecode_sizes sizes, const uint8_t *at)
{
	if (at[0] >= 4)
		return sizes[0][at[0]];
	return sizes[0][at[0]] + sizes[1 + at[0] % 2][at[1]];
}

/* Baseline code has a table of sizes: that of its prologue, and that of each bytecode's instructions. */
static void map_to_baseline(struct reading *reading, uint64_t code, uint64_t bytecode)
{
	struct v8_heap *heap = &reading->heap;
	CLEANUP(buffer_free) struct buffer table = { 0 };
	CLEANUP(buffer_free) struct buffer bytecodes = { 0 };
	AUTO_FREE struct row *by_bytecode = reading->rows.items;
	size_t row_count = reading->rows.len;

	memset(&reading->rows, 0, sizeof(reading->rows));
	v8_heap_bytes(heap, v8_heap_field(heap, code, heap->layout->code_positions), V8_ARRAY_DATA, &table);
	v8_heap_bytes(heap, bytecode, heap->layout->bytecode_data, &bytecodes);

	struct cursor sizes = cursor_over(table.data, table.len);
	uint32_t position = cursor_uleb(&sizes);
	size_t offset = 0;

	for (size_t size = 1; size && offset < bytecodes.len && cursor_left(&sizes); offset += size) {
		size = bytecode_size(*reading->reader->bytecode_sizes,
				     (const uint8_t *)bytecodes.data + offset);
		add_row(reading, position, site_at(by_bytecode, row_count, offset + 1));
		position += cursor_uleb(&sizes);
	}
	if (offset != bytecodes.len)
		reading->rows.len = 0;
}

/* 0 if it has none any more. */
static uint64_t bytecode_of(struct v8_heap *heap, uint64_t shared)
{
	uint64_t data = v8_heap_field(heap, shared, V8_SHARED_DATA);

	if (has_type(heap, data, heap->layout->code_type))
		data = v8_heap_field(heap, data, heap->layout->code_data);
	if (has_type(heap, data, heap->layout->interpreter_data_type))
		data = v8_heap_field(heap, data, V8_INTERPRETER_DATA_BYTECODE);
	return has_type(heap, data, heap->layout->bytecode_type) ? data : 0;
}

static void read_unoptimized(struct reading *reading, const struct runtime_entry *entry)
{
	struct v8_heap *heap = &reading->heap;
	uint32_t check = add_function(reading, entry->id, (struct site){ 0 });
	uint64_t code = v8_heap_field(heap, entry->id, V8_SHARED_DATA);
	uint64_t bytecode = bytecode_of(heap, entry->id);

	heap->failed |= check != entry->check;
	if (!bytecode || entry->code_kind == V8_COMPILED ||
	    (entry->code_kind == V8_BASELINE && !has_type(heap, code, heap->layout->code_type)))
		return;
	add_source_positions(reading, v8_heap_field(heap, bytecode, heap->layout->bytecode_positions), true);
	if (entry->code_kind == V8_BASELINE)
		map_to_baseline(reading, code, bytecode);
}

/* Each inlining has the position of its call, and its function's index among the literals, or -1. */
static void add_inlined(struct reading *reading, uint64_t deopt_data, uint64_t outermost)
{
	struct v8_heap *heap = &reading->heap;
	CLEANUP(buffer_free) struct buffer bytes = { 0 };
	uint64_t literals = v8_heap_field(heap, deopt_data, heap->layout->deopt_literals);

	v8_heap_bytes(heap, v8_heap_field(heap, deopt_data, heap->layout->deopt_inlinings), V8_ARRAY_DATA,
		      &bytes);
	for (struct cursor cursor = cursor_over(bytes.data, bytes.len);
	     cursor_left(&cursor) && reading->functions.len <= MAX_INLININGS && !heap->failed;) {
		struct site caller = site_of(reading, cursor_u64(&cursor));
		int32_t index = (int32_t)cursor_u64(&cursor);

		add_function(
			reading,
			index < 0 ? outermost
				  : v8_heap_field(heap, literals, V8_ARRAY_DATA + index * sizeof(uint64_t)),
			caller);
	}
}

/*
 * When code is deoptimised, its frames are made to return to an exit at its end. That stands for their call.
 */
static void add_exits(struct reading *reading, uint64_t deopt_data)
{
	struct v8_heap *heap = &reading->heap;
	uint32_t start = v8_heap_deopt_number(heap, deopt_data, V8_EXITS_START);
	uint32_t eager = v8_heap_deopt_number(heap, deopt_data, V8_EAGER_EXITS);
	uint32_t lazy = v8_heap_deopt_number(heap, deopt_data, V8_LAZY_EXITS);
	size_t row_count = reading->rows.len;

	if (!row_count || !start)
		return;
	while (row_count && reading->rows.items[row_count - 1].position >= start - 1)
		reading->rows.len = --row_count;
	add_row(reading, start - 1, (struct site){ 0 });
	for (uint64_t id = eager; id - eager < lazy && id < MAX_ROWS && !heap->failed; id++) {
		uint32_t return_at = v8_heap_deopt_number(heap, deopt_data, V8_EXIT_FIELD(id, V8_EXIT_PC));

		/* A return address is looked up one byte lower. */
		add_row(reading, start + id * EXIT_SIZE - 1,
			site_at(reading->rows.items, row_count, return_at - 1));
	}
}

static uint32_t line_in_bytecode(struct reading *reading, uint32_t function, uint64_t shared, int32_t offset)
{
	struct v8_heap *heap = &reading->heap;
	uint64_t bytecode = reading->searched_bytes < MAX_SEARCHED_BYTES ? bytecode_of(heap, shared) : 0;
	CLEANUP(positions_free)
	struct positions positions = read_positions(
		heap, bytecode ? v8_heap_field(heap, bytecode, heap->layout->bytecode_positions) : 0);
	uint64_t source_position = 0;

	reading->searched_bytes += positions.bytes.len;
	while (next_position(&positions) && (int64_t)positions.position <= offset + 1LL)
		source_position = positions.source_position;
	return site_of(reading, (source_position & INT32_MAX) | (uint64_t)function << 31).line;
}

/* `known` has the number of each function that was added, by its caller and its literal. */
static struct site site_of_frames(struct reading *reading, uint64_t literals,
				  const struct v8_maglev_frame *frames, size_t count, struct hashmap *known)
{
	struct site site = { 0 };

	for (size_t i = 0; i < count && !reading->heap.failed; i++) {
		uint64_t shared = v8_heap_field(&reading->heap, literals,
						V8_ARRAY_DATA + frames[i].literal * sizeof(uint64_t));
		uint64_t key = runtime_mix(pack_pair(site.function, site.line), hash_word(frames[i].literal));

		if (i && !hashmap_get(known, key)) {
			if (reading->functions.len > MAX_INLININGS)
				break;
			hashmap_put(known, key, reading->functions.len);
			add_function(reading, shared, site);
		}
		site.function = i ? hashmap_get(known, key) : 0;
		site.line = line_in_bytecode(reading, site.function, shared, frames[i].bytecode_offset);
	}
	return site;
}

/* Only the byte before each return address gets a site. */
static void add_maglev_calls(struct reading *reading, uint64_t stream, uint64_t code, uint64_t deopt_data)
{
	CLEANUP(v8_maglev_free) struct v8_maglev_calls found = { 0 };
	CLEANUP(hashmap_free) struct hashmap known = { 0 };
	uint64_t literals = v8_heap_field(&reading->heap, deopt_data, reading->heap.layout->deopt_literals);

	v8_maglev_read(&reading->heap, stream, code, &found);
	VEC_PUSH(&reading->rows, (struct row){ 0 });
	VEC_EACH(call, &found.calls) {
		if (call->return_offset <= VEC_LAST(&reading->rows).position || !call->frame_count)
			continue;
		add_row(reading, call->return_offset - 1,
			site_of_frames(reading, literals, found.frames.items + call->first_frame,
				       call->frame_count, &known));
		add_row(reading, call->return_offset, (struct site){ 0 });
	}
}

static void read_optimized(struct reading *reading, const struct runtime_entry *entry)
{
	struct v8_heap *heap = &reading->heap;
	const struct v8_layout *layout = heap->layout;
	uint64_t stream = v8_heap_expect(heap, entry->id, layout->stream_type);
	uint64_t code = layout->stream_code ? v8_heap_field(heap, stream, layout->stream_code) : stream;
	uint64_t data = v8_heap_field(heap, v8_heap_expect(heap, code, layout->code_type), layout->code_data);
	uint64_t shared = v8_heap_field(heap, data, layout->deopt_shared);

	if (layout->wrapper_type)
		shared = v8_heap_field(heap, v8_heap_expect(heap, shared, layout->wrapper_type),
				       V8_WRAPPER_SHARED);

	uint32_t function_check = add_function(reading, shared, (struct site){ 0 });

	heap->failed |= v8_optimized_check(v8_heap_field(heap, data, layout->deopt_id), function_check) !=
			entry->check;
	if ((v8_heap_int(heap, code, layout->code_flags) & V8_CODE_KIND_MASK) == layout->baseline_kind + 1U) {
		add_maglev_calls(reading, stream, code, data);
		return;
	}
	add_inlined(reading, data, shared);
	add_source_positions(reading, v8_heap_field(heap, code, layout->code_positions), false);
	add_exits(reading, data);
}

/* Appends what runtime_code.lines holds. */
static bool read_once(const struct v8_reader *reader, const struct runtime_entry *entry, bool rereads,
		      struct buffer *packed)
{
	struct reading reading = { reader, .heap = { reader->layout, reader->memory, .rereads = rereads } };

	if (entry->code_kind == V8_OPTIMIZED)
		read_optimized(&reading, entry);
	else
		read_unoptimized(&reading, entry);
	buffer_append(packed, &(struct header){ reading.functions.len, reading.rows.len },
		      sizeof(struct header));
	buffer_append(packed, reading.functions.items, reading.functions.len * sizeof(struct function));
	buffer_append(packed, reading.rows.items, reading.rows.len * sizeof(struct row));
	buffer_append(packed, reading.texts.data, reading.texts.len);
	VEC_FREE(&reading.functions);
	VEC_FREE(&reading.scripts);
	VEC_FREE(&reading.rows);
	buffer_free(&reading.texts);
	v8_heap_free(&reading.heap);
	return !reading.heap.failed;
}

struct unpacked {
	const struct function *functions;
	const struct row *rows;
	size_t row_count;
	const char *texts;
};

static struct unpacked unpack(const struct runtime_code *code)
{
	const struct header *header = (const struct header *)code->lines;
	const struct function *functions = (const struct function *)(header + 1);
	const struct row *rows = (const struct row *)(functions + header->function_count);

	return (struct unpacked){ functions, rows, header->row_count,
				  (const char *)(rows + header->row_count) };
}

static char *copy_file(const char *file)
{
	return *file ? xstrdup(file) : NULL;
}

struct two_readings {
	const struct v8_reader *reader;
	const struct runtime_entry *entry;
	struct buffer first;
	bool agree;
};

/* The collector may move an object between two reads. It cannot spoil two readings in the same way. */
static void read_twice(void *argument)
{
	struct two_readings *readings = argument;
	const struct buffer *first = &readings->first;
	CLEANUP(buffer_free) struct buffer second = { 0 };

	readings->agree = read_once(readings->reader, readings->entry, false, &readings->first) &&
			  read_once(readings->reader, readings->entry, true, &second) &&
			  first->len == second.len && !memcmp(first->data, second.data, second.len);
}

bool v8_describe(const struct v8_reader *reader, const struct runtime_entry *entry, struct runtime_code *code)
{
	struct two_readings readings = { reader, .entry = entry };

	target_memory_batch(reader->memory, read_twice, &readings);

	CLEANUP(buffer_free) struct buffer first = readings.first;

	if (!readings.agree)
		return false;
	code->lines_size = first.len;
	code->lines = xmemdup(first.data, first.len);

	struct unpacked unpacked = unpack(code);

	code->name = xstrdup(unpacked.texts + unpacked.functions->name);
	code->file = copy_file(unpacked.texts + unpacked.functions->file);
	code->first_line = unpacked.functions->first_line;
	code->is_compiled = entry->code_kind != V8_INTERPRETED;
	return true;
}

uint32_t v8_expand(const struct runtime_code *code, uint32_t position, runtime_call_list *inlined)
{
	struct unpacked unpacked = unpack(code);
	struct site site = site_at(unpacked.rows, unpacked.row_count, position);

	while (site.function) {
		const struct function *function = &unpacked.functions[site.function];

		VEC_PUSH(inlined,
			 (struct runtime_call){ xstrdup(unpacked.texts + function->name),
						copy_file(unpacked.texts + function->file), site.line });
		site = function->caller;
	}
	/* Before its first position, code is entering its function. */
	return site.line || !unpacked.row_count || position > unpacked.rows->position ? site.line
										      : code->first_line;
}
