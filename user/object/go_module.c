/* Locates pclntab and the module record by their content, and reads pointers that await relocation. */
#include "object/go_module.h"

#include <elf.h>

#include "base/cursor.h"

#define WORD sizeof(uint64_t)

static enum go_format format_at(const uint8_t *bytes, size_t size)
{
	struct cursor header = cursor_over(bytes, size);
	uint32_t magic = cursor_u32(&header);
	uint16_t padding = cursor_u16(&header);
	uint8_t instruction_unit = cursor_u8(&header);
	uint8_t pointer_size = cursor_u8(&header);
	uint64_t function_count = cursor_u64(&header);

	if (padding || (instruction_unit != 1 && instruction_unit != 4) || pointer_size != WORD ||
	    !function_count || function_count > size / WORD)
		return GO_FORMAT_UNKNOWN;
	switch (magic) {
	case 0xfffffffa:
		return GO_FORMAT_1_16;
	case 0xfffffff0:
		return GO_FORMAT_1_18;
	case 0xfffffff1:
		return GO_FORMAT_1_20;
	default:
		return GO_FORMAT_UNKNOWN;
	}
}

enum go_format go_find_pclntab(struct object *object, struct object_section *pclntab)
{
	struct object_section marker;

	if (object_section(object, ".gopclntab", pclntab) ||
	    object_section(object, ".data.rel.ro.gopclntab", pclntab))
		return format_at(pclntab->bytes, pclntab->size);

	/* An external linker merges the table of a position-independent file into a larger section. */
	if (!object_section(object, ".go.buildinfo", &marker) ||
	    !object_section(object, ".data.rel.ro", pclntab))
		return GO_FORMAT_UNKNOWN;
	for (; pclntab->size > WORD;
	     pclntab->bytes += WORD, pclntab->elf_addr += WORD, pclntab->size -= WORD) {
		enum go_format format = format_at(pclntab->bytes, pclntab->size);

		if (format)
			return format;
	}
	return GO_FORMAT_UNKNOWN;
}

bool go_pclntab_is_loaded(struct object *object, const struct object_section *pclntab)
{
	struct object_section section;

	return (object_section(object, ".gopclntab", &section) ||
		object_section(object, ".data.rel.ro.gopclntab", &section) ||
		object_section(object, ".data.rel.ro", &section)) &&
	       section.bytes + section.size == pclntab->bytes + pclntab->size;
}

bool go_lacks_function(struct object *object, const char *name)
{
	enum {
		NAMES_FIELD = 4, /* of the header, since Go 1.18. The next says where the names end */
		PIECE_BYTES = 64 << 10,
		MAX_NAMES_BYTES = 64 << 20,
	};
	const struct section_header *table =
		object_section_header(object, ".gopclntab")
			?: object_section_header(object, ".data.rel.ro.gopclntab");
	AUTO_FREE char *piece = xmalloc(PIECE_BYTES);
	size_t name_size = strlen(name) + 1;
	uint64_t range[2];

	if (!table ||
	    object_read(object, table->elf_addr + NAMES_FIELD * WORD, range, sizeof(range)) !=
		    sizeof(range) ||
	    range[1] - range[0] > MAX_NAMES_BYTES || range[1] > table->size)
		return false;
	for (uint64_t at = range[0]; at < range[1]; at += PIECE_BYTES - name_size) {
		size_t size = MIN(range[1] - at, PIECE_BYTES);

		if (object_read(object, table->elf_addr + at, piece, size) != size ||
		    memmem(piece, size, name, name_size))
			return false;
	}
	return true;
}

static struct cursor open_relocations(struct object *object)
{
	struct object_section section;

	if (object_section(object, ".rela.dyn", &section) || object_section(object, ".rela", &section))
		return cursor_over(section.bytes, section.size);
	return cursor_over(NULL, 0);
}

static bool next_relative_relocation(struct cursor *relocations, uint64_t *place, uint64_t *target)
{
	while (cursor_left(relocations)) {
		*place = cursor_u64(relocations);
		uint64_t info = cursor_u64(relocations);

		*target = cursor_u64(relocations);
		if (info == R_X86_64_RELATIVE || info == R_AARCH64_RELATIVE)
			return true;
	}
	return false;
}

uint64_t go_read_pointer(struct object *object, uint64_t elf_addr)
{
	uint64_t place, target = 0;

	if (object_read(object, elf_addr, &target, WORD) != WORD || target)
		return target;
	/* lld and mold write 0 here, and put the value only in the relocation. */
	for (struct cursor all = open_relocations(object); next_relative_relocation(&all, &place, &target);)
		if (place == elf_addr)
			return target;
	return 0;
}

uint64_t go_find_module(struct object *object, uint64_t pclntab_elf_addr, uint64_t names_elf_addr)
{
	struct object_section data;
	uint64_t place, target;

	/* The record begins with these two pointers. */
	if (object_section(object, ".go.module", &data))
		return data.elf_addr;
	if (object_section(object, ".noptrdata", &data)) {
		const uint64_t wanted[] = { pclntab_elf_addr, names_elf_addr };
		const uint8_t *found = memmem(data.bytes, data.size, wanted, sizeof(wanted));

		if (found)
			return data.elf_addr + (found - data.bytes);
	}
	for (struct cursor all = open_relocations(object); next_relative_relocation(&all, &place, &target);)
		if (target == pclntab_elf_addr)
			return go_read_pointer(object, place + WORD) == names_elf_addr ? place : 0;
	return 0;
}
