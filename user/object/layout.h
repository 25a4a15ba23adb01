/* The headers of a 32-bit or 64-bit little-endian ELF file, checked against its size. Private to object/. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "object/object.h"

struct layout {
	struct object_facts facts; /* but for the identity */
	VEC(struct object_segment) segments;
	VEC(struct section_header) sections;
	struct arena strings;
	uint64_t headers_hash;
};

/* `layout->facts.file_size` must be set, and the rest zero. */
struct error *layout_read(struct layout *layout, struct object *object);

/* The PT_LOAD whose bytes in the file hold `elf_addr`, or NULL. */
const struct object_segment *layout_segment_at(const struct layout *layout, uint64_t elf_addr);
void layout_free(struct layout *layout);
