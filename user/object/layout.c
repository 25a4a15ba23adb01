#include "object/layout.h"

#include <elf.h>

#include "base/cursor.h"
#include "base/hash.h"
#include "object/build_id.h"

#define MAX_PROGRAM_HEADERS 1024
#define MAX_SECTIONS (1u << 17)
#define MAX_NAME_BYTES (8u << 20)
#define MAX_NOTE_BYTES (64u << 10)
#define MAX_NOTE_AREAS 16
#define MAX_DYNAMIC_BYTES (64u << 10)
#define MAX_HASH_BYTES (16u << 20)

/* DW_EH_PE_pcrel | DW_EH_PE_sdata4: how every linker points from .eh_frame_hdr to .eh_frame. */
#define ENCODING_RELATIVE_32 0x1b

struct reader {
	struct layout *layout;
	struct object_file *source;
	size_t word; /* 4 or 8 */
	Elf64_Ehdr file;
	Elf64_Phdr eh_frame_hdr;
	Elf64_Phdr dynamic;
	unsigned int note_areas;
};

static bool lies_in_file(const struct reader *reader, uint64_t offset, uint64_t size)
{
	uint64_t file_size = reader->layout->facts.file_size;

	return offset <= file_size && size <= file_size - offset;
}

/* Returns a copy with a NUL after it, or NULL. */
static void *read_copy(struct reader *reader, uint64_t offset, uint64_t size, size_t max)
{
	if (size > max || !lies_in_file(reader, offset, size))
		return NULL;
	AUTO_FREE char *bytes = xmalloc(size + 1);

	if (!object_file_read(reader->source, offset, bytes, size))
		return NULL;
	bytes[size] = 0;
	return TAKE(bytes);
}

static struct error *read_file_header(struct reader *reader)
{
	uint8_t bytes[sizeof(Elf64_Ehdr)];
	struct cursor in = cursor_over(bytes, sizeof(bytes));
	Elf64_Ehdr *file = &reader->file;

	if (!object_file_read(reader->source, 0, bytes, sizeof(bytes)) || memcmp(bytes, ELFMAG, SELFMAG) != 0)
		return error_new("not an ELF file");
	if (bytes[EI_DATA] != ELFDATA2LSB || (bytes[EI_CLASS] != ELFCLASS32 && bytes[EI_CLASS] != ELFCLASS64))
		return error_new("not a little-endian ELF file of 32 or 64 bits");
	reader->word = bytes[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	cursor_take(&in, offsetof(Elf64_Ehdr, e_machine));
	file->e_machine = cursor_u16(&in);
	file->e_version = cursor_u32(&in);
	file->e_entry = cursor_unsigned(&in, reader->word);
	file->e_phoff = cursor_unsigned(&in, reader->word);
	file->e_shoff = cursor_unsigned(&in, reader->word);
	file->e_flags = cursor_u32(&in);
	file->e_ehsize = cursor_u16(&in);
	file->e_phentsize = cursor_u16(&in);
	file->e_phnum = cursor_u16(&in);
	file->e_shentsize = cursor_u16(&in);
	file->e_shnum = cursor_u16(&in);
	file->e_shstrndx = cursor_u16(&in);
	reader->layout->headers_hash = hash_bytes(bytes, sizeof(bytes), 0);
	return NULL;
}

static void find_build_id(struct reader *reader, uint64_t offset, uint64_t size, uint64_t alignment)
{
	struct layout *layout = reader->layout;

	if (*layout->facts.build_id || ++reader->note_areas > MAX_NOTE_AREAS)
		return;
	AUTO_FREE uint8_t *notes = read_copy(reader, offset, size, MAX_NOTE_BYTES);
	AUTO_FREE char *id = build_id_in_notes(cursor_over(notes, size), alignment);

	if (id)
		layout->facts.build_id = arena_copy(&layout->strings, id, strlen(id));
}

static Elf64_Phdr parse_program_header(struct cursor in, size_t word)
{
	Elf64_Phdr header = { .p_type = cursor_u32(&in) };

	if (word == 8)
		header.p_flags = cursor_u32(&in);
	header.p_offset = cursor_unsigned(&in, word);
	header.p_vaddr = cursor_unsigned(&in, word);
	header.p_paddr = cursor_unsigned(&in, word);
	header.p_filesz = cursor_unsigned(&in, word);
	header.p_memsz = cursor_unsigned(&in, word);
	if (word == 4)
		header.p_flags = cursor_u32(&in);
	header.p_align = cursor_unsigned(&in, word);
	return header;
}

static void add_segment(struct layout *layout, const Elf64_Phdr *header)
{
	if (header->p_filesz > UINT64_MAX - MAX(header->p_vaddr, header->p_offset))
		return;
	VEC_PUSH(&layout->segments, (struct object_segment){ .elf_addr = header->p_vaddr,
							     .file_offset = header->p_offset,
							     .file_size = header->p_filesz,
							     .is_executable = header->p_flags & PF_X });
}

static struct error *read_program_headers(struct reader *reader)
{
	size_t each = reader->word == 8 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
	size_t size = each * reader->file.e_phnum;
	AUTO_FREE void *table = read_copy(reader, reader->file.e_phoff, size, each * MAX_PROGRAM_HEADERS);
	struct cursor in = cursor_over(table, size);

