/* The time from one round of --async to the next. The drain thread keeps it. */
#pragma once

#include "base/clock.h"
#include "base/hash.h"

#define MEAN_PAUSE_NS (20 * NS_PER_MS)

/* It is random, or rounds could keep step with a program's own timer. */
static inline uint64_t rounds_pause_ns(uint64_t now_ns)
{
	return MEAN_PAUSE_NS / 2 + hash_word(now_ns) % MEAN_PAUSE_NS;
}
