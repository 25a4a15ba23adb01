#include "tasks/event_gaps.h"

void event_gaps_add(event_gaps *gaps, uint64_t start_ns, uint64_t end_ns)
{
	struct event_gap gap = { start_ns, MAX(start_ns, end_ns) };

	for (; gaps->len && VEC_LAST(gaps).end_ns >= gap.start_ns; gaps->len--) {
		gap.start_ns = MIN(gap.start_ns, VEC_LAST(gaps).start_ns);
		gap.end_ns = MAX(gap.end_ns, VEC_LAST(gaps).end_ns);
	}
	VEC_PUSH(gaps, gap);
}

uint64_t event_gaps_end_before(const event_gaps *gaps, uint64_t time_ns)
{
	for (size_t i = gaps->len; i > 0; i--)
		if (gaps->items[i - 1].start_ns < time_ns)
			return gaps->items[i - 1].end_ns;
	return 0;
}

void event_gaps_join_before(event_gaps *gaps, uint64_t time_ns)
{
	size_t last = 0;

	while (last + 1 < gaps->len && gaps->items[last + 1].end_ns < time_ns)
		last++;
	if (!last)
		return;
	gaps->items[last].start_ns = gaps->items[0].start_ns;
	gaps->len -= last;
	memmove(gaps->items, gaps->items + last, gaps->len * sizeof(*gaps->items));
}
