/*
 * Whether a debug file belongs to an object. A build id alone is no proof: build systems set fixed ones, and
 * some linkers have given one id to different outputs.
 */
#pragma once

#include "object/object.h"

/* The checksum of a larger file takes too long for a thread that others wait for. */
#define MAX_QUICK_CHECKSUM (64u << 20)

struct debug_link {
	const char *name; /* lives as long as the object; NULL if it has no .gnu_debuglink */
	uint32_t checksum;
};

enum debug_match {
	DEBUG_OTHER_BUILD,
	DEBUG_UNCHECKED, /* only the checksum can tell, and the file is too large to take it now */
	/* the build id and the layout agree, but a file with the link's checksum would be better */
	DEBUG_LIKELY,
	DEBUG_CERTAIN, /* nothing could be better */
};

struct debug_link debug_link_of(struct object *object);

/* `has_rival`: another file has turned out to be DEBUG_LIKELY. */
enum debug_match debug_match(struct object *object, struct object *candidate, bool has_rival);

/* Reads the whole file. */
bool debug_has_checksum(struct object *candidate, uint32_t checksum);
