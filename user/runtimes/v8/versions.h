/* The versions of V8 that ebprof can read. */
#pragma once

#include "object/object.h"
#include "runtimes/v8/layout.h"

struct v8_version {
	uint32_t major; /* 0 if the file does not say */
	uint32_t minor;
};

/* False if that version, or that way of building it, cannot be read. Sets `*version` in any case. */
bool v8_layout_find(struct object *object, struct v8_version *version, struct v8_layout *layout);
