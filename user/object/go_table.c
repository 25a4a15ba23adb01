/* Reads pclntab: function records, their names, and the steps of stack pointer, file, line and inlining. */
#include "object/go_table.h"

#include "base/search.h"
#include "object/go_module.h"

#define WORD sizeof(uint64_t)
#define FLAG_TOP_FRAME 1
#define FLAG_WRITES_SP 2
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3
#define MAX_INLINE_DEPTH 64

/* Positions in the module record, in words. The position of the funcdata base differs between Go releases. */
#define MODULE_TEXT 22
#define MODULE_FIRST_FUNCDATA_BASE 38
#define MODULE_LAST_FUNCDATA_BASE 48
#define FUNCDATA_BASE_CHECKS 16

struct go_table {
	struct object *object;
	struct object_section pclntab;
	enum go_format format;
	uint8_t instruction_unit;
	size_t function_count;
	uint64_t text_elf_addr;
	uint64_t funcdata_elf_addr; /* 0 if unknown */
	struct cursor names, units, files, steps, functions;
};

struct record {
	uint32_t name;
	uint32_t sp_steps;
	uint32_t file_steps;
	uint32_t line_steps;
	uint32_t unit;
	uint32_t start_line;
	uint8_t flags;
	struct cursor pcdata;
	struct cursor funcdata;
};

struct inlined_call {
	const char *name;
	uint32_t call_offset; /* of an instruction that has the position of the call */
	uint32_t start_line;
};

static struct cursor from(struct cursor cursor, uint64_t offset)
{
	cursor_take(&cursor, offset);
	return cursor;
}

static uint32_t u32_at(struct cursor array, uint64_t index)
{
	cursor_take(&array, index * sizeof(uint32_t));
	return cursor_u32(&array);
}

static const char *string_at(struct cursor strings, uint32_t offset)
{
	cursor_take(&strings, offset);
	return cursor_string(&strings);
}

/* The size in bytes of a function's start, of the offset of its record, and of a reference to funcdata. */
static size_t field_size(const struct go_table *table)
{
	return table->format == GO_FORMAT_1_16 ? WORD : sizeof(uint32_t);
}

static uint64_t index_field(const struct go_table *table, size_t position)
{
	struct cursor field = from(table->functions, position * field_size(table));

	return cursor_unsigned(&field, field_size(table));
}

static uint64_t function_start(const struct go_table *table, size_t number)
{
	return table->text_elf_addr + index_field(table, 2 * number);
}

static bool read_record(const struct go_table *table, struct cursor cursor, struct record *record)
{
	cursor_take(&cursor, field_size(table));
	record->name = cursor_u32(&cursor);
	cursor_take(&cursor, 2 * sizeof(uint32_t)); /* the size of the arguments, and where defers return */
	record->sp_steps = cursor_u32(&cursor);
	record->file_steps = cursor_u32(&cursor);
	record->line_steps = cursor_u32(&cursor);
	uint64_t pcdata_count = cursor_u32(&cursor);

	record->unit = cursor_u32(&cursor);
	record->start_line = table->format == GO_FORMAT_1_20 ? cursor_u32(&cursor) : 0;
	uint32_t tail = cursor_u32(&cursor); /* four bytes: id, flags, padding, count of funcdata */

	record->flags = tail >> 8;
	record->pcdata = cursor_split(&cursor, pcdata_count * sizeof(uint32_t));
	cursor_take(&cursor, (cursor.at - table->functions.at) % field_size(table));
	record->funcdata = cursor_split(&cursor, (tail >> 24) * field_size(table));
	return !record->pcdata.failed;
}

size_t go_table_function_count(const struct go_table *table)
{
	return table->function_count;
}

static bool read_function(const struct go_table *table, size_t number, struct go_function *function,
			  struct record *record)
{
	function->start = function_start(table, number);
	function->end = function_start(table, number + 1);
	function->record = from(table->functions, index_field(table, 2 * number + 1));
	if (!read_record(table, function->record, record))
		return false;
	function->name = string_at(table->names, record->name);
	function->is_top_frame = record->flags & FLAG_TOP_FRAME;
	function->writes_sp = record->flags & FLAG_WRITES_SP;
	return function->start < function->end && record->sp_steps;
}

