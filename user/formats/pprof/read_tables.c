/*
 * Turns pprof's locations into frames. Fields may come in any order, so each table is a pass over the whole.
 */
#include <limits.h>

#include "base/text.h"
#include "formats/frame_marks.h"
#include "formats/pprof/read.h"

struct mapping {
	module_id module;
	uint64_t bias;                /* an address minus this is an offset in the file */
	struct profile_mapping range; /* all 0 if it is not kept */
	bool is_kernel;
};

struct tables {
	VEC(struct mapping) mappings;
	VEC(struct profile_function) functions;

	/* By id: one more than the position. */
	struct hashmap mapping_ids;
	struct hashmap function_ids;
};

struct error *pprof_charge(struct pprof_reader *reader, uint64_t work)
{
	reader->work += work;
	return input_check_growth(reader->in, reader->work + profile_table_bytes(reader->profile));
}

static size_t length_of(const struct pprof_reader *reader, string_id string)
{
	return reader->profile->strings.strings.items[string].len;
}

void pprof_note_damage(struct pprof_reader *reader, const char *cause)
{
	if (!reader->damage)
		reader->damage = cause;
}

static bool next_field(struct pprof_reader *reader, struct cursor *message, struct protobuf_field *field)
{
	if (!reader->damage && protobuf_next(message, field))
		return true;
	if (message->failed)
		pprof_note_damage(reader, "a message is cut short");
	return false;
}

struct pprof_record pprof_record(struct pprof_reader *reader, struct cursor message)
{
	struct pprof_record record = { 0 };
	struct protobuf_field field;

	while (next_field(reader, &message, &field))
		if (field.number < PPROF_FIELD_LIMIT)
			record.field[field.number] = field.value;
	return record;
}

bool pprof_next(struct pprof_reader *reader, struct cursor *message, unsigned int number,
		struct cursor *bytes)
{
	struct protobuf_field field;

	while (next_field(reader, message, &field)) {
		if (field.number == number) {
			*bytes = field.bytes;
			return true;
		}
	}
	return false;
}

string_id pprof_string(struct pprof_reader *reader, uint64_t index)
{
	if (index < reader->strings.len)
		return reader->strings.items[index];
	pprof_note_damage(reader, "a string index is out of range");
	return 0;
}

static void read_strings(struct pprof_reader *reader)
{
	struct cursor rest = reader->whole, bytes;

	while (pprof_next(reader, &rest, PPROF_STRING, &bytes)) {
		size_t len = strnlen((const char *)bytes.at, cursor_left(&bytes));

		VEC_PUSH(&reader->strings, interner_add_bytes(&reader->profile->strings, bytes.at, len));
	}
	if (!reader->strings.len || reader->strings.items[0])
		pprof_note_damage(reader,
				  "its string table is missing, or does not start with the empty string");
}

static void claim_id(struct pprof_reader *reader, struct hashmap *ids, uint64_t id, uint64_t value)
{
	if (hashmap_get(ids, id))
		pprof_note_damage(reader, "an id is used twice");
	hashmap_put(ids, id, value);
}

/* The writer gives a start and an offset of 0 to a module whose range it does not know. */
static struct profile_mapping range_of(const struct pprof_record *mapping)
{
	uint64_t start = mapping->field[MAPPING_START], limit = mapping->field[MAPPING_LIMIT];
	uint64_t offset = mapping->field[MAPPING_FILE_OFFSET];

	if ((!start && !offset) || limit <= start || limit > INT64_MAX || offset > INT64_MAX)
		return (struct profile_mapping){ 0 };
	return (struct profile_mapping){ offset, offset + (limit - start), offset };
}

static struct error *read_mappings(struct pprof_reader *reader, struct tables *tables)
{
	struct profile *profile = reader->profile;
	struct cursor rest = reader->whole, bytes;

	while (pprof_next(reader, &rest, PPROF_MAPPING, &bytes)) {
		struct pprof_record record = pprof_record(reader, bytes);
		struct profile_module module = { .path = pprof_string(reader, record.field[MAPPING_PATH]),
						 .build_id = pprof_string(reader,
									  record.field[MAPPING_BUILD_ID]) };
		const char *name = basename(profile_text(profile, module.path));
		struct mapping mapping = {
			.bias = record.field[MAPPING_START] - record.field[MAPPING_FILE_OFFSET],
			.is_kernel = text_starts_with(name, "[kernel") || !strcmp(name, "vmlinux")
		};

		if (!mapping.is_kernel)
			mapping.range = range_of(&record);
		module.name = profile_string(profile, name);
		mapping.module = profile_module(profile, module);
		VEC_PUSH(&tables->mappings, mapping);
		claim_id(reader, &tables->mapping_ids, record.field[MAPPING_ID], tables->mappings.len);
		TRY(pprof_charge(reader, sizeof(mapping) + length_of(reader, module.path) +
						 length_of(reader, module.build_id)));
	}
	return NULL;
}

