#include "profile/holders.h"

#include "profile/classify/own_code.h"
#include "profile/classify/wildcards.h"

/* A frame's rank is twice its owner, which leaves room for the frames that say little. */
#define RANK_OF_OWNER(owner) (2 * (owner))
#define RANK_OF_VAGUE (RANK_OF_OWNER(OWNER_PLATFORM) - 1)

/* 0 if it cannot hold memory. A stripped program's own frames go before the function that calls main. */
static uint8_t rank_of(const struct profile *profile, const struct profile_function *function,
		       enum code_owner owner)
{
	wildcards others = ANY_OF("*[mc]alloc*", "*realloc*", "operator new*", "*memcpy*", "*memmove*",
				  "*memset*", "_start");

	if (function->flags & FUNCTION_UNNAMED)
		return owner == OWNER_PROGRAM ? RANK_OF_VAGUE : 0;
	if (wildcards_match(others, profile_text(profile, function->name)))
		return 0;
	if (owner == OWNER_PLATFORM && function_is_startup(profile, function))
		return RANK_OF_VAGUE;
	return RANK_OF_OWNER(owner);
}

stack_id *memory_holders(const struct profile *profile, const uint8_t *owners)
{
	const struct profile_function *functions = profile->functions.items;
	stack_id *holders = xcalloc(profile->stacks.len, sizeof(*holders));
	AUTO_FREE uint8_t *ranks = xcalloc(profile->functions.len + 1, sizeof(*ranks));

	for (function_id id = 0; id < profile->functions.len; id++)
		ranks[id] = rank_of(profile, &functions[id], owners[id]);
	for (stack_id id = 1; id < profile->stacks.len; id++) {
		stack_id outer = holders[profile->stacks.items[id].parent];
		uint8_t needed =
			outer ? ranks[profile_leaf(profile, outer) - functions] : RANK_OF_OWNER(OWNER_KERNEL);

		holders[id] = ranks[profile_leaf(profile, id) - functions] >= needed ? id : outer;
	}
	return holders;
}

stack_id *memory_usual_holders(const struct profile *profile)
{
	AUTO_FREE uint8_t *owners = own_code_owners(profile, &(struct view){ 0 });

	return memory_holders(profile, owners);
}
