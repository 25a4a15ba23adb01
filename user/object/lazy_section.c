#include "object/lazy_section.h"

#include <elf.h>
#include <endian.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/cursor.h"
#include "memory/budget.h"

#define BLOCK_SIZE (8u << 10)
#define PACKED_PIECE_SIZE (32u << 10)
#define MIN_MAPPED (64u << 10)
#define MIN_POPULATED (32u << 10)
#define MAX_PLAIN (32ULL << 30)
#define MAX_UNPACKED (256u << 20)
#define MAX_STRING (64u << 10)
#define MAX_LOAD (512u << 20)

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum codec {
	CODEC_NONE,
	CODEC_ZLIB = ELFCOMPRESS_ZLIB,
	CODEC_ZSTD
};

struct unpacker {
	z_stream zlib;
	ZSTD_DStream *zstd;
	ZSTD_inBuffer input; /* over `piece`, for either codec */
	uint8_t piece[PACKED_PIECE_SIZE];
};

struct lazy_section {
	struct object_file *file;
	uint8_t *bytes;
	size_t size;
	size_t held;          /* bytes read; when compressed, they are the first ones */
	uint64_t file_offset; /* when compressed, of the bytes that come next */
	uint64_t file_end;
	enum codec codec;
	bool is_corrupt;
	bool *has_block;
	struct unpacker *unpacker;
	struct memory_budget *memory;
};

static bool read_packing(struct lazy_section *section, enum section_packing packing, bool is_64_bit)
{
	size_t word = is_64_bit ? 8 : 4;
	size_t size = packing == SECTION_GNU_COMPRESSED ? 12 : 3 * word;
	uint8_t head[sizeof(Elf64_Chdr)];
	struct cursor in = cursor_over(head, size);

	if (section->size < size || !object_file_read(section->file, section->file_offset, head, size))
		return false;
	section->file_offset += size;
	if (packing == SECTION_GNU_COMPRESSED) {
		section->codec = memcmp(cursor_take(&in, 4), "ZLIB", 4) ? CODEC_NONE : CODEC_ZLIB;
		section->size = be64toh(cursor_u64(&in));
	} else {
		section->codec = (uint32_t)cursor_unsigned(&in, word);
		section->size = cursor_unsigned(&in, word);
	}
	return (section->codec == CODEC_ZLIB || section->codec == CODEC_ZSTD) && section->size &&
	       section->size <= MAX_UNPACKED;
}

struct lazy_section *lazy_section_open(struct object_file *file, const struct section_header *header,
				       bool is_64_bit)
{
	if (!header || header->size > MAX_PLAIN)
		return NULL;
	struct lazy_section section = { .file = file,
					.size = header->size,
					.file_offset = header->file_offset,
					.file_end = header->file_offset + header->size };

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
	if (section.codec == CODEC_NONE)
		section.has_block = xcalloc(section.size / BLOCK_SIZE + 1, sizeof(bool));
	return xmemdup(&section, sizeof(section));
}

static void stop_unpacking(struct lazy_section *section)
{
	if (!section->unpacker)
		return;
	inflateEnd(&section->unpacker->zlib);
	ZSTD_freeDStream(section->unpacker->zstd);
	free(TAKE(section->unpacker));
}

void lazy_section_free(struct lazy_section *section)
{
	if (!section)
		return;
	stop_unpacking(section);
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
		section->memory = memory;
}

size_t lazy_section_size(const struct lazy_section *section)
{
	return section ? section->size : 0;
}

const uint8_t *lazy_section_bytes(const struct lazy_section *section)
{
	return section ? section->bytes : NULL;
}

static bool start_unpacking(struct lazy_section *section)
{
	struct unpacker *unpacker = section->unpacker = NEW(struct unpacker);

	unpacker->input.src = unpacker->piece;
	/* The checksum comes at the end, when nearly all that it covers has been used. */
	if (section->codec == CODEC_ZLIB)
		return inflateInit(&unpacker->zlib) == Z_OK &&
		       inflateValidate(&unpacker->zlib, false) == Z_OK;
	unpacker->zstd = ZSTD_createDStream();
	return unpacker->zstd;
}

