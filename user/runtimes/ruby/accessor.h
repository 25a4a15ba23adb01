/* Where a field lies, from the code of an exported function that does nothing but read it. */
#pragma once

#include "object/elf_symbols.h"

#define MAX_ACCESSOR_READS 6

/* Each read is at an offset from what the one before has read. The first is at an offset from `elf_addr`. */
struct accessor {
	uint64_t elf_addr;
	int32_t offsets[MAX_ACCESSOR_READS];
	size_t count;
	unsigned int shift; /* of the last value, to the right */
	bool has_call;
};

/* Follows the code as far as its first return or jump. False unless it reads something, and then returns. */
bool accessor_decode(struct object *object, const struct elf_symbol *function, struct accessor *accessor);