bool go_table_function(const struct go_table *table, size_t number, struct go_function *function)
{
	struct record record;

	return read_function(table, number, function, &record);
}

static struct go_steps open_steps(const struct go_table *table, uint64_t start, uint32_t offset)
{
	return (struct go_steps){
		.start = start,
		.end = start,
		.value = -1,
		.encoded = offset ? from(table->steps, offset) : cursor_over(NULL, 0),
		.instruction_unit = table->instruction_unit,
	};
}

struct go_steps go_table_sp_steps(const struct go_table *table, const struct go_function *function)
{
	struct record record;

	read_record(table, function->record, &record);
	return open_steps(table, function->start, record.sp_steps);
}

bool go_steps_next(struct go_steps *steps)
{
	bool is_first = steps->start == steps->end;
	uint32_t zigzag = cursor_uleb(&steps->encoded);

	if (!zigzag && !is_first)
		return false;
	steps->value = (int32_t)((uint32_t)steps->value + (zigzag >> 1 ^ -(zigzag & 1)));
	steps->start = steps->end;
	steps->end += (uint64_t)(uint32_t)cursor_uleb(&steps->encoded) * steps->instruction_unit;
	return !steps->encoded.failed && steps->end > steps->start;
}

/* -1 if there is none. */
static int32_t value_at(const struct go_table *table, uint64_t start, uint32_t offset, uint64_t elf_addr)
{
	for (struct go_steps steps = open_steps(table, start, offset); go_steps_next(&steps);)
		if (elf_addr < steps.end)
			return steps.value;
	return -1;
}

static bool read_inlined_call(const struct go_table *table, const struct record *record, uint32_t index,
			      struct inlined_call *call)
{
	struct cursor reference = from(record->funcdata, FUNCDATA_INLINE_TREE * field_size(table));
	uint64_t tree = cursor_unsigned(&reference, field_size(table));
	uint32_t words[5];
	size_t size = table->format == GO_FORMAT_1_20 ? 4 * sizeof(*words) : sizeof(words);
	size_t name_at = table->format == GO_FORMAT_1_20 ? 1 : 3;

	if (reference.failed || tree == UINT32_MAX ||
	    (!table->funcdata_elf_addr && table->format != GO_FORMAT_1_16) ||
	    object_read(table->object, table->funcdata_elf_addr + tree + index * size, words, size) != size)
		return false;
	call->name = string_at(table->names, words[name_at]);
	call->call_offset = words[name_at + 1];
	call->start_line = table->format == GO_FORMAT_1_20 ? words[name_at + 2] : 0;
	/*
	 * Names follow one another, so an offset into the middle of a name shows that these bytes are not an
	 * inline tree. The first name may be that of an inlined function too, but mere zeros are no call.
	 */
	return *call->name && (words[name_at] ? !call->name[-1] : call->start_line != 0);
}

static struct go_frame frame_at(const struct go_table *table, const struct go_function *function,
				const struct record *record, uint64_t elf_addr)
{
	int32_t file = value_at(table, function->start, record->file_steps, elf_addr);
	int32_t line = value_at(table, function->start, record->line_steps, elf_addr);

	return (struct go_frame){
		.function = function->name,
		.file = file < 0 ? ""
				 : string_at(table->files,
					     u32_at(table->units, (uint64_t)record->unit + file)),
		.line = MAX(line, 0),
		.start_line = record->start_line,
	};
}

static size_t function_number_at(const struct go_table *table, uint64_t elf_addr)
{
	return BINARY_SEARCH(next, 1, table->function_count, function_start(table, next) <= elf_addr) - 1;
}

bool go_table_function_at(const struct go_table *table, uint64_t elf_addr, struct go_function *function)
{
	return go_table_function(table, function_number_at(table, elf_addr), function) &&
	       elf_addr >= function->start && elf_addr < function->end;
}

bool go_table_function_named(const struct go_table *table, const char *name, struct go_function *function)
{
	for (size_t number = 0; number < table->function_count; number++)
		if (go_table_function(table, number, function) && !strcmp(function->name, name))
			return true;
	return false;
}

