/* cmocka, and repeatable random numbers for property tests. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/hash.h"

static inline uint64_t seeded_below(uint64_t *seed, uint64_t limit)
{
	return hash_word(++*seed) % limit;
}
