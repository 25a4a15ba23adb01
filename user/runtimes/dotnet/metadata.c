#include "runtimes/dotnet/metadata.h"

#include "base/search.h"

enum {
	METADATA_MAGIC = 0x424a5342,
	VERSION_SIZE_AT = 12,
	MAX_STREAMS = 16,
	MAX_STREAM_NAME = 32,

	HEAP_FLAGS_AT = 6,
	PRESENT_TABLES_AT = 8,
	ROW_COUNTS_AT = 24,
	WIDE_STRINGS = 1,
	WIDE_GUIDS = 2,
	WIDE_BLOBS = 4,
	HAS_EXTRA_WORD = 0x40,

	TYPE_FLAGS = 0,
	TYPE_NAME = 1,
	TYPE_NAMESPACE = 2,
	TYPE_FIRST_METHOD = 5,
	TYPE_VISIBILITY = 7,
	FIRST_NESTED_VISIBILITY = 2,
	METHOD_NAME = 3,
	MAX_NESTING = 16,
	MAX_NAME_BYTES = 1024,
	MAX_COLUMNS = 9,
};

/* A column is one of these, or ROW() of the table that it refers to. */
enum column {
	NO_COLUMN,
	U16,
	U32,
	STRING,
	GUID,
	BLOB,
	/* References to one of several tables. */
	TYPE_DEF_OR_REF,
	HAS_CONSTANT,
	HAS_ATTRIBUTE,
	HAS_MARSHAL,
	HAS_SECURITY,
	MEMBER_PARENT,
	HAS_SEMANTICS,
	METHOD_DEF_OR_REF,
	MEMBER_FORWARDED,
	IMPLEMENTATION,
	ATTRIBUTE_TYPE,
	RESOLUTION_SCOPE,
	FIRST_ROW_COLUMN,
};

#define ROW(table) (FIRST_ROW_COLUMN + (table))
#define BIT(table) (1ULL << (table))

static const struct {
	uint8_t tag_bits;
	uint64_t tables;
} references[FIRST_ROW_COLUMN] = {
	[TYPE_DEF_OR_REF] = { 2, BIT(0x01) | BIT(0x02) | BIT(0x1b) },
	[HAS_CONSTANT] = { 2, BIT(0x04) | BIT(0x08) | BIT(0x17) },
	[HAS_ATTRIBUTE] = { 5, BIT(0x00) | BIT(0x01) | BIT(0x02) | BIT(0x04) | BIT(0x06) | BIT(0x08) |
				       BIT(0x09) | BIT(0x0a) | BIT(0x0e) | BIT(0x11) | BIT(0x14) | BIT(0x17) |
				       BIT(0x1a) | BIT(0x1b) | BIT(0x20) | BIT(0x23) | BIT(0x26) | BIT(0x27) |
				       BIT(0x28) | BIT(0x2a) | BIT(0x2b) | BIT(0x2c) },
	[HAS_MARSHAL] = { 1, BIT(0x04) | BIT(0x08) },
	[HAS_SECURITY] = { 2, BIT(0x02) | BIT(0x06) | BIT(0x20) },
	[MEMBER_PARENT] = { 3, BIT(0x01) | BIT(0x02) | BIT(0x06) | BIT(0x1a) | BIT(0x1b) },
	[HAS_SEMANTICS] = { 1, BIT(0x14) | BIT(0x17) },
	[METHOD_DEF_OR_REF] = { 1, BIT(0x06) | BIT(0x0a) },
	[MEMBER_FORWARDED] = { 1, BIT(0x04) | BIT(0x06) },
	[IMPLEMENTATION] = { 2, BIT(0x23) | BIT(0x26) | BIT(0x27) },
	[ATTRIBUTE_TYPE] = { 3, BIT(0x06) | BIT(0x0a) },
	[RESOLUTION_SCOPE] = { 2, BIT(0x00) | BIT(0x01) | BIT(0x1a) | BIT(0x23) },
};

