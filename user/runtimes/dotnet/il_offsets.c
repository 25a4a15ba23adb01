#include "runtimes/dotnet/il_offsets.h"

enum {
	HAS_PATCHPOINTS = 1,
	HAS_INLINING = 2,
	PATCHPOINT_HEADER_SIZE = 32,
	PATCHPOINT_LOCALS_AT = 8,
	MAX_NUMBER_NIBBLES = 11,
	IL_BIAS = 3,
	SOURCE_BITS = 2,
	MAX_RECORD_BYTES = 1 << 20,
	MAX_STEPS = 1 << 16,
};

/* In place of the first size: a profiler has rewritten the IL, and the original offsets follow too. */
#define IS_INSTRUMENTED UINT32_MAX

struct bits {
	struct region bytes;
	uint64_t at;
	bool failed;
};

/* At most 32, the lowest first. */
static uint32_t take_bits(struct bits *bits, unsigned int count)
{
	uint64_t word = 0;
	unsigned int shift = bits->at % 8;

	bits->failed |= !region_read(bits->bytes, bits->at / 8, &word, (shift + count + 7) / 8);
	bits->at += count;
	return word >> shift & ((1ULL << count) - 1);
}

/* Three bits in each nibble, the highest first. The fourth says that more follow. */
static uint32_t take_number(struct bits *bits)
{
	uint32_t value = 0;

	for (int i = 0; i < MAX_NUMBER_NIBBLES; i++) {
		uint32_t nibble = take_bits(bits, 4);

		value = value << 3 | (nibble & 7);
		if (nibble < 8)
			return value;
	}
	bits->failed = true;
	return 0;
}

struct region il_offsets_skip_jit_header(struct region debug_info)
{
	uint64_t flags = region_number(debug_info, 0, 1);
	uint64_t at = 1;

	if (flags & ~(uint64_t)(HAS_PATCHPOINTS | HAS_INLINING))
		return (struct region){ 0 };
	if (flags & HAS_PATCHPOINTS)
		at += PATCHPOINT_HEADER_SIZE + 4 * region_number(debug_info, at + PATCHPOINT_LOCALS_AT, 4);
	if (flags & HAS_INLINING)
		at += 4 + region_number(debug_info, at, 4);
	return region_from(debug_info, at);
}

static struct region find_entries(struct region debug_info)
{
	struct bits header = { .bytes = debug_info };
	uint32_t size = take_number(&header);
	uint32_t skipped = 0;

	if (size == IS_INSTRUMENTED) {
		skipped = take_number(&header);
		size = take_number(&header);
	}
	take_number(&header); /* the size of what it says of variables */
	return region_part(debug_info, (header.at + 7) / 8 + skipped, header.failed ? 0 : size);
}

void il_offsets_read(struct region debug_info, bool is_packed, step_list *steps)
{
	CLEANUP(buffer_free) struct buffer copy = { 0 };

	region_append(find_entries(debug_info), MAX_RECORD_BYTES, &copy);

	struct bits bits = { .bytes = region_of_bytes(copy.data, copy.len) };
	uint32_t count = take_number(&bits);
	uint32_t advance_bits = is_packed ? take_number(&bits) : 0;
	uint32_t il_bits = is_packed ? take_number(&bits) : 0;
	uint32_t offset = 0;
	size_t len = steps->len;

	if (count > MAX_STEPS || advance_bits >= 32 || il_bits >= 32)
		return;
	if (is_packed)
		bits.at = (bits.at + 7) / 8 * 8;
	for (uint32_t i = 0; i < count && !bits.failed; i++) {
		if (is_packed)
			take_bits(&bits, SOURCE_BITS);
		offset += is_packed ? take_bits(&bits, advance_bits + 1) : take_number(&bits);

		uint32_t il = is_packed ? take_bits(&bits, il_bits + 1) : take_number(&bits);

		if (!is_packed)
			take_number(&bits); /* the kind of source */
		VEC_PUSH(steps, (struct step){ offset, il - IL_BIAS });
	}
	if (bits.failed)
		steps->len = len;
}