	if (size && !table)
		return error_new("its program headers are missing");
	reader->layout->headers_hash = hash_bytes(in.at, cursor_left(&in), reader->layout->headers_hash);
	while (cursor_left(&in)) {
		Elf64_Phdr header = parse_program_header(cursor_split(&in, each), reader->word);

		if (header.p_type == PT_LOAD)
			add_segment(reader->layout, &header);
		else if (header.p_type == PT_NOTE)
			find_build_id(reader, header.p_offset, header.p_filesz, header.p_align);
		else if (header.p_type == PT_GNU_EH_FRAME)
			reader->eh_frame_hdr = header;
		else if (header.p_type == PT_DYNAMIC)
			reader->dynamic = header;
	}
	return NULL;
}

static Elf64_Shdr parse_section_header(struct cursor in, size_t word)
{
	Elf64_Shdr header = { .sh_name = cursor_u32(&in) };

	header.sh_type = cursor_u32(&in);
	header.sh_flags = cursor_unsigned(&in, word);
	header.sh_addr = cursor_unsigned(&in, word);
	header.sh_offset = cursor_unsigned(&in, word);
	header.sh_size = cursor_unsigned(&in, word);
	header.sh_link = cursor_u32(&in);
	header.sh_info = cursor_u32(&in);
	header.sh_addralign = cursor_unsigned(&in, word);
	header.sh_entsize = cursor_unsigned(&in, word);
	return header;
}

static void add_section(struct reader *reader, const Elf64_Shdr *header, const char *name)
{
	struct section_header section = {
		.name = name,
		.elf_addr = header->sh_addr,
		.size = header->sh_size,
		.file_offset = header->sh_offset,
		.packing = header->sh_flags & SHF_COMPRESSED ? SECTION_ELF_COMPRESSED : SECTION_PLAIN,
		.has_bytes = header->sh_type != SHT_NOBITS && header->sh_size &&
			     lies_in_file(reader, header->sh_offset, header->sh_size),
		.is_executable = header->sh_flags & SHF_EXECINSTR,
	};

	if (!strncmp(name, ".zdebug_", 8) && strnlen(name, 32) < 32) {
		char *plain = arena_copy(&reader->layout->strings, name + 1, strlen(name + 1));

		plain[0] = '.';
		section.name = plain;
		section.packing = SECTION_GNU_COMPRESSED;
	}
	if (header->sh_type == SHT_NOTE)
		find_build_id(reader, header->sh_offset, header->sh_size, header->sh_addralign);
	VEC_PUSH(&reader->layout->sections, section);
}

/* The loader ignores section headers, so a file that runs may have broken ones: they then count as absent. */
static void read_section_headers(struct reader *reader)
{
	const Elf64_Ehdr *file = &reader->file;
	size_t each = reader->word == 8 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
	AUTO_FREE void *first = file->e_shoff ? read_copy(reader, file->e_shoff, each, each) : NULL;
	Elf64_Shdr overflow = parse_section_header(cursor_over(first, each), reader->word);
	uint64_t count = file->e_shnum ? file->e_shnum : overflow.sh_size;
	size_t names_at = file->e_shstrndx == SHN_XINDEX ? overflow.sh_link : file->e_shstrndx;

	if (!first || count > MAX_SECTIONS || names_at >= count)
		return;
	AUTO_FREE uint8_t *table = read_copy(reader, file->e_shoff, count * each, SIZE_MAX);

	if (!table)
		return;
	Elf64_Shdr names = parse_section_header(cursor_over(table + names_at * each, each), reader->word);
	AUTO_FREE char *text = read_copy(reader, names.sh_offset, names.sh_size, MAX_NAME_BYTES);

	if (!text)
		return;
	const char *kept = arena_copy(&reader->layout->strings, text, names.sh_size);

	reader->layout->headers_hash = hash_bytes(table, count * each, reader->layout->headers_hash);
	for (size_t i = 0; i < count; i++) {
		Elf64_Shdr header = parse_section_header(cursor_over(table + i * each, each), reader->word);

		add_section(reader, &header, kept + MIN(header.sh_name, names.sh_size));
	}
}

/* The PT_LOAD whose bytes in the file hold `elf_addr`, or NULL. */
static const struct object_segment *layout_segment_at(const struct layout *layout, uint64_t elf_addr)
{
	VEC_EACH(segment, &layout->segments)
		if (elf_addr - segment->elf_addr < segment->file_size)
			return segment;
	return NULL;
}

/* Up to `size` bytes from `elf_addr` on, cut at the end of their segment. */
static Elf64_Shdr loaded_range(const struct reader *reader, uint64_t elf_addr, uint64_t size)
{
	const struct object_segment *segment = layout_segment_at(reader->layout, elf_addr);

	if (!segment || !elf_addr)
		return (Elf64_Shdr){ 0 };
	uint64_t into = elf_addr - segment->elf_addr;

	return (Elf64_Shdr){ .sh_addr = elf_addr,
			     .sh_offset = segment->file_offset + into,
			     .sh_size = MIN(size, segment->file_size - into) };
}

static void infer_section(struct reader *reader, const char *name, uint64_t elf_addr, uint64_t size)
{
	Elf64_Shdr header = loaded_range(reader, elf_addr, size);

	add_section(reader, &header, name);
}

static void infer_unwind_sections(struct reader *reader)
{
	uint64_t elf_addr = reader->eh_frame_hdr.p_vaddr;
	struct {
		uint8_t version, pointer_encoding, count_encoding, table_encoding;
		int32_t eh_frame;
	} head;

	if (!elf_addr ||
	    layout_read_loaded(reader->layout, reader->source, elf_addr, &head, sizeof(head)) != sizeof(head))
		return;
	infer_section(reader, ".eh_frame_hdr", elf_addr, reader->eh_frame_hdr.p_filesz);
	if (head.pointer_encoding == ENCODING_RELATIVE_32)
		infer_section(reader, ".eh_frame", elf_addr + 4 + head.eh_frame, UINT64_MAX);
}

/* The last symbol is at the end of the chain that starts highest. */
static uint64_t count_gnu_hash_symbols(struct reader *reader, uint64_t elf_addr)
{
	Elf64_Shdr range = loaded_range(reader, elf_addr, MAX_HASH_BYTES);
	AUTO_FREE void *table = read_copy(reader, range.sh_offset, range.sh_size, SIZE_MAX);
	struct cursor in = cursor_over(table, range.sh_size);
	uint32_t buckets = cursor_u32(&in);
	uint32_t first_hashed = cursor_u32(&in);
	uint32_t bloom_words = cursor_u32(&in);
	uint64_t last = 0;

	cursor_take(&in, 4 + (uint64_t)bloom_words * reader->word);
	for (uint32_t i = 0; i < buckets && !in.failed; i++) {
		uint32_t start = cursor_u32(&in);

		last = MAX(last, start);
	}
	if (last < first_hashed)
		return first_hashed;
	cursor_take(&in, (last - first_hashed) * 4);
	while (!(cursor_u32(&in) & 1) && !in.failed)
		last++;
	return in.failed ? 0 : last + 1;
}

static void infer_dynamic_sections(struct reader *reader)
{
	const Elf64_Phdr *dynamic = &reader->dynamic;
	AUTO_FREE void *table = read_copy(reader, dynamic->p_offset, dynamic->p_filesz, MAX_DYNAMIC_BYTES);
	struct cursor in = cursor_over(table, dynamic->p_filesz);
	uint64_t values[DT_NUM] = { 0 }, gnu_hash = 0, count = 0;

	for (uint64_t tag; (tag = cursor_unsigned(&in, reader->word)) != DT_NULL;) {
		uint64_t value = cursor_unsigned(&in, reader->word);

		if (tag < DT_NUM)
			values[tag] = value;
		else if (tag == DT_GNU_HASH)
			gnu_hash = value;
	}
	if (values[DT_HASH])
		layout_read_loaded(reader->layout, reader->source, values[DT_HASH] + 4, &count, 4);
	else if (gnu_hash)
		count = count_gnu_hash_symbols(reader, gnu_hash);
	infer_section(reader, ".dynsym", values[DT_SYMTAB],
		      count * (reader->word == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym)));
	infer_section(reader, ".dynstr", values[DT_STRTAB], values[DT_STRSZ]);
}

