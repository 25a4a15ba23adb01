/* adrp, with which arm64 code begins every address of a variable. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

static inline bool arm64_is_adrp(uint32_t word)
{
	return (word & 0x9f000000) == 0x90000000;
}

static inline uint64_t arm64_adrp_page(uint32_t word, uint64_t elf_addr)
{
	int64_t pages = (int32_t)((word >> 5 & 0x7ffff) << 13 | (word >> 29 & 3) << 11) >> 11;

	return (elf_addr & ~0xfffULL) + pages * 4096;
}
