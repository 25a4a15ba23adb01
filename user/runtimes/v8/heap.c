#include "runtimes/v8/heap.h"

#include <string.h>

#include "base/text.h"

#define PAGE_BYTES 4096
#define TAG_MASK 3
#define MAX_ARRAY_BYTES (1U << 20)
#define MAX_STRING_PARTS 256

/* A string's instance type has these bits, and its fields follow from them. */
enum {
	FIRST_OTHER_TYPE = 128,
	REPRESENTATION_MASK = 7,
	SEQUENTIAL = 0,
	CONS = 1,
	EXTERNAL = 2,
	SLICED = 3,
	THIN = 5,
	ONE_BYTE = 8,
	UNCACHED = 16,
};

enum {
	STRING_LENGTH = 12,
	STRING_FIRST = 16, /* the characters, or the string that has them */
	STRING_SECOND = 24,
};

void v8_heap_free(struct v8_heap *heap)
{
	hashmap_free(&heap->reread_pages);
}

static void read_memory(struct v8_heap *heap, uint64_t address, void *bytes, size_t size)
{
	uint64_t page_count = (address % PAGE_BYTES + size + PAGE_BYTES - 1) / PAGE_BYTES;

	for (uint64_t i = 0, page = address / PAGE_BYTES; heap->rereads && i < page_count; i++, page++) {
		if (!hashmap_get(&heap->reread_pages, page))
			target_memory_expire(heap->memory, page * PAGE_BYTES, 1);
		hashmap_put(&heap->reread_pages, page, true);
	}
	if (heap->failed || !target_memory_read(heap->memory, address, bytes, size)) {
		heap->failed = true;
		memset(bytes, 0, size);
	}
}

static uint64_t address_of(struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	heap->failed |= !v8_is_object(object);
	return (object & ~(uint64_t)TAG_MASK) + offset;
}

static uint64_t read_number(struct v8_heap *heap, uint64_t object, uint64_t offset, size_t size)
{
	uint64_t number = 0;

	read_memory(heap, address_of(heap, object, offset), &number, size);
	return number;
}

uint64_t v8_heap_field(struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	return read_number(heap, object, offset, sizeof(uint64_t));
}

uint32_t v8_heap_int(struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	return read_number(heap, object, offset, sizeof(uint32_t));
}

/* An object that the collector has moved has its new address in place of a map, without the tag. */
uint16_t v8_heap_type(struct v8_heap *heap, uint64_t object)
{
	return read_number(heap, v8_heap_field(heap, object, 0), V8_MAP_TYPE, sizeof(uint16_t));
}

uint64_t v8_heap_expect(struct v8_heap *heap, uint64_t object, uint16_t type)
{
	heap->failed |= v8_heap_type(heap, object) != type;
	return heap->failed ? 0 : object;
}

uint32_t v8_heap_deopt_number(struct v8_heap *heap, uint64_t deopt_data, uint64_t word)
{
	return v8_smi(
		v8_heap_field(heap, deopt_data, heap->layout->deopt_inlinings + word * sizeof(uint64_t)));
}

void v8_heap_copy(struct v8_heap *heap, uint64_t object, uint64_t offset, size_t size, struct buffer *bytes)
{
	read_memory(heap, address_of(heap, object, offset), buffer_extend(bytes, size), size);
}

void v8_heap_bytes(struct v8_heap *heap, uint64_t array, uint64_t data_offset, struct buffer *bytes)
{
	uint64_t length = v8_heap_field(heap, array, V8_ARRAY_LENGTH);
	uint32_t size = v8_smi(length);

	buffer_truncate(bytes, 0);
	if (!(uint32_t)length && size <= MAX_ARRAY_BYTES)
		v8_heap_copy(heap, array, data_offset, size, bytes);
}

uint32_t v8_heap_string_length(struct v8_heap *heap, uint64_t value)
{
	uint16_t type = v8_is_object(value) ? v8_heap_type(heap, value) : heap->layout->oddball_type;

	if (type >= FIRST_OTHER_TYPE) {
		heap->failed |= type != heap->layout->oddball_type;
		return 0;
	}
	return read_number(heap, value, STRING_LENGTH, sizeof(uint32_t));
}

struct part {
	uint64_t string;
	uint64_t first;
	uint32_t count;
	uint16_t *units;
};

static void read_characters(struct v8_heap *heap, uint64_t address, bool is_one_byte, struct part part)
{
	size_t width = is_one_byte ? 1 : 2;

	read_memory(heap, address + part.first * width, part.units, part.count * width);
	for (size_t i = part.count; is_one_byte && i--;)
		part.units[i] = ((const uint8_t *)part.units)[i];
}

/* Appends the parts that `part` is made of, or reads it. */
static size_t split(struct v8_heap *heap, struct part part, struct part *parts)
{
	uint16_t type = v8_heap_type(heap, part.string);
	unsigned int representation = type & REPRESENTATION_MASK;

	heap->failed |= part.first + part.count > v8_heap_string_length(heap, part.string);
	if (representation == SEQUENTIAL || (representation == EXTERNAL && !(type & UNCACHED))) {
		read_characters(heap,
				representation == SEQUENTIAL
					? address_of(heap, part.string, STRING_FIRST)
					: v8_heap_field(heap, part.string, STRING_SECOND),
				type & ONE_BYTE, part);
		return 0;
	}
	heap->failed |= representation != CONS && representation != SLICED && representation != THIN;
	parts[0] = part;
	parts[0].string = v8_heap_field(heap, part.string, STRING_FIRST);
	if (representation == SLICED)
		parts[0].first += (uint32_t)v8_smi(v8_heap_field(heap, part.string, STRING_SECOND));
	if (representation != CONS)
		return 1;

	uint64_t boundary = v8_heap_string_length(heap, parts[0].string);

	parts[0].count = boundary > part.first ? MIN(boundary - part.first, part.count) : 0;
	parts[1] = (struct part){ v8_heap_field(heap, part.string, STRING_SECOND),
				  MAX(part.first, boundary) - boundary, part.count - parts[0].count,
				  part.units + parts[0].count };
	return 2;
}

void v8_heap_string(struct v8_heap *heap, uint64_t string, uint32_t first, uint32_t count, uint16_t *units)
{
	struct part parts[MAX_STRING_PARTS + 1] = { { string, first, count, units } };
	size_t pending = 1;

	for (int steps = 0; pending && !heap->failed && steps < MAX_STRING_PARTS; steps++) {
		struct part part = parts[--pending];

		if (part.count)
			pending += split(heap, part, parts + pending);
	}
	heap->failed |= pending;
	if (heap->failed)
		memset(units, 0, count * sizeof(*units));
}

void v8_heap_text(struct v8_heap *heap, uint64_t string, uint32_t first, uint32_t count, struct buffer *text)
{
	AUTO_FREE uint16_t *units = xcalloc(count + 1, sizeof(*units));

	v8_heap_string(heap, string, first, count, units);
	text_append_utf16(text, units, count);
}
