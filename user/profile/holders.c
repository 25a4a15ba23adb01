#include "profile/holders.h"

#include "profile/classify/own_code.h"
#include "profile/classify/wildcards.h"

static bool can_hold(const struct profile *profile, const struct profile_function *function)
{
	wildcards others = ANY_OF("*[mc]alloc*", "*realloc*", "operator new*", "*memcpy*", "*memmove*",
				  "*memset*", "_start");

	return function->kind != KIND_LABEL && !(function->flags & FUNCTION_UNNAMED) &&
	       !wildcards_match(others, profile_text(profile, function->name));
}

stack_id *memory_holders(const struct profile *profile, const uint8_t *owners)
{
	const struct profile_function *functions = profile->functions.items;
	stack_id *holders = xcalloc(profile->stacks.len, sizeof(*holders));
	AUTO_FREE uint8_t *ranks = xcalloc(profile->functions.len + 1, sizeof(*ranks));

	for (function_id id = 0; id < profile->functions.len; id++)
		ranks[id] = can_hold(profile, &functions[id]) ? owners[id] : OWNER_NONE;
	for (stack_id id = 1; id < profile->stacks.len; id++) {
		stack_id outer = holders[profile->stacks.items[id].parent];
		uint8_t needed = outer ? ranks[profile_leaf(profile, outer) - functions] : OWNER_KERNEL;

		holders[id] = ranks[profile_leaf(profile, id) - functions] >= needed ? id : outer;
	}
	return holders;
}

stack_id *memory_usual_holders(const struct profile *profile)
{
	AUTO_FREE uint8_t *owners = own_code_owners(profile, &(struct view){ 0 });

	return memory_holders(profile, owners);
}
