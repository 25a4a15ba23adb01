/* The hash functions behind the containers and file identities. */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed);

/* A seed that no target can know. In the first seconds after boot, it may be only a hash of the time. */
uint64_t hash_secret(void);

/* A bijection whose every output bit depends on every input bit. */
static inline uint64_t hash_word(uint64_t word)
{
	word = (word ^ (word >> 32)) * 0x9e3779b97f4a7c15ULL;
	word = (word ^ (word >> 29)) * 0xbf58476d1ce4e5b9ULL;
	return word ^ (word >> 32);
}

static inline uint64_t pack_pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}
