#include "runtimes/dotnet/pe.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
	DOS_MAGIC = 0x5a4d,
	HEADER_OFFSET_AT = 0x3c,
	PE_MAGIC = 0x4550,
	SECTION_COUNT_AT = 6,
	OPTIONAL_SIZE_AT = 20,
	OPTIONAL_HEADER_AT = 24,
	PE32_MAGIC = 0x10b, /* an assembly without machine code usually has the 32-bit header */
	PE32_DIRECTORIES_AT = 96,
	PE64_DIRECTORIES_AT = 112,
	MAX_SECTIONS = 96,

	DEBUG_DIRECTORY = 6,
	CLI_DIRECTORY = 14,
	CLI_METADATA_AT = 8,

	MAX_DEBUG_ENTRIES = 64,
	DEBUG_CODEVIEW = 2,
	DEBUG_EMBEDDED_PDB = 17,
	PORTABLE_CODEVIEW_VERSION = 0x504d,
	CODEVIEW_GUID_AT = 4,
	CODEVIEW_PATH_AT = 24,
	GUID_SIZE = 16,
	MAX_PATH_BYTES = 4096,
	EMBEDDED_MAGIC = 0x4244504d,
	EMBEDDED_HEADER_SIZE = 8,
};

struct pe_section {
	char name[8];
	uint32_t mapped_size;
	uint32_t rva;
	uint32_t file_size;
	uint32_t file_offset;
	uint32_t unused[4];
};

struct debug_entry {
	uint32_t flags;
	uint32_t stamp;
	uint16_t major_version;
	uint16_t minor_version;
	uint32_t type;
	uint32_t size;
	uint32_t rva;
	uint32_t file_offset;
};

bool pe_open(struct pe_image *image, struct region bytes, bool is_mapped)
{
	struct region header = region_from(bytes, region_number(bytes, HEADER_OFFSET_AT, 4));
	struct region optional =
		region_part(header, OPTIONAL_HEADER_AT, region_number(header, OPTIONAL_SIZE_AT, 2));
	uint64_t count = region_number(header, SECTION_COUNT_AT, 2);

	*image = (struct pe_image){
		.bytes = bytes,
		.is_mapped = is_mapped,
		.directories = region_from(optional, region_number(optional, 0, 2) == PE32_MAGIC
							     ? PE32_DIRECTORIES_AT
							     : PE64_DIRECTORIES_AT),
		.sections = region_part(header, OPTIONAL_HEADER_AT + optional.size,
					count * sizeof(struct pe_section)),
	};
	return region_number(bytes, 0, 2) == DOS_MAGIC && region_number(header, 0, 4) == PE_MAGIC &&
	       count <= MAX_SECTIONS;
}

static struct region part_at(const struct pe_image *image, uint32_t rva, uint32_t size)
{
	struct pe_section section;

	if (image->is_mapped)
		return region_part(image->bytes, rva, size);
	for (size_t at = 0; region_read(image->sections, at, &section, sizeof(section));
	     at += sizeof(section))
		if (rva - section.rva < section.file_size)
			return region_part(region_part(image->bytes, section.file_offset, section.file_size),
					   rva - section.rva, size);
	return (struct region){ 0 };
}

/* For an address that is followed by a size. */
static struct region directory_at(const struct pe_image *image, struct region table, uint64_t offset)
{
	return part_at(image, region_number(table, offset, 4), region_number(table, offset + 4, 4));
}

struct region pe_metadata(const struct pe_image *image)
{
	return directory_at(image, directory_at(image, image->directories, CLI_DIRECTORY * 8ULL),
			    CLI_METADATA_AT);
}

/* Precompiled code has another CodeView entry, for its machine code. */
static struct region find_debug_data(const struct pe_image *image, uint32_t type, struct debug_entry *entry)
{
	struct region entries = directory_at(image, image->directories, DEBUG_DIRECTORY * 8ULL);

	for (size_t i = 0;
	     i < MAX_DEBUG_ENTRIES && region_read(entries, i * sizeof(*entry), entry, sizeof(*entry)); i++)
		if (entry->type == type &&
		    (type != DEBUG_CODEVIEW || entry->minor_version == PORTABLE_CODEVIEW_VERSION))
			return part_at(image, entry->rva, entry->size);
	return (struct region){ 0 };
}

bool pe_find_pdb(const struct pe_image *image, uint8_t id[PDB_ID_SIZE], struct buffer *file_name)
{
	CLEANUP(buffer_free) struct buffer path = { 0 };
	struct debug_entry entry;
	struct region data = find_debug_data(image, DEBUG_CODEVIEW, &entry);
	size_t start = 0;

	if (!region_read(data, CODEVIEW_GUID_AT, id, GUID_SIZE))
		return false;
	memcpy(id + GUID_SIZE, &entry.stamp, sizeof(entry.stamp));
	region_append_string(data, CODEVIEW_PATH_AT, MAX_PATH_BYTES, &path);
	/* It may have been built on Windows. */
	for (size_t i = 0; i < path.len; i++)
		if (path.data[i] == '/' || path.data[i] == '\\')
			start = i + 1;
	buffer_puts(file_name, buffer_text(&path) + start);
	return true;
}

size_t pe_embedded_pdb_size(const struct pe_image *image)
{
	struct debug_entry entry;
	struct region data = find_debug_data(image, DEBUG_EMBEDDED_PDB, &entry);

	return region_number(data, 0, 4) == EMBEDDED_MAGIC ? region_number(data, 4, 4) : 0;
}

void pe_read_embedded_pdb(const struct pe_image *image, size_t size, struct buffer *pdb)
{
	CLEANUP(buffer_free) struct buffer packed = { 0 };
	struct debug_entry entry;
	struct region data = find_debug_data(image, DEBUG_EMBEDDED_PDB, &entry);
	z_stream stream = { 0 };

	if (!region_append(region_from(data, EMBEDDED_HEADER_SIZE), compressBound(size), &packed) ||
	    inflateInit2(&stream, -MAX_WBITS) != Z_OK)
		return;
	stream.next_in = (const Bytef *)packed.data;
	stream.avail_in = packed.len;
	stream.next_out = buffer_extend(pdb, size);
	stream.avail_out = size;
	if (inflate(&stream, Z_FINISH) != Z_STREAM_END || stream.avail_out)
		buffer_free(pdb);
	inflateEnd(&stream);
}
