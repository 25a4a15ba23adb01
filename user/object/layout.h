/* The headers of a 32-bit or 64-bit little-endian ELF file, checked against its size. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "object/file.h"

struct object_segment {
	uint64_t elf_addr;
	uint64_t file_offset;
	uint64_t file_size;
	bool is_executable;
};

struct object_facts {
	uint16_t machine; /* EM_X86_64, EM_AARCH64, ... */
	bool is_64_bit;
	uint64_t entry_elf_addr;
	const char *build_id; /* in hex; "" if there is none */
	/*
	 * Equal for copies of one file, at any path. For a large file it covers only the headers and some
	 * pieces: object_hash_content() tells similar files apart.
	 */
	uint64_t identity;
	uint64_t file_size;
	const struct object_segment *segments; /* the PT_LOAD headers */
	size_t segment_count;
};

enum section_packing {
	SECTION_PLAIN,
	SECTION_ELF_COMPRESSED, /* SHF_COMPRESSED */
	SECTION_GNU_COMPRESSED, /* .zdebug_*, listed here as .debug_* */
};

/* Where a section lies. */
struct section_header {
	const char *name;
	uint64_t elf_addr;
	uint64_t size; /* as stored */
	uint64_t file_offset;
	enum section_packing packing;
	bool has_bytes; /* it lies within the file */
	bool is_executable;
};

struct layout {
	struct object_facts facts; /* except the identity */
	VEC(struct object_segment) segments;
	VEC(struct section_header) sections;
	struct arena strings;
	uint64_t headers_hash;
};

/* `layout` must be zero. */
struct error *layout_read(struct layout *layout, struct object_file *file);

/* Copies loadable bytes by address. Returns how many there were, up to `size`. */
size_t layout_read_loaded(const struct layout *layout, struct object_file *file, uint64_t elf_addr,
			  void *bytes, size_t size);
void layout_free(struct layout *layout);