static struct error *read_functions(struct pprof_reader *reader, struct tables *tables)
{
	struct profile *profile = reader->profile;
	struct cursor rest = reader->whole, bytes;

	while (pprof_next(reader, &rest, PPROF_FUNCTION, &bytes)) {
		struct pprof_record record = pprof_record(reader, bytes);
		struct profile_function function = { .file = pprof_string(reader,
									  record.field[FUNCTION_FILE]) };
		string_id name = pprof_string(reader, record.field[FUNCTION_NAME]);
		string_id system_name = pprof_string(reader, record.field[FUNCTION_SYSTEM_NAME]);
		struct interned_string marked =
			profile->strings.strings.items[system_name ? system_name : name];

		frame_marks_parse(profile, marked.text, marked.len, &function);
		function.start_line = record.field[FUNCTION_START_LINE];
		if (name && system_name)
			function.name = name;
		VEC_PUSH(&tables->functions, function);
		claim_id(reader, &tables->function_ids, record.field[FUNCTION_ID], tables->functions.len);
		TRY(pprof_charge(reader, sizeof(function) + marked.len + length_of(reader, function.file)));
	}
	return NULL;
}

static void add_frame(struct pprof_reader *reader, const struct mapping *mapping,
		      struct profile_function function, struct profile_frame frame)
{
	function.module = mapping->module;
	if (mapping->is_kernel && function.kind == KIND_NATIVE)
		function.kind = KIND_KERNEL;
	if (frame.address >= mapping->range.start && frame.address < mapping->range.end)
		frame.mapping = profile_mapping(reader->profile, mapping->range);
	frame.function = profile_function(reader->profile, function);
	VEC_PUSH(&reader->frames, profile_frame(reader->profile, frame));
}

static struct profile_function unnamed_function(struct profile *profile, module_id module, uint64_t address)
{
	const char *file = profile_text(profile, profile->modules.items[module].name);
	AUTO_FREE char *name = address == NO_ADDRESS
				       ? xstrdup("[unknown]")
				       : xasprintf("[%.*s%s0x%llx]", NAME_MAX, file, *file ? "+" : "",
						   (unsigned long long)address);

	return (struct profile_function){ .name = profile_string(profile, name), .flags = FUNCTION_UNNAMED };
}

static struct error *read_location(struct pprof_reader *reader, const struct tables *tables,
				   struct cursor message)
{
	struct pprof_record record = pprof_record(reader, message);
	uint64_t position = hashmap_get(&tables->mapping_ids, record.field[LOCATION_MAPPING]);
	struct mapping mapping = position ? tables->mappings.items[position - 1] : (struct mapping){ 0 };
	uint64_t address = record.field[LOCATION_ADDRESS];
	struct profile_frame frame = { .address = address ? address - mapping.bias : NO_ADDRESS };
	size_t start = reader->frames.len;
	struct cursor rest = message, bytes;

	while (pprof_next(reader, &rest, LOCATION_LINE, &bytes))
		TRY(input_check_depth(++frame.inline_depth));
	TRY(pprof_charge(reader, (frame.inline_depth + 1ULL) * PPROF_MESSAGE_WORK));
	if (!frame.inline_depth)
		add_frame(reader, &mapping, unnamed_function(reader->profile, mapping.module, frame.address),
			  frame);
	while (pprof_next(reader, &message, LOCATION_LINE, &bytes)) {
		struct pprof_record line = pprof_record(reader, bytes);

		position = hashmap_get(&tables->function_ids, line.field[LINE_FUNCTION]);
		if (!position && line.field[LINE_FUNCTION])
			pprof_note_damage(reader, "a location names a function that is not there");
		frame.inline_depth--;
		frame.line = line.field[LINE_NUMBER] <= UINT32_MAX ? line.field[LINE_NUMBER] : 0;
		add_frame(reader, &mapping,
			  position ? tables->functions.items[position - 1]
				   : unnamed_function(reader->profile, mapping.module, frame.address),
			  frame);
	}
	claim_id(reader, &reader->locations, record.field[LOCATION_ID],
		 pack_pair(start, reader->frames.len - start));
	return NULL;
}

static void tables_free(struct tables *tables)
{
	VEC_FREE(&tables->mappings);
	VEC_FREE(&tables->functions);
	hashmap_free(&tables->mapping_ids);
	hashmap_free(&tables->function_ids);
}

struct error *pprof_read_tables(struct pprof_reader *reader)
{
	CLEANUP(tables_free) struct tables tables = { 0 };
	struct cursor rest = reader->whole, bytes;

	read_strings(reader);
	TRY(read_mappings(reader, &tables));
	TRY(read_functions(reader, &tables));
	while (pprof_next(reader, &rest, PPROF_LOCATION, &bytes))
		TRY(read_location(reader, &tables, bytes));
	return NULL;
}
