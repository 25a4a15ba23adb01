#include "object/lazy_section.h"

#include <elf.h>
#include <endian.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/cursor.h"
#include "memory/budget.h"
#include "object/unpacker.h"

#define BLOCK_SIZE (8u << 10)
#define MIN_MAPPED (64u << 10)
#define MIN_POPULATED (32u << 10)
#define FEW_READS_BYTES (512u << 10)
#define MAX_PLAIN (32ULL << 30)
#define MAX_UNPACKED (256u << 20)
#define MAX_STRING (64u << 10)
#define MAX_LOAD (512u << 20)

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

struct lazy_section {
	struct packed_stream source; /* also if it is not compressed */
	uint8_t *bytes;
	size_t size;
	size_t held; /* bytes read */
	bool *has_block;
	struct unpacker *unpacker;
};

static bool read_packing(struct lazy_section *section, enum section_packing packing, bool is_64_bit)
{
	size_t word = is_64_bit ? 8 : 4;
	size_t size = packing == SECTION_GNU_COMPRESSED ? 12 : 3 * word;
	uint8_t head[sizeof(Elf64_Chdr)];
	struct cursor in = cursor_over(head, size);

	if (section->size < size ||
	    !object_file_read(section->source.file, section->source.file_offset, head, size))
		return false;
	section->source.file_offset += size;
	if (packing == SECTION_GNU_COMPRESSED) {
		section->source.codec = memcmp(cursor_take(&in, 4), "ZLIB", 4) ? CODEC_NONE : CODEC_ZLIB;
		section->size = be64toh(cursor_u64(&in));
	} else {
		section->source.codec = (uint32_t)cursor_unsigned(&in, word);
		section->size = cursor_unsigned(&in, word);
	}
	return (section->source.codec == CODEC_ZLIB || section->source.codec == CODEC_ZSTD) &&
	       section->size && section->size <= MAX_UNPACKED;
}