/* A table is found by the sizes of all those before it. */
static const uint8_t columns[METADATA_TABLES][MAX_COLUMNS] = {
	[0x00] = { U16, STRING, GUID, GUID, GUID },                              /* Module */
	[0x01] = { RESOLUTION_SCOPE, STRING, STRING },                           /* TypeRef */
	[0x02] = { U32, STRING, STRING, TYPE_DEF_OR_REF, ROW(0x04), ROW(0x06) }, /* TypeDef */
	[0x03] = { ROW(0x04) },                                                  /* FieldPtr */
	[0x04] = { U16, STRING, BLOB },                                          /* Field */
	[0x05] = { ROW(0x06) },                                                  /* MethodPtr */
	[0x06] = { U32, U16, U16, STRING, BLOB, ROW(0x08) },                     /* MethodDef */
	[0x07] = { ROW(0x08) },                                                  /* ParamPtr */
	[0x08] = { U16, U16, STRING },                                           /* Param */
	[0x09] = { ROW(0x02), TYPE_DEF_OR_REF },                                 /* InterfaceImpl */
	[0x0a] = { MEMBER_PARENT, STRING, BLOB },                                /* MemberRef */
	[0x0b] = { U16, HAS_CONSTANT, BLOB },                                    /* Constant */
	[0x0c] = { HAS_ATTRIBUTE, ATTRIBUTE_TYPE, BLOB },                        /* CustomAttribute */
	[0x0d] = { HAS_MARSHAL, BLOB },                                          /* FieldMarshal */
	[0x0e] = { U16, HAS_SECURITY, BLOB },                                    /* DeclSecurity */
	[0x0f] = { U16, U32, ROW(0x02) },                                        /* ClassLayout */
	[0x10] = { U32, ROW(0x04) },                                             /* FieldLayout */
	[0x11] = { BLOB },                                                       /* StandAloneSig */
	[0x12] = { ROW(0x02), ROW(0x14) },                                       /* EventMap */
	[0x13] = { ROW(0x14) },                                                  /* EventPtr */
	[0x14] = { U16, STRING, TYPE_DEF_OR_REF },                               /* Event */
	[0x15] = { ROW(0x02), ROW(0x17) },                                       /* PropertyMap */
	[0x16] = { ROW(0x17) },                                                  /* PropertyPtr */
	[0x17] = { U16, STRING, BLOB },                                          /* Property */
	[0x18] = { U16, ROW(0x06), HAS_SEMANTICS },                              /* MethodSemantics */
	[0x19] = { ROW(0x02), METHOD_DEF_OR_REF, METHOD_DEF_OR_REF },            /* MethodImpl */
	[0x1a] = { STRING },                                                     /* ModuleRef */
	[0x1b] = { BLOB },                                                       /* TypeSpec */
	[0x1c] = { U16, MEMBER_FORWARDED, STRING, ROW(0x1a) },                   /* ImplMap */
	[0x1d] = { U32, ROW(0x04) },                                             /* FieldRVA */
	[0x1e] = { U32, U32 },                                                   /* EncLog */
	[0x1f] = { U32 },                                                        /* EncMap */
	[0x20] = { U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING },         /* Assembly */
	[0x21] = { U32 },                                                        /* AssemblyProcessor */
	[0x22] = { U32, U32, U32 },                                              /* AssemblyOS */
	[0x23] = { U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB },        /* AssemblyRef */
	[0x24] = { U32, ROW(0x23) },                                             /* AssemblyRefProcessor */
	[0x25] = { U32, U32, U32, ROW(0x23) },                                   /* AssemblyRefOS */
	[0x26] = { U32, STRING, BLOB },                                          /* File */
	[0x27] = { U32, U32, STRING, STRING, IMPLEMENTATION },                   /* ExportedType */
	[0x28] = { U32, U32, STRING, IMPLEMENTATION },                           /* ManifestResource */
	[0x29] = { ROW(0x02), ROW(0x02) },                                       /* NestedClass */
	[0x30] = { BLOB, GUID, BLOB, GUID },                                     /* Document */
	[0x31] = { ROW(0x30), BLOB },                                            /* MethodDebugInformation */
};

