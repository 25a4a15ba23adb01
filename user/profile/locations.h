/* Stacks as pprof and OTLP see them. A location is a real frame with the calls that are inlined in it. */
#pragma once

#include "profile/profile.h"

struct location {
	uint32_t outer; /* one more than the id of the location without this frame; 0 for a real frame */
	frame_id frame; /* the innermost */
};

/* A stack's innermost location, and the stack of that location's caller. */
struct location_site {
	uint32_t location;
	stack_id caller;
};

struct locations {
	INTERNED(struct location) table;
	struct location_site *sites; /* by stack */
};

void locations_find(struct locations *locations, const struct profile *profile);
void locations_free(struct locations *locations);