/* False if the stream is broken, or has nothing more to give. */
static bool unpack_step(struct lazy_section *section, size_t end)
{
	struct unpacker *unpacker = section->unpacker;
	ZSTD_inBuffer *input = &unpacker->input;
	ZSTD_outBuffer output = { .dst = section->bytes, .size = end, .pos = section->held };
	size_t progress = input->pos + output.pos;

	if (section->codec == CODEC_ZSTD) {
		if (ZSTD_isError(ZSTD_decompressStream(unpacker->zstd, &output, input)))
			return false;
	} else {
		z_stream *zlib = &unpacker->zlib;

		zlib->next_in = unpacker->piece + input->pos;
		zlib->avail_in = input->size - input->pos;
		zlib->next_out = section->bytes + output.pos;
		zlib->avail_out = end - output.pos;
		if (inflate(zlib, Z_NO_FLUSH) < 0)
			return false;
		input->pos = input->size - zlib->avail_in;
		output.pos = end - zlib->avail_out;
	}
	section->held = output.pos;
	return input->pos + output.pos > progress;
}

static bool unpack_to(struct lazy_section *section, size_t end)
{
	if (end <= section->held)
		return true;
	if (!memory_budget_claim(section->memory, MEMORY_INLINES, end - section->held))
		return false;
	if (!section->unpacker && !section->is_corrupt)
		section->is_corrupt = !start_unpacking(section);
	while (section->held < end && !section->is_corrupt) {
		ZSTD_inBuffer *input = &section->unpacker->input;

		if (input->pos == input->size) {
			size_t size = MIN(section->file_end - section->file_offset, PACKED_PIECE_SIZE);

			if (!object_file_read(section->file, section->file_offset, section->unpacker->piece,
					      size))
				return false;
			section->file_offset += size;
			input->size = size;
			input->pos = 0;
		}
		section->is_corrupt = !unpack_step(section, end);
	}
	if (section->held == section->size || section->is_corrupt)
		stop_unpacking(section);
	return !section->is_corrupt;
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
	if (!memory_budget_claim(section->memory, MEMORY_INLINES, size))
		return false;
	populate(section, offset, size);
	return object_file_read(section->file, section->file_offset + offset, section->bytes + offset, size);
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

const uint8_t *lazy_section_load(struct lazy_section *section, uint64_t offset, uint64_t size)
{
	if (!section || offset >= section->size)
		return NULL;
	size = MIN(MAX(size, 1), section->size - offset);
	if (size > MAX_LOAD)
		return NULL;
	size_t last = (offset + size - 1) / BLOCK_SIZE;
	bool is_loaded = section->codec == CODEC_NONE
				 ? read_blocks(section, offset / BLOCK_SIZE, last)
				 : unpack_to(section, MIN((last + 1) * BLOCK_SIZE, section->size));

	return is_loaded ? section->bytes + offset : NULL;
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
	return section && section->codec == CODEC_NONE && section->size >= MIN_MAPPED &&
	       object_file_is_readable(section->file);
}

void lazy_section_drop(struct lazy_section *section, uint64_t offset, uint64_t size)
{
	size_t unit = MAX(BLOCK_SIZE, (size_t)getpagesize());
	uint64_t start = (offset + unit - 1) / unit * unit, end = (offset + size) / unit * unit;

	if (!can_read_again(section) || start + MIN_MAPPED > end || end > section->size)
		return;
	madvise(section->bytes + start, end - start, MADV_DONTNEED);
	for (size_t block = start / BLOCK_SIZE; block < end / BLOCK_SIZE; block++) {
		section->held -= section->has_block[block] ? BLOCK_SIZE : 0;
		section->has_block[block] = false;
	}
}

bool lazy_section_trim(struct lazy_section *section, size_t max)
{
	if (!can_read_again(section) || section->held <= MAX(max, MIN_MAPPED))
		return false;
	madvise(section->bytes, section->size, MADV_DONTNEED);
	memset(section->has_block, false, section->size / BLOCK_SIZE + 1);
	section->held = 0;
	return true;
}
