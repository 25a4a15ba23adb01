/* Any text as /proc/PID/maps: the mappings that come of it must be in order, and never overlap. */
#include "tasks/proc_maps.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = xstrndup(size ? (const char *)data : "", size);
	CLEANUP(address_space_free) struct address_space space = { 0 };
	maps_lines lines = { 0 };
	uint64_t end = 0;

	proc_maps_parse(text, &lines);
	VEC_EACH(line, &lines)
		address_space_fill(&space, &line->report, 0);
	VEC_FREE(&lines);
	if (size % 2)
		address_space_join_anonymous(&space);
	VEC_EACH(mapping, &space.live) {
		if (mapping->start < end || mapping->start >= mapping->end ||
		    address_space_find(&space, mapping->start, 1) != mapping)
			abort();
		end = mapping->end;
	}
	return 0;
}
