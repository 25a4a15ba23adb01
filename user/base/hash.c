#include "base/hash.h"

#define XXH_INLINE_ALL
#include <sys/random.h>
#include <xxhash.h>

#include "base/clock.h"

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed)
{
	return XXH3_64bits_withSeed(bytes, size, seed);
}

uint64_t hash_secret(void)
{
	uint64_t secret;

	return getrandom(&secret, sizeof(secret), GRND_NONBLOCK) < 0 ? hash_word(monotonic_ns()) : secret;
}
