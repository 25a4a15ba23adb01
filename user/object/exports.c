#include "object/exports.h"

#include <string.h>

#include "base/alloc.h"
#include "base/cursor.h"

#define MAX_RELOCATION_BYTES (256u << 20)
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

struct elf_symbol exports_lookup(struct object *object, const char *name)
{
	struct elf_symbol symbol;

	return exports_find(object, name, &symbol) ? symbol : (struct elf_symbol){ 0 };
}

/*
 * The table can take a megabyte, and is needed only while a runtime is recognised: so it is read in pieces.
 */
struct relocations {
	struct object *object;
	uint64_t done; /* bytes of the table */
	struct cursor unread;
	Elf64_Rela piece[1024];
};

static bool next_relocation(struct relocations *relocations, Elf64_Rela *relocation)
{
	if (!cursor_left(&relocations->unread)) {
		const struct section_header *table = object_section_header(relocations->object, ".rela.dyn");
		size_t size = table && table->packing == SECTION_PLAIN && table->size <= MAX_RELOCATION_BYTES
				      ? MIN(table->size - relocations->done, sizeof(relocations->piece))
				      : 0;

		if (!size || !object_read_file(relocations->object, table->file_offset + relocations->done,
					       relocations->piece, size))
			return false;
		relocations->done += size;
		relocations->unread = cursor_over(relocations->piece, size);
	}

	const uint8_t *bytes = cursor_take(&relocations->unread, sizeof(*relocation));

	return bytes && memcpy(relocation, bytes, sizeof(*relocation));
}

/* The ELF address of the relocation's symbol, or 0. */
static uint64_t symbol_value(struct object *object, const Elf64_Rela *relocation)
{
	Elf64_Sym entry;

	return elf_symbols_entry(object, ".dynsym", ELF64_R_SYM(relocation->r_info), &entry) ? entry.st_value
											     : 0;
}

size_t exports_read_pointers(struct object *object, const char *name, uint64_t *pointers, size_t limit)
{
	struct elf_symbol array = exports_lookup(object, name);
	/* Without a relocation, or with a packed one, a pointer is in its place. */
	size_t size =
		object_read(object, array.elf_addr, pointers, MIN(array.size, limit * sizeof(*pointers)));
	size_t count = size / sizeof(*pointers);
	Elf64_Rela relocation;

	for (struct relocations relocations = { .object = object };
	     next_relocation(&relocations, &relocation);) {
		uint64_t index = (relocation.r_offset - array.elf_addr) / sizeof(*pointers);

		if (index < count)
			pointers[index] = symbol_value(object, &relocation) + relocation.r_addend;
	}
	return count;
}

uint64_t exports_slot_of(struct object *object, const struct elf_symbol *variable)
{
	Elf64_Rela relocation;

	if (!variable->elf_addr)
		return 0;
	for (struct relocations relocations = { .object = object };
	     next_relocation(&relocations, &relocation);) {
		uint32_t type = ELF64_R_TYPE(relocation.r_info);

		if ((type == R_X86_64_GLOB_DAT || type == R_AARCH64_GLOB_DAT) &&
		    symbol_value(object, &relocation) == variable->elf_addr)
			return relocation.r_offset;
	}
	return 0;
}
