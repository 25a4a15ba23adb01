/* Reads HotSpot's tables of its own types, fields and flags. Their rows are in memory, their strings in the
 * file. */
#include "runtimes/hotspot/hotspot.h"

#include <string.h>

#include "base/buffer.h"
#include "base/deadline.h"
#include "object/elf_symbols.h"
#include "object/lazy_section.h"

#define MAX_TABLE_BYTES (256 << 10)
#define MAX_NAME_SIZE 64

enum export {
	FIELDS,
	FIELD_STRIDE,
	FIELD_TYPE_NAME,
	FIELD_NAME,
	FIELD_OFFSET,
	FIELD_ADDRESS,
	TYPES,
	TYPE_STRIDE,
	TYPE_NAME,
	TYPE_SIZE,
	EXPORT_COUNT,
};

static const char *const export_names[EXPORT_COUNT] = {
	[FIELDS] = "gHotSpotVMStructs",
	[FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
	[FIELD_TYPE_NAME] = "gHotSpotVMStructEntryTypeNameOffset",
	[FIELD_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
	[FIELD_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
	[FIELD_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
	[TYPES] = "gHotSpotVMTypes",
	[TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
	[TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
	[TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
};

struct reader {
	struct object *library;
	uint64_t bias;
	int memory_fd;
	struct lazy_section *symbol_names;
	bool is_hotspot;
	uint64_t exports[EXPORT_COUNT]; /* the variables' values */
};

/* Rows that each point at their name. They end with `bytes`, or at a row without a name. */
struct rows {
	struct buffer bytes;
	uint64_t stride;
	uint64_t name_offset;
};

/* 0 if it cannot be read. */
static uint64_t memory_word(int memory_fd, uint64_t runtime_addr)
{
	uint64_t word;

	return deadline_pread(memory_fd, &word, sizeof(word), runtime_addr) == sizeof(word) ? word : 0;
}

static void note_export(void *context, const Elf64_Sym *symbol)
{
	struct reader *reader = context;
	const char *name = lazy_section_string(reader->symbol_names, symbol->st_name);

	for (size_t i = 0; name && symbol->st_shndx != SHN_UNDEF && i < EXPORT_COUNT; i++) {
		if (!reader->exports[i] && !strcmp(name, export_names[i])) {
			reader->is_hotspot = true;
			reader->exports[i] = memory_word(reader->memory_fd, symbol->st_value + reader->bias);
		}
	}
}

static struct rows rows_read(const struct reader *reader, uint64_t runtime_addr, uint64_t stride,
			     uint64_t name_offset)
{
	struct rows rows = { .stride = stride, .name_offset = name_offset };

	if (stride >= sizeof(uint64_t) && stride < MAX_TABLE_BYTES) {
		ssize_t size = deadline_pread(reader->memory_fd, buffer_extend(&rows.bytes, MAX_TABLE_BYTES),
					      MAX_TABLE_BYTES, runtime_addr);

		buffer_truncate(&rows.bytes, MAX(size, 0));
	}
	return rows;
}

static void rows_release(struct rows *rows)
{
	buffer_free(&rows->bytes);
}

/* `row` is a position in bytes. 0 beyond the end. */
static uint64_t row_word(const struct rows *rows, size_t row, uint64_t offset)
{
	uint64_t word = 0;

	if (rows->bytes.data && offset < rows->stride && row + offset + sizeof(word) <= rows->bytes.len)
		memcpy(&word, rows->bytes.data + row + offset, sizeof(word));
	return word;
}

static bool string_is(const struct reader *reader, uint64_t runtime_addr, const char *expected)
{
	char found[MAX_NAME_SIZE];
	size_t size = MIN(strlen(expected) + 1, sizeof(found));

	return object_read(reader->library, runtime_addr - reader->bias, found, size) == size &&
	       !memcmp(found, expected, size);
}

/* The next row of that name from `row` on, or the end. */
static size_t find_row(const struct reader *reader, const struct rows *rows, size_t row, const char *name)
{
	for (uint64_t string; (string = row_word(rows, row, rows->name_offset)); row += rows->stride)
		if (string_is(reader, string, name))
			return row;
	return rows->bytes.len;
}

/* A field's FIELD_OFFSET, or a static one's FIELD_ADDRESS; 0 if there is no such field. */
static uint64_t field(const struct reader *reader, const struct rows *fields, const char *type,
		      const char *name, enum export column)
{
	size_t row = find_row(reader, fields, 0, name);

	while (row < fields->bytes.len &&
	       !string_is(reader, row_word(fields, row, reader->exports[FIELD_TYPE_NAME]), type))
		row = find_row(reader, fields, row + fields->stride, name);
	return row_word(fields, row, reader->exports[column]);
}

/* `type` is that of the flags' rows. False if the flag cannot be read. */
static bool read_flag(const struct reader *reader, const struct rows *fields, const char *type, bool *is_set)
{
	const uint64_t *exports = reader->exports;
	CLEANUP(rows_release)
	struct rows types = rows_read(reader, exports[TYPES], exports[TYPE_STRIDE], exports[TYPE_NAME]);
	uint64_t first = memory_word(reader->memory_fd, field(reader, fields, type, "flags", FIELD_ADDRESS));
	uint64_t stride = row_word(&types, find_row(reader, &types, 0, type), exports[TYPE_SIZE]);
	CLEANUP(rows_release)
	struct rows flags =
		rows_read(reader, first, stride, field(reader, fields, type, "_name", FIELD_OFFSET));
	uint64_t variable = row_word(&flags, find_row(reader, &flags, 0, "PreserveFramePointer"),
				     field(reader, fields, type, "_addr", FIELD_OFFSET));
	uint8_t value;

	if (!variable || deadline_pread(reader->memory_fd, &value, sizeof(value), variable) != sizeof(value))
		return false;
	*is_set = value;
	return true;
}

void hotspot_inspect(struct hotspot *jvm, struct object *library, uint64_t bias, int memory_fd,
		     const char *command_line)
{
	struct reader reader = { library, bias, memory_fd,
				 .symbol_names = lazy_section_open(library, ".dynstr") };

	if (reader.symbol_names)
		elf_symbols_each_entry(library, ".dynsym", note_export, &reader);
	lazy_section_free(reader.symbol_names);
	if (!reader.is_hotspot)
		return;

	CLEANUP(rows_release)
	struct rows fields = rows_read(&reader, reader.exports[FIELDS], reader.exports[FIELD_STRIDE],
				       reader.exports[FIELD_NAME]);
	bool is_set;

	/* The type had its shorter name before Java 11. */
	if (!read_flag(&reader, &fields, "JVMFlag", &is_set) && !read_flag(&reader, &fields, "Flag", &is_set))
		is_set = command_line && strstr(command_line, "-XX:+PreserveFramePointer") &&
			 !strstr(command_line, "-XX:-PreserveFramePointer");
	if (is_set)
		return;
	*jvm = (struct hotspot){
		.omits_frame_pointers = true,
		.call_stub_variable =
			field(&reader, &fields, "StubRoutines", "_call_stub_return_address", FIELD_ADDRESS),
		.queue_variable = field(&reader, &fields, "AbstractInterpreter", "_code", FIELD_ADDRESS),
		.queue_start_offset = field(&reader, &fields, "StubQueue", "_stub_buffer", FIELD_OFFSET),
		.queue_used_offset = field(&reader, &fields, "StubQueue", "_queue_end", FIELD_OFFSET),
		.queue_capacity_offset = field(&reader, &fields, "StubQueue", "_buffer_limit", FIELD_OFFSET),
	};
}

/* The interpreter is generated as the JVM starts, into a buffer whose unused end is then given back. */
bool hotspot_is_stale(const struct hotspot *jvm, uint64_t runtime_addr)
{
	uint64_t offset = runtime_addr - jvm->interpreter_start;

	return jvm->queue_variable && (!jvm->interpreter_capacity || (offset >= jvm->interpreter_size &&
								      offset < jvm->interpreter_capacity));
}

void hotspot_refresh(struct hotspot *jvm, int memory_fd)
{
	uint64_t queue;

	if (deadline_pread(memory_fd, &queue, sizeof(queue), jvm->queue_variable) != sizeof(queue)) {
		jvm->queue_variable = 0;
	} else if (queue) {
		jvm->call_stub_return = memory_word(memory_fd, jvm->call_stub_variable);
		jvm->interpreter_start = memory_word(memory_fd, queue + jvm->queue_start_offset);
		jvm->interpreter_size = (uint32_t)memory_word(memory_fd, queue + jvm->queue_used_offset);
		jvm->interpreter_capacity =
			(uint32_t)memory_word(memory_fd, queue + jvm->queue_capacity_offset);
	}
}

bool hotspot_keeps_frame_pointer(const struct hotspot *jvm, uint64_t runtime_addr)
{
	return !jvm->omits_frame_pointers || runtime_addr + 1 == jvm->call_stub_return ||
	       runtime_addr - jvm->interpreter_start < jvm->interpreter_size;
}