struct error *layout_read(struct layout *layout, struct object_file *file)
{
	struct reader reader = { .layout = layout, .source = file };

	layout->facts.file_size = file->size;
	TRY(read_file_header(&reader));
	layout->facts.machine = reader.file.e_machine;
	layout->facts.is_64_bit = reader.word == 8;
	layout->facts.entry_elf_addr = reader.file.e_entry;
	layout->facts.build_id = "";
	TRY(read_program_headers(&reader));
	layout->facts.segments = layout->segments.items;
	layout->facts.segment_count = layout->segments.len;
	read_section_headers(&reader);
	if (layout->sections.len <= 1) {
		infer_unwind_sections(&reader);
		infer_dynamic_sections(&reader);
	}
	return NULL;
}

size_t layout_read_loaded(const struct layout *layout, struct object_file *file, uint64_t elf_addr,
			  void *bytes, size_t size)
{
	const struct object_segment *segment = layout_segment_at(layout, elf_addr);

	if (!segment)
		return 0;
	uint64_t into = elf_addr - segment->elf_addr;

	size = MIN(size, segment->file_size - into);
	return object_file_read(file, segment->file_offset + into, bytes, size) ? size : 0;
}

void layout_free(struct layout *layout)
{
	VEC_FREE(&layout->segments);
	VEC_FREE(&layout->sections);
	arena_free(&layout->strings);
}