static size_t column_size(const struct metadata *metadata, unsigned int column)
{
	static const uint8_t wide_flags[] = {
		[STRING] = WIDE_STRINGS, [GUID] = WIDE_GUIDS, [BLOB] = WIDE_BLOBS
	};

	if (column <= U32)
		return 2ULL * column;
	if (column <= BLOB)
		return metadata->heap_flags & wide_flags[column] ? 4 : 2;
	if (column >= FIRST_ROW_COLUMN)
		return metadata->row_counts[column - FIRST_ROW_COLUMN] >> 16 ? 4 : 2;
	for (uint64_t tables = references[column].tables; tables; tables &= tables - 1)
		if (metadata->row_counts[__builtin_ctzll(tables)] >> (16 - references[column].tag_bits))
			return 4;
	return 2;
}

static size_t column_offset(const struct metadata *metadata, size_t table, size_t column)
{
	size_t offset = 0;

	for (size_t i = 0; i < column; i++)
		offset += column_size(metadata, columns[table][i]);
	return offset;
}

static void find_tables(struct metadata *metadata)
{
	uint64_t present = region_number(metadata->tables, PRESENT_TABLES_AT, 8);
	uint64_t at = ROW_COUNTS_AT;

	metadata->heap_flags = region_number(metadata->tables, HEAP_FLAGS_AT, 1);
	for (; present; present &= present - 1, at += 4)
		metadata->row_counts[__builtin_ctzll(present)] = region_number(metadata->tables, at, 4);
	if (metadata->heap_flags & HAS_EXTRA_WORD)
		at += 4;
	for (size_t table = 0; table < METADATA_TABLES && (columns[table][0] || !metadata->row_counts[table]);
	     table++) {
		metadata->table_offsets[table] = at;
		metadata->row_sizes[table] = column_offset(metadata, table, MAX_COLUMNS);
		at += (uint64_t)metadata->row_sizes[table] * metadata->row_counts[table];
	}
}

bool metadata_open(struct metadata *metadata, struct region bytes)
{
	uint64_t at = VERSION_SIZE_AT + 4 + region_number(bytes, VERSION_SIZE_AT, 4);
	uint64_t count = region_number(bytes, at + 2, 2);

	*metadata = (struct metadata){ 0 };
	if (region_number(bytes, 0, 4) != METADATA_MAGIC || count > MAX_STREAMS)
		return false;
	for (at += 4; count; count--) {
		CLEANUP(buffer_free) struct buffer text = { 0 };
		struct region stream =
			region_part(bytes, region_number(bytes, at, 4), region_number(bytes, at + 4, 4));

		region_append_string(bytes, at + 8, MAX_STREAM_NAME, &text);
		at += 8 + (text.len + 4) / 4 * 4;

		const char *name = buffer_text(&text);

		if (!strcmp(name, "#~") || !strcmp(name, "#-"))
			metadata->tables = stream;
		else if (!strcmp(name, "#Strings"))
			metadata->strings = stream;
		else if (!strcmp(name, "#Blob"))
			metadata->blobs = stream;
		else if (!strcmp(name, "#Pdb"))
			metadata->pdb = stream;
	}
	find_tables(metadata);
	return metadata->tables.size;
}

uint32_t metadata_cell(const struct metadata *metadata, enum metadata_table table, uint32_t row,
		       size_t column)
{
	if (!row || row > metadata->row_counts[table] || !metadata->row_sizes[table])
		return 0;
	return region_number(metadata->tables,
			     metadata->table_offsets[table] + (row - 1ULL) * metadata->row_sizes[table] +
				     column_offset(metadata, table, column),
			     column_size(metadata, columns[table][column]));
}

