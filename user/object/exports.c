#include "object/exports.h"

#include <string.h>

#include "base/alloc.h"

/* A linker keeps chains to a few symbols. */
#define MAX_CHAIN 256

struct hash_header {
	uint32_t bucket_count;
	uint32_t first_symbol;
	uint32_t bloom_words;
	uint32_t bloom_shift;
};

static uint32_t gnu_hash(const char *name)
{
	uint32_t hash = 5381;

	for (; *name; name++)
		hash = hash * 33 + (uint8_t)*name;
	return hash;
}

static bool read_symbol(struct object *object, uint64_t index, const char *name, struct elf_symbol *symbol)
{
	const struct section_header *strings = object_section_header(object, ".dynstr");
	size_t size = strlen(name) + 1;
	AUTO_FREE char *stated = xcalloc(size, 1);
	Elf64_Sym entry;

	if (!strings || !elf_symbols_entry(object, ".dynsym", index, &entry) || entry.st_shndx == SHN_UNDEF ||
	    object_read(object, strings->elf_addr + entry.st_name, stated, size) != size ||
	    memcmp(stated, name, size) != 0)
		return false;
	*symbol = (struct elf_symbol){ name, entry.st_value, entry.st_size,
				       ELF64_ST_TYPE(entry.st_info) == STT_FUNC };
	return true;
}

bool exports_find(struct object *object, const char *name, struct elf_symbol *symbol)
{
	const struct section_header *table = object_section_header(object, ".gnu.hash");
	uint32_t hash = gnu_hash(name);
	struct hash_header header;
	uint32_t chain[MAX_CHAIN];
	uint32_t first = 0;

	if (!table || !object_facts(object)->is_64_bit ||
	    object_read(object, table->elf_addr, &header, sizeof(header)) != sizeof(header) ||
	    !header.bucket_count)
		return false;

	uint64_t buckets = table->elf_addr + sizeof(header) + header.bloom_words * sizeof(uint64_t);
	uint64_t chains = buckets + header.bucket_count * sizeof(first);

	object_read(object, buckets + hash % header.bucket_count * sizeof(first), &first, sizeof(first));
	if (!first || first < header.first_symbol)
		return false;

	size_t size = object_read(object, chains + (first - header.first_symbol) * sizeof(first), chain,
				  sizeof(chain));

	for (size_t i = 0; i < size / sizeof(*chain); i++) {
		if ((chain[i] | 1) == (hash | 1) && read_symbol(object, first + i, name, symbol))
			return true;
		if (chain[i] & 1)
			break;
	}
	return false;
}

uint64_t exports_slot_of(struct object *object, const struct elf_symbol *variable)
{
	struct object_section table;

	if (!variable->elf_addr || !object_section(object, ".rela.dyn", &table))
		return 0;
	for (size_t at = 0; at + sizeof(Elf64_Rela) <= table.size; at += sizeof(Elf64_Rela)) {
		Elf64_Rela relocation;
		Elf64_Sym entry;

		memcpy(&relocation, table.bytes + at, sizeof(relocation));

		uint32_t type = ELF64_R_TYPE(relocation.r_info);

		if ((type == R_X86_64_GLOB_DAT || type == R_AARCH64_GLOB_DAT) &&
		    elf_symbols_entry(object, ".dynsym", ELF64_R_SYM(relocation.r_info), &entry) &&
		    entry.st_value == variable->elf_addr)
			return relocation.r_offset;
	}
	return 0;
}
