#include "profile/locations.h"

void locations_find(struct locations *locations, const struct profile *profile)
{
	const struct profile_stack *stacks = profile->stacks.items;
	const struct profile_frame *frames = profile->frames.items;
	struct location_site *sites = xcalloc(profile->stacks.len, sizeof(*sites));
	/* By frame: one more than its latest location, which saves most lookups. */
	AUTO_FREE uint32_t *latest = xcalloc(profile->frames.len, sizeof(*latest));

	*locations = (struct locations){ .sites = sites };
	for (stack_id id = 1; id < profile->stacks.len; id++) {
		const struct profile_frame *frame = &frames[stacks[id].frame];
		stack_id parent = stacks[id].parent;
		bool joins = frame->inline_depth && parent &&
			     frames[stacks[parent].frame].inline_depth <= frame->inline_depth &&
			     frames[stacks[parent].frame].address == frame->address;
		struct location location = { joins ? sites[parent].location + 1 : 0, stacks[id].frame };
		uint32_t *known = &latest[location.frame];

		if (!*known || locations->table.items[*known - 1].outer != location.outer)
			*known = INTERN(&locations->table, &location) + 1;
		sites[id] = (struct location_site){ *known - 1, joins ? sites[parent].caller : parent };
	}
}

void locations_free(struct locations *locations)
{
	INTERNED_FREE(&locations->table);
	free(TAKE(locations->sites));
}