/* Returns how many bits the number has room for, or 0. */
static unsigned int take_number(struct region *bytes, uint32_t *value)
{
	uint8_t code[4] = { region_number(*bytes, 0, 1) };
	size_t size = code[0] < 0x80 ? 1 : code[0] < 0xc0 ? 2 : 4;
	unsigned int bits = size == 4 ? 29 : 7 * size;

	*value = 0;
	if (!region_read(*bytes, 0, code, size))
		return 0;
	for (size_t i = 0; i < size; i++)
		*value = *value << 8 | code[i];
	*value &= (1U << bits) - 1;
	*bytes = region_from(*bytes, size);
	return bits;
}

bool metadata_take_unsigned(struct region *bytes, uint32_t *value)
{
	return take_number(bytes, value);
}

bool metadata_take_signed(struct region *bytes, int32_t *value)
{
	uint32_t rotated;
	unsigned int bits = take_number(bytes, &rotated);

	*value = (int32_t)(rotated >> 1) - (bits && (rotated & 1) ? 1 << (bits - 1) : 0);
	return bits;
}

struct region metadata_blob(const struct metadata *metadata, uint32_t index)
{
	struct region bytes = region_from(metadata->blobs, index);
	uint32_t size;

	metadata_take_unsigned(&bytes, &size);
	return region_part(bytes, 0, size);
}

/* The last row whose cell in a sorted column is at most `value`; or 0. */
static uint32_t last_row_up_to(const struct metadata *metadata, enum metadata_table table, size_t column,
			       uint32_t value)
{
	return BINARY_SEARCH(at, 0, metadata->row_counts[table],
			     metadata_cell(metadata, table, at + 1, column) <= value);
}

/* 0 if it is not nested. */
static uint32_t enclosing_type(const struct metadata *metadata, uint32_t type)
{
	if ((metadata_cell(metadata, TABLE_TYPE_DEF, type, TYPE_FLAGS) & TYPE_VISIBILITY) <
	    FIRST_NESTED_VISIBILITY)
		return 0;

	uint32_t row = last_row_up_to(metadata, TABLE_NESTED_CLASS, 0, type);

	return metadata_cell(metadata, TABLE_NESTED_CLASS, row, 0) == type
		       ? metadata_cell(metadata, TABLE_NESTED_CLASS, row, 1)
		       : 0;
}

/* False if that part is empty. */
static bool append_part(const struct metadata *metadata, uint32_t string, struct buffer *name)
{
	if (!region_number(metadata->strings, string, 1))
		return false;
	if (name->len)
		buffer_putc(name, '.');
	region_append_string(metadata->strings, string, MAX_NAME_BYTES, name);
	return true;
}

char *metadata_method_name(const struct metadata *metadata, uint32_t row)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };
	uint32_t types[MAX_NESTING];
	size_t depth = 0;

	/* With this table, which compilers do not write, a type's methods are no run of rows. */
	if (metadata->row_counts[TABLE_METHOD_POINTER])
		return NULL;
	for (uint32_t type = last_row_up_to(metadata, TABLE_TYPE_DEF, TYPE_FIRST_METHOD, row);
	     type && depth < MAX_NESTING; type = enclosing_type(metadata, type))
		types[depth++] = type;
	while (depth--) {
		append_part(metadata, metadata_cell(metadata, TABLE_TYPE_DEF, types[depth], TYPE_NAMESPACE),
			    &name);
		if (!append_part(metadata, metadata_cell(metadata, TABLE_TYPE_DEF, types[depth], TYPE_NAME),
				 &name))
			return NULL;
	}
	if (!name.len ||
	    !append_part(metadata, metadata_cell(metadata, TABLE_METHOD_DEF, row, METHOD_NAME), &name))
		return NULL;
	return buffer_take(&name);
}