struct lazy_section *lazy_section_open(struct object_file *file, const struct section_header *header,
				       bool is_64_bit)
{
	if (!header || header->size > MAX_PLAIN)
		return NULL;
	struct lazy_section section = { .source = { .file = file,
						    .file_offset = header->file_offset,
						    .file_end = header->file_offset + header->size },
					.size = header->size };

	if (header->packing != SECTION_PLAIN && !read_packing(&section, header->packing, is_64_bit))
		return NULL;
	/* One more byte, so that a last string without its NUL ends all the same. */
	if (section.size < MIN_MAPPED) {
		section.bytes = xcalloc(section.size + 1, 1);
	} else {
		section.bytes = mmap(NULL, section.size + 1, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
		if (section.bytes == MAP_FAILED)
			return NULL;
		madvise(section.bytes, section.size, MADV_NOHUGEPAGE);
	}
	section.has_block = xcalloc(section.size / BLOCK_SIZE + 1, sizeof(bool));
	return xmemdup(&section, sizeof(section));
}

void lazy_section_free(struct lazy_section *section)
{
	if (!section)
		return;
	unpacker_free(section->unpacker);
	if (section->size < MIN_MAPPED)
		free(section->bytes);
	else
		munmap(section->bytes, section->size + 1);
	free(section->has_block);
	free(section);
}

void lazy_section_set_budget(struct lazy_section *section, struct memory_budget *memory)
{
	if (section)
		section->source.memory = memory;
}

void lazy_section_expect_few_reads(struct lazy_section *section)
{
	if (section && section->source.codec == CODEC_ZLIB)
		section->source.can_go_back = true;
}

size_t lazy_section_size(const struct lazy_section *section)
{
	return section ? section->size : 0;
}

const uint8_t *lazy_section_bytes(const struct lazy_section *section)
{
	return section ? section->bytes : NULL;
}

/* One call costs less than a fault for each page. Kernels before 5.14 refuse it, which does no harm. */
static void populate(struct lazy_section *section, size_t offset, size_t size)
{
	size_t before = offset % (size_t)getpagesize();

	if (size >= MIN_POPULATED && section->size >= MIN_MAPPED)
		madvise(section->bytes + offset - before, before + size, MADV_POPULATE_WRITE);
}

static bool read_range(struct lazy_section *section, size_t offset, size_t size)
{
	if (!memory_budget_claim(section->source.memory, MEMORY_INLINES, size))
		return false;
	if (section->source.codec == CODEC_NONE) {
		populate(section, offset, size);
		return object_file_read(section->source.file, section->source.file_offset + offset,
					section->bytes + offset, size);
	}
	if (!section->unpacker)
		section->unpacker = unpacker_new(&section->source);
	if (!unpacker_read(section->unpacker, offset, section->bytes + offset, size))
		return false;
	if (section->held + size == section->size)
		unpacker_free(TAKE(section->unpacker));
	return true;
}

static bool read_blocks(struct lazy_section *section, size_t first, size_t last)
{
	while (first <= last) {
		size_t after = first;

		while (after <= last && !section->has_block[after])
			after++;
		size_t from = first * BLOCK_SIZE;
		size_t size = MIN(after * BLOCK_SIZE, section->size) - from;

		if (size && !read_range(section, from, size))
			return false;
		memset(section->has_block + first, true, after - first);
		section->held += size;
		first = after + 1;
	}
	return true;
}

/* Bytes that are unpacked on the way to `offset` are kept, unless reads have been few and can go back. */
static uint64_t first_kept(const struct lazy_section *section, uint64_t offset)
{
	if (section->source.codec == CODEC_NONE || section->has_block[offset / BLOCK_SIZE])
		return offset;
	if (!section->source.can_go_back)
		return MIN(offset, section->held);
	return section->held < FEW_READS_BYTES ? offset : offset - offset % CHECKPOINT_INTERVAL;
}

const uint8_t *lazy_section_load(struct lazy_section *section, uint64_t offset, uint64_t size)
{
	if (!section || offset >= section->size)
		return NULL;
	size = MIN(MAX(size, 1), section->size - offset);
	if (size > MAX_LOAD)
		return NULL;

	return read_blocks(section, first_kept(section, offset) / BLOCK_SIZE,
			   (offset + size - 1) / BLOCK_SIZE)
		       ? section->bytes + offset
		       : NULL;
}

const char *lazy_section_string(struct lazy_section *section, uint64_t offset)
{
	for (size_t size = 256; size <= MAX_STRING; size *= 16) {
		const uint8_t *text = lazy_section_load(section, offset, size);

		if (!text || memchr(text, 0, MIN(size, section->size - offset)))
			return (const char *)text;
	}
	return NULL;
}

static bool can_read_again(const struct lazy_section *section)
{
	return section && (section->source.codec == CODEC_NONE || section->source.can_go_back) &&
	       section->size >= MIN_MAPPED && object_file_is_readable(section->source.file);
}

static bool is_cheap_to_read_again(const struct lazy_section *section)
{
	return can_read_again(section) && section->source.codec == CODEC_NONE;
}

bool lazy_section_peek(struct lazy_section *section, uint64_t offset, void *bytes, size_t size)
{
	if (offset >= lazy_section_size(section) || size > section->size - offset)
		return false;
	if (is_cheap_to_read_again(section) && !section->has_block[offset / BLOCK_SIZE])
		return object_file_read(section->source.file, section->source.file_offset + offset, bytes,
					size);

	const uint8_t *loaded = lazy_section_load(section, offset, size);

	return loaded && memcpy(bytes, loaded, size);
}

void lazy_section_drop(struct lazy_section *section, uint64_t offset, uint64_t size)
{
	size_t unit = MAX(BLOCK_SIZE, (size_t)getpagesize());
	uint64_t start = (offset + unit - 1) / unit * unit, end = (offset + size) / unit * unit;

	if (!is_cheap_to_read_again(section) || start + MIN_MAPPED > end || end > section->size)
		return;
	madvise(section->bytes + start, end - start, MADV_DONTNEED);
	for (size_t block = start / BLOCK_SIZE; block < end / BLOCK_SIZE; block++) {
		section->held -= section->has_block[block] ? BLOCK_SIZE : 0;
		section->has_block[block] = false;
	}
}

void lazy_section_shrink(struct lazy_section *section)
{
	if (!can_read_again(section))
		return;
	madvise(section->bytes, section->size, MADV_DONTNEED);
	memset(section->has_block, false, section->size / BLOCK_SIZE + 1);
	section->held = 0;
}

bool lazy_section_trim(struct lazy_section *section, size_t max)
{
	if (!is_cheap_to_read_again(section) || section->held <= MAX(max, MIN_MAPPED))
		return false;
	lazy_section_shrink(section);
	return true;
}
