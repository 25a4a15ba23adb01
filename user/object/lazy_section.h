/*
 * A section at a fixed place in memory, of which only the parts that were asked for are read; the rest is
 * zeros and costs nothing. A compressed one is unpacked up to the last byte asked for. Not thread-safe.
 * Every function takes NULL for a section that is absent.
 */
#pragma once

#include "object/layout.h"

struct lazy_section;
struct memory_budget;

/* NULL if it is absent, cannot be read, is packed in an unknown way, or would unpack to more than 256 MB. */
struct lazy_section *lazy_section_open(struct object_file *file, const struct section_header *header,
				       bool is_64_bit);
void lazy_section_free(struct lazy_section *section);

/* For a section of DWARF: from now on, a load fails if the budget has no room for it. */
void lazy_section_set_budget(struct lazy_section *section, struct memory_budget *memory);

/* Before the first load: if it is packed with zlib, bytes before those asked for are not kept. Asking for
 * them later takes longer. */
void lazy_section_expect_few_reads(struct lazy_section *section);

size_t lazy_section_size(const struct lazy_section *section);
const uint8_t *lazy_section_bytes(const struct lazy_section *section);

/* Reads `size` bytes, or as many as the section has from `offset` on. Returns the first, or NULL. */
const uint8_t *lazy_section_load(struct lazy_section *section, uint64_t offset, uint64_t size);

/* Copies bytes out, without keeping them if they can be read again cheaply. False unless all are there. */
bool lazy_section_peek(struct lazy_section *section, uint64_t offset, void *bytes, size_t size);

/* Reads and returns a string; NULL if it has no end within the section, or within 64 KB. */
const char *lazy_section_string(struct lazy_section *section, uint64_t offset);

/* Frees the blocks that lie within these bytes, if they can be read again cheaply. */
void lazy_section_drop(struct lazy_section *section, uint64_t offset, uint64_t size);

/* Frees the bytes in memory, unless reading some of them again would unpack the section from its start. */
void lazy_section_shrink(struct lazy_section *section);

/* If more than `max` bytes are in memory that can be read again cheaply, frees them and returns true. */
bool lazy_section_trim(struct lazy_section *section, size_t max);
