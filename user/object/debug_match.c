#include "object/debug_match.h"

#include <zlib.h>

#include "base/cursor.h"
#include "object/function_bounds.h"

#define CHECKSUM_READ_BYTES (256u << 10)
#define MAX_CHECKSUMMED (4ULL << 30)
#define COMPARED_CODE_PIECES 16
#define COMPARED_CODE_BYTES 1024

struct debug_link debug_link_of(struct object *object)
{
	struct object_section section = { 0 };

	object_section(object, ".gnu_debuglink", &section);

	struct cursor in = cursor_over(section.bytes, section.size);
	const char *name = section.bytes ? cursor_string(&in) : "";

	cursor_take(&in, 3 - strlen(name) % 4);

	uint32_t checksum = cursor_u32(&in);

	return (struct debug_link){ in.failed ? NULL : name, checksum };
}

bool debug_has_checksum(struct object *candidate, uint32_t checksum)
{
	uint64_t size = object_facts(candidate)->file_size;
	AUTO_FREE uint8_t *piece = xmalloc(CHECKSUM_READ_BYTES);
	uint32_t sum = 0;

	if (size > MAX_CHECKSUMMED)
		return false;
	for (uint64_t at = 0; at < size; at += CHECKSUM_READ_BYTES) {
		size_t count = MIN(size - at, CHECKSUM_READ_BYTES);

		if (!object_read_file(candidate, at, piece, count))
			return false;
		sum = crc32(sum, piece, count);
	}
	return sum == checksum;
}

/* Unlike object_section_header(), also finds a section whose bytes were left out. */
static const struct section_header *find_header(const struct object *object, const char *name)
{
	const struct section_header *header;

	for (size_t i = 0; (header = object_section_header_at(object, i)); i++)
		if (!strcmp(header->name, name))
			break;
	return header;
}

static bool is_code_of(const struct object_facts *facts, const struct section_header *text)
{
	for (size_t i = 0; i < facts->segment_count; i++) {
		uint64_t into = text->elf_addr - facts->segments[i].elf_addr;

		if (into <= facts->segments[i].file_size && text->size <= facts->segments[i].file_size - into)
			return true;
	}
	return false;
}

/* Only sections that patchelf leaves in place. */
static bool has_same_layout(const struct object *object, const struct object *candidate)
{
	static const char *const names[] = { ".init",   ".plt",      ".text", ".fini",
					     ".rodata", ".eh_frame", ".data", ".bss" };
	const struct object_facts *facts = object_facts(object);
	const struct section_header *text = find_header(candidate, ".text");

	if (facts->machine != object_facts(candidate)->machine)
		return false;
	if (!find_header(object, ".text"))
		return !text || is_code_of(facts, text);
	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		const struct section_header *own = find_header(object, names[i]);
		const struct section_header *other = find_header(candidate, names[i]);

		if (own && other && (own->elf_addr != other->elf_addr || own->size != other->size))
			return false;
	}
	return true;
}

/* An unstripped copy has the code too. False only if pieces that both files can give differ. */
static bool has_same_code(struct object *object, struct object *candidate)
{
	const struct section_header *text = object_section_header(candidate, ".text");
	uint8_t own[COMPARED_CODE_BYTES], other[COMPARED_CODE_BYTES];

	for (uint64_t at = 0; text && at < text->size;
	     at += MAX(text->size / COMPARED_CODE_PIECES, sizeof(own))) {
		size_t size =
			object_read(object, text->elf_addr + at, own, MIN(text->size - at, sizeof(own)));

		if (object_read_file(candidate, text->file_offset + at, other, size) &&
		    memcmp(own, other, size) != 0)
			return false;
	}
	return true;
}

/* Whether a tool may have rewritten it after the link was made, or it is not the linked file at all. */
static bool may_have_other_checksum(const struct object *candidate)
{
	static const char *const signs[] = { ".text", ".gnu_debugaltlink", ".debug_sup", ".gdb_index",
					     ".debug_names" };
	const struct section_header *info = object_section_header(candidate, ".debug_info");

	for (size_t i = 0; i < ARRAY_LEN(signs); i++)
		if (object_section_header(candidate, signs[i]))
			return true;
	return info && info->packing != SECTION_PLAIN;
}

static bool has_same_functions(struct object *object, struct object *candidate)
{
	return has_same_layout(object, candidate) && has_same_code(object, candidate) &&
	       !function_bounds_conflict(object, candidate);
}

enum debug_match debug_match(struct object *object, struct object *candidate, bool has_rival)
{
	const char *build_id = object_facts(object)->build_id;
	struct debug_link link = debug_link_of(object);
	bool is_quick = object_facts(candidate)->file_size <= MAX_QUICK_CHECKSUM;

	if (*build_id && strcmp(build_id, object_facts(candidate)->build_id) != 0)
		return DEBUG_OTHER_BUILD;
	/* Whatever its checksum is, this file would serve unless a better one turns up. */
	if (*build_id && link.name && !has_rival && may_have_other_checksum(candidate) &&
	    has_same_functions(object, candidate))
		return DEBUG_LIKELY;
	if (link.name && is_quick && debug_has_checksum(candidate, link.checksum))
		return DEBUG_CERTAIN;
	if (!has_same_functions(object, candidate))
		return DEBUG_OTHER_BUILD;
	if (!*build_id)
		return link.name && !is_quick ? DEBUG_UNCHECKED : DEBUG_OTHER_BUILD;
	if (!link.name)
		return DEBUG_CERTAIN;
	return !is_quick || may_have_other_checksum(candidate) ? DEBUG_LIKELY : DEBUG_OTHER_BUILD;
}
