#include "object/elf_symbols.h"

#include <string.h>

#include "object/object.h"

#define ENTRIES_PER_PIECE 2048
#define MAX_ENTRIES (16u << 20)
#define MAX_HELD_NAME_BYTES (32u << 20)

static size_t entry_size(const struct object *object)
{
	return object_facts(object)->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static Elf64_Sym parse_entry(const uint8_t *bytes, size_t size)
{
	Elf64_Sym wide;
	Elf32_Sym narrow;

	if (size == sizeof(wide)) {
		memcpy(&wide, bytes, sizeof(wide));
		return wide;
	}
	memcpy(&narrow, bytes, sizeof(narrow));
	return (Elf64_Sym){ .st_name = narrow.st_name,
			    .st_info = narrow.st_info,
			    .st_other = narrow.st_other,
			    .st_shndx = narrow.st_shndx,
			    .st_value = narrow.st_value,
			    .st_size = narrow.st_size };
}

bool elf_symbols_each_entry(struct object *object, const char *table,
			    void (*visit)(void *context, const Elf64_Sym *entry), void *context)
{
	const struct section_header *header = object_section_header(object, table);
	size_t each = entry_size(object);

	if (!header || header->packing != SECTION_PLAIN || header->size / each > MAX_ENTRIES)
		return false;
	AUTO_FREE uint8_t *piece = xmalloc(ENTRIES_PER_PIECE * each);
	size_t count = header->size / each;

	for (size_t first = 0; first < count; first += ENTRIES_PER_PIECE) {
		size_t size = MIN(count - first, ENTRIES_PER_PIECE) * each;

		if (!object_read_file(object, header->file_offset + first * each, piece, size))
			return false;
		for (size_t at = 0; at < size; at += each) {
			Elf64_Sym entry = parse_entry(piece + at, each);

			visit(context, &entry);
		}
	}
	return true;
}

const char *elf_symbols_strings_name(const char *table)
{
	return strcmp(table, ".dynsym") ? ".strtab" : ".dynstr";
}

bool elf_symbols_entry(struct object *object, const char *table, uint64_t index, Elf64_Sym *entry)
{
	const struct section_header *header = object_section_header(object, table);
	size_t each = entry_size(object);
	uint8_t bytes[sizeof(*entry)];

	if (!header || index >= header->size / each ||
	    !object_read_file(object, header->file_offset + index * each, bytes, each))
		return false;
	*entry = parse_entry(bytes, each);
	return true;
}

struct named_walk {
	struct lazy_section *strings;
	void (*visit)(void *context, const struct elf_symbol *symbol);
	void *context;
};

static void visit_named(void *context, const Elf64_Sym *entry)
{
	struct named_walk *walk = context;
	unsigned int type = ELF64_ST_TYPE(entry->st_info);

	if (entry->st_shndx == SHN_UNDEF || type == STT_FILE || type == STT_SECTION)
		return;
	struct elf_symbol symbol = { .name = lazy_section_string(walk->strings, entry->st_name),
				     .elf_addr = entry->st_value,
				     .size = entry->st_size,
				     .is_function = type == STT_FUNC || type == STT_GNU_IFUNC };

	if (symbol.name)
		walk->visit(walk->context, &symbol);
	lazy_section_trim(walk->strings, MAX_HELD_NAME_BYTES);
}

void elf_symbols_each(struct object *object, void (*visit)(void *context, const struct elf_symbol *symbol),
		      void *context)
{
	static const char *const tables[] = { ".symtab", ".dynsym" };

	for (size_t i = 0; i < ARRAY_LEN(tables); i++) {
		struct named_walk walk = { .strings = object_open_section(
						   object, elf_symbols_strings_name(tables[i])),
					   .visit = visit,
					   .context = context };

		elf_symbols_each_entry(object, tables[i], visit_named, &walk);
		lazy_section_free(walk.strings);
	}
}
