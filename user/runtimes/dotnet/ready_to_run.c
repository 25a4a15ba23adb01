#include "runtimes/dotnet/ready_to_run.h"

enum {
	MAGIC = 0x525452,
	VERSION_AT = 4,
	SECTION_COUNT_AT = 12,
	SECTIONS_AT = 16,
	SECTION_SIZE = 12,
	MAX_SECTIONS = 256,
	DEBUG_INFO_SECTION = 105,
	FIRST_PACKED_VERSION = 16,
	BLOCK_ITEMS = 16,
};

bool ready_to_run_has_header(struct region image, uint64_t header_rva)
{
	return region_number(image, header_rva, 4) == MAGIC;
}

static struct region find_section(struct region image, struct region header, uint32_t type)
{
	uint64_t count = region_number(header, SECTION_COUNT_AT, 4);

	for (uint64_t i = 0; i < MIN(count, MAX_SECTIONS); i++) {
		struct region entry = region_from(header, SECTIONS_AT + i * SECTION_SIZE);

		if (region_number(entry, 0, 4) == type)
			return region_part(image, region_number(entry, 4, 4), region_number(entry, 8, 4));
	}
	return (struct region){ 0 };
}

/* Each of the lowest bits that is set stands for one more byte. Moves `*at` past the number. */
static uint32_t take_number(struct region bytes, uint64_t *at)
{
	unsigned int size = 1 + __builtin_ctz(~region_number(bytes, *at, 1) | 16);
	uint64_t number = region_number(bytes, *at, size);

	*at += size;
	return number >> (size == 5 ? 8 : size);
}

/* A sparse array is a list of blocks, and each block a binary tree. Returns the item's offset, or 0. */
static uint64_t find_item(struct region array, uint32_t index)
{
	uint64_t base = 0;
	uint32_t header = take_number(array, &base);
	size_t offset_size = 1U << MIN(header & 3, 2);

	if (index >= header >> 2)
		return 0;

	uint64_t at = base + region_number(array, base + index / BLOCK_ITEMS * offset_size, offset_size);

	for (uint32_t bit = BLOCK_ITEMS / 2; bit; bit /= 2) {
		uint64_t next = at;
		uint32_t node = take_number(array, &next);

		if (!(node & 3)) /* a leaf */
			return node >> 2 == index % BLOCK_ITEMS ? next : 0;
		if (!(node & (index & bit ? 2 : 1)))
			return 0;
		at = index & bit ? at + (node >> 2) : next;
	}
	return at;
}

void ready_to_run_il_offsets(struct region image, uint64_t header_rva, uint32_t index, step_list *steps)
{
	struct region header = region_from(image, header_rva);
	struct region array = find_section(image, header, DEBUG_INFO_SECTION);
	uint64_t item = find_item(array, index);
	uint64_t next = item;

	if (!item)
		return;

	/* Methods with equal records share the first. */
	uint32_t distance_back = take_number(array, &next);

	il_offsets_read(region_from(array, distance_back ? item - distance_back : next),
			region_number(header, VERSION_AT, 2) >= FIRST_PACKED_VERSION, steps);
}