size_t go_table_frames(const struct go_table *table, uint64_t elf_addr, struct go_frame *frames, size_t max,
		       struct go_function *outermost)
{
	struct go_frame chain[MAX_INLINE_DEPTH];
	struct go_function function;
	struct record record;
	size_t count = 0;

	if (!read_function(table, function_number_at(table, elf_addr), &function, &record) ||
	    elf_addr < function.start || elf_addr >= function.end)
		return 0;
	for (uint32_t inline_steps = u32_at(record.pcdata, PCDATA_INLINE_INDEX);; count++) {
		int32_t index = value_at(table, function.start, inline_steps, elf_addr);
		struct inlined_call call;

		chain[count] = frame_at(table, &function, &record, elf_addr);
		if (index < 0)
			break;
		if (count + 1 == MAX_INLINE_DEPTH || !read_inlined_call(table, &record, index, &call)) {
			chain[count] = (struct go_frame){ .function = function.name, .file = "" };
			break;
		}
		chain[count].function = call.name;
		chain[count].start_line = call.start_line;
		elf_addr = function.start + call.call_offset;
	}
	max = MIN(max, count + 1);
	memcpy(frames, chain + count + 1 - max, max * sizeof(*frames));
	*outermost = function;
	return max;
}

/*
 * Whether the first functions that have inlined calls have valid inline trees at the table's funcdata
 * address.
 */
static bool has_valid_trees(const struct go_table *table)
{
	size_t checked = 0;

	for (size_t i = 0; i < table->function_count && checked < FUNCDATA_BASE_CHECKS; i++) {
		struct go_function function;
		struct inlined_call call;
		struct record record;

		if (!read_function(table, i, &function, &record) ||
		    !u32_at(record.pcdata, PCDATA_INLINE_INDEX))
			continue;
		if (!read_inlined_call(table, &record, 0, &call) ||
		    call.call_offset >= function.end - function.start)
			return false;
		checked++;
	}
	return true;
}

static void find_funcdata(struct go_table *table, uint64_t module)
{
	for (size_t word = MODULE_FIRST_FUNCDATA_BASE; word <= MODULE_LAST_FUNCDATA_BASE; word++) {
		table->funcdata_elf_addr = go_read_pointer(table->object, module + word * WORD);
		if (table->funcdata_elf_addr && has_valid_trees(table))
			return;
	}
	table->funcdata_elf_addr = 0;
}

static bool read_header(struct go_table *table, const struct object_section *pclntab)
{
	struct cursor whole = cursor_over(pclntab->bytes, pclntab->size);
	struct cursor header = from(whole, 6);

	table->pclntab = *pclntab;
	table->instruction_unit = cursor_u8(&header);
	cursor_u8(&header);
	table->function_count = cursor_u64(&header);
	cursor_u64(&header); /* the count of files */
	if (table->format != GO_FORMAT_1_16)
		table->text_elf_addr = cursor_u64(&header);
	table->names = from(whole, cursor_u64(&header));
	table->units = from(whole, cursor_u64(&header));
	table->files = from(whole, cursor_u64(&header));
	table->steps = from(whole, cursor_u64(&header));
	table->functions = from(whole, cursor_u64(&header));
	return !header.failed &&
	       cursor_left(&table->functions) / field_size(table) > 2 * table->function_count;
}

struct go_table *go_table_open(struct object *object)
{
	struct object_section pclntab;
	struct go_table table = { .object = object, .format = go_find_pclntab(object, &pclntab) };

	if (!table.format || !read_header(&table, &pclntab))
		return NULL;
	if (table.format != GO_FORMAT_1_16) {
		uint64_t names_elf_addr = pclntab.elf_addr + (table.names.at - pclntab.bytes);
		uint64_t module = go_find_module(object, pclntab.elf_addr, names_elf_addr);

		if (module && !table.text_elf_addr)
			table.text_elf_addr = go_read_pointer(object, module + MODULE_TEXT * WORD);
		if (!table.text_elf_addr)
			return NULL;
		if (module)
			find_funcdata(&table, module);
	}
	return xmemdup(&table, sizeof(table));
}

bool go_table_is_current(const struct go_table *table)
{
	return go_pclntab_is_loaded(table->object, &table->pclntab);
}

void go_table_free(struct go_table *table)
{
	free(table);
}
