/* An assembly and its PDB, written byte by byte after ECMA-335 and the portable PDB's specification. */
#include "tests/unit/dotnet_process.h"

#define ID                 \
	"0123456789abcdef" \
	"\x01\x02\x03\x04"
#define TEXT(literal) ((struct text){ literal, sizeof(literal) - 1 })
#define APPEND(buffer, type, ...) \
	buffer_append(buffer, (type[]){ __VA_ARGS__ }, sizeof((type[]){ __VA_ARGS__ }))

enum {
	FILE_SIZE = 4096,
	PE_AT = 128,
	DIRECTORIES_AT = PE_AT + 24 + 112,
	CLI_AT = 512,
	DEBUG_AT = 544,
	CODEVIEW_AT = 608,
	METADATA_AT = 704,
	EMBEDDED_AT = 1536,
};

struct text {
	const char *bytes;
	size_t size;
};

struct stream {
	char name[12];
	struct text content;
};

static void write_metadata(struct buffer *bytes, const struct stream *streams, size_t count)
{
	size_t offset = 24;

	for (size_t i = 0; i < count; i++)
		offset += 8 + (strlen(streams[i].name) + 4) / 4 * 4;
	APPEND(bytes, uint32_t, 0x424a5342, 0x10001, 0, 4, 0x3476, count << 16);
	for (size_t i = 0; i < count; offset += streams[i++].content.size) {
		APPEND(bytes, uint32_t, offset, streams[i].content.size);
		buffer_append(bytes, streams[i].name, (strlen(streams[i].name) + 4) / 4 * 4);
	}
	for (size_t i = 0; i < count; i++)
		buffer_append(bytes, streams[i].content.bytes, streams[i].content.size);
}

static void write_types(struct buffer *bytes)
{
	enum {
		MODULE = 1,
		SHOP = 10,
		CART = 15,
		ITEM = 20,
		ADD = 25,
		TOTAL = 29,
		PRICE = 35
	};
	CLEANUP(buffer_free) struct buffer tables = { 0 };

	APPEND(&tables, uint64_t, 0, 1 << TABLE_TYPE_DEF | 1 << TABLE_METHOD_DEF | 1ULL << TABLE_NESTED_CLASS,
	       0);
	APPEND(&tables, uint32_t, 3, 3, 1);
	APPEND(&tables, uint16_t, 0, 0, MODULE, 0, 0, 1, 1);
	APPEND(&tables, uint16_t, 1, 0, CART, SHOP, 0, 1, 1);
	APPEND(&tables, uint16_t, 2, 0, ITEM, 0, 0, 1, 3);
	APPEND(&tables, uint16_t, 0, 0, 0, 0, ADD, 0, 1);
	APPEND(&tables, uint16_t, 0, 0, 0, 0, TOTAL, 0, 1);
	APPEND(&tables, uint16_t, 0, 0, 0, 0, PRICE, 0, 1);
	APPEND(&tables, uint16_t, 3, 2);
	write_metadata(bytes,
		       (struct stream[]){
			       { "#~", { tables.data, tables.len } },
			       { "#Strings", TEXT("\0<Module>\0Shop\0Cart\0Item\0Add\0Total\0Price\0") } },
		       2);
}

static void write_pdb(struct buffer *bytes)
{
	enum {
		PATH = 13,
		TOTAL_POINTS = 18,
		PRICE_POINTS = 39
	};
	CLEANUP(buffer_free) struct buffer tables = { 0 };
	/* A sequence point is an advance in IL, a height, a width, a line and a column. */
	struct text blobs = TEXT("\0"
				 "\x03src"
				 "\x07"
				 "Cart.cs"
				 "\x04\\\0\x01\x05"
				 "\x14\0"
				 "\0\0\x05\x81\x2c\x01"
				 "\x06\0\x05\x04\0"
				 "\x04\0\0" /* a hidden one */
				 "\x0a\0\x05\x7f\0"
				 "\x0e\0\x01"
				 "\x02\0\x05\x07\x01"
				 "\0\x02" /* another document */
				 "\x03\0\x05\x02\0");

	APPEND(&tables, uint64_t, 0, 1ULL << TABLE_DOCUMENT | 1ULL << TABLE_METHOD_DEBUG, 0);
	APPEND(&tables, uint32_t, 2, 3);
	APPEND(&tables, uint16_t, PATH, 0, 0, 0, PATH, 0, 0, 0);
	APPEND(&tables, uint16_t, 0, 0, 1, TOTAL_POINTS, 0, PRICE_POINTS);
	write_metadata(bytes,
		       (struct stream[]){ { "#Pdb", TEXT(ID) },
					  { "#~", { tables.data, tables.len } },
					  { "#Blob", blobs } },
		       3);
}

static void pad_to(struct buffer *bytes, size_t len)
{
	while (bytes->len < len)
		buffer_putc(bytes, 0);
}

/* It has one section, which lies at its offset in the file. So it serves as a mapped image too. */
static void write_headers(struct buffer *file)
{
	buffer_puts(file, "MZ");
	pad_to(file, 0x3c);
	APPEND(file, uint32_t, PE_AT);
	pad_to(file, PE_AT);
	APPEND(file, uint16_t, 0x4550, 0, 0x8664, 1, 0, 0, 0, 0, 0, 0, 240, 0, 0x20b);
	pad_to(file, DIRECTORIES_AT + 6 * 8);
	APPEND(file, uint32_t, DEBUG_AT, 2 * 28);
	pad_to(file, DIRECTORIES_AT + 14 * 8);
	APPEND(file, uint32_t, CLI_AT, 16, 0, 0);
	APPEND(file, uint32_t, 0, 0, FILE_SIZE - CLI_AT, CLI_AT, FILE_SIZE - CLI_AT, CLI_AT);
	pad_to(file, CLI_AT);
	APPEND(file, uint32_t, 16, 0, METADATA_AT, EMBEDDED_AT - METADATA_AT);
}

void dotnet_write_assembly(struct buffer *file, struct buffer *pdb)
{
	write_pdb(pdb);
	write_headers(file);
	pad_to(file, DEBUG_AT);
	APPEND(file, uint32_t, 0, 0x04030201, 0x504d0100, 2, METADATA_AT - CODEVIEW_AT, CODEVIEW_AT,
	       CODEVIEW_AT);
	APPEND(file, uint32_t, 0, 0, 0x01000100, 17, 13 + pdb->len, EMBEDDED_AT, EMBEDDED_AT);
	pad_to(file, CODEVIEW_AT);
	buffer_printf(file, "RSDS%.16sage.%s", ID, "C:\\src\\obj/Shop.pdb");
	pad_to(file, METADATA_AT);
	write_types(file);
	pad_to(file, EMBEDDED_AT);
	/* One stored block of deflate, so that a fuzzer's changes reach the PDB. */
	APPEND(file, uint32_t, 0x4244504d, pdb->len);
	buffer_putc(file, 1);
	APPEND(file, uint16_t, pdb->len, ~pdb->len);
	buffer_append(file, pdb->data, pdb->len);
	pad_to(file, FILE_SIZE);
}
