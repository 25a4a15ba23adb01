#include "memory/stats.h"

#include <inttypes.h>

static const struct {
	const char *key;
	const char *text;
} uses[MEMORY_USE_COUNT] = {
	[MEMORY_OLD_SYMBOLS] = { "old_symbols", "old symbols" },
	[MEMORY_INLINES] = { "inlines", "some inlined calls and lines" },
	[MEMORY_TIMELINE] = { "timeline", "part of the timeline" },
	[MEMORY_TABLES] = { "unwind_tables", "some unwind tables" },
	[MEMORY_SYMBOLS] = { "names", "some function names" },
	[MEMORY_STACKS] = { "stacks", "parts of some stacks" },
};

void memory_stats_add(struct memory_stats *sum, const struct memory_stats *window)
{
	if (!sum->limit_bytes || (window->limit_bytes && window->limit_bytes < sum->limit_bytes))
		sum->limit_bytes = window->limit_bytes;
	sum->shed |= window->shed;
	sum->truncated_stacks += window->truncated_stacks;
}

const char *memory_use_key(enum memory_use use)
{
	return uses[use].key;
}

bool memory_stats_lost_detail(const struct memory_stats *stats)
{
	return stats->shed & ~(1u << MEMORY_OLD_SYMBOLS | 1u << MEMORY_TABLES);
}

void memory_stats_describe(const struct memory_stats *stats, struct buffer *text)
{
	uint32_t left = stats->shed;

	buffer_printf(text, "to stay within %" PRIu64 " MB of memory, ebprof dropped ",
		      (stats->limit_bytes + (1u << 19)) >> 20);
	for (enum memory_use use = 0; use < MEMORY_USE_COUNT; use++) {
		if (!(left & 1u << use))
			continue;
		if (left != stats->shed)
			buffer_puts(text, left == 1u << use ? " and " : ", ");
		buffer_puts(text, uses[use].text);
		left &= ~(1u << use);
	}
	if (stats->truncated_stacks)
		buffer_printf(text, " (%" PRIu64 " stacks end in [truncated])", stats->truncated_stacks);
}
