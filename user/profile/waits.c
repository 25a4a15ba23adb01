/*
 * Separates the function that waits from the library and kernel functions that pass the wait on to the
 * scheduler.
 */
#include "profile/waits.h"

#include "base/text.h"
#include "profile/classify/gil_labels.h"
#include "profile/classify/own_code.h"
#include "profile/classify/state_frames.h"
#include "profile/classify/wildcards.h"

/* How well a function tells the user where in the program a wait is. */
enum site_rank {
	RANK_LABEL,
	RANK_SCHEDULER,
	RANK_KERNEL,
	RANK_PLATFORM,
	RANK_NATIVE_LIBRARY,
	RANK_UNNAMED,
	RANK_NATIVE,
	RANK_LANGUAGE_LIBRARY,
	RANK_LANGUAGE,
};

static enum site_rank rank_of(const struct profile *profile, const struct profile_function *function,
			      enum code_owner owner)
{
	wildcards scheduler = ANY_OF("__schedule*", "schedule*", "io_schedule*", "preempt_schedule*",
				     "try_to_wake_up*", "ttwu_*", "wake_up_*", "__wake_up*");
	bool is_native = function->kind == KIND_NATIVE;

	switch (owner) {
	case OWNER_KERNEL:
		return wildcards_match(scheduler, profile_text(profile, function->name)) ? RANK_SCHEDULER
											 : RANK_KERNEL;
	case OWNER_PLATFORM:
		return RANK_PLATFORM;
	case OWNER_LIBRARY:
		return is_native ? RANK_NATIVE_LIBRARY : RANK_LANGUAGE_LIBRARY;
	case OWNER_PROGRAM:
		return !is_native                           ? RANK_LANGUAGE
		       : function->flags & FUNCTION_UNNAMED ? RANK_UNNAMED
							    : RANK_NATIVE;
	default:
		return RANK_LABEL;
	}
}

/* What is known of a stack, were a wait to follow it. */
struct candidate {
	stack_id site;
	stack_id callee;     /* of the site */
	stack_id user_leaf;  /* the innermost frame outside the kernel */
	enum site_rank rank; /* of the stack's own leaf */
	stack_id gil;        /* these three as in struct wait_parts */
	stack_id holder;
	stack_id holder_site;
};

/* In a stripped program the unnamed caller is the site: a named function far above it would be `main`. */
static void choose_site(struct candidate *candidates, stack_id id, stack_id parent)
{
	struct candidate *own = &candidates[id], *above = &candidates[parent];
	enum site_rank best = candidates[above->site].rank;

	own->user_leaf = own->rank >= RANK_PLATFORM ? id : above->user_leaf;
	if (best > own->rank && !(best == RANK_NATIVE && own->rank == RANK_UNNAMED)) {
		own->site = above->site;
		own->callee = above->site == parent ? id : above->callee;
	} else if (own->rank != RANK_LABEL) {
		own->site = id;
	}
}

static void note_gil(struct candidate *own, const struct candidate *above, stack_id id, const char *name)
{
	own->gil = !strcmp(name, GIL_WAIT_LABEL) ? id : above->gil;
	own->holder = own->gil && text_starts_with(name, GIL_HOLDER_LABEL) ? id : above->holder;
	own->holder_site =
		own->holder && text_starts_with(name, GIL_HOLDER_FUNCTION_LABEL) ? id : above->holder_site;
}

static stack_id call_of(const struct profile *profile, const struct candidate *candidate)
{
	if (candidate->gil)
		return candidate->gil;
	if (!candidate->user_leaf || candidate->site == candidate->user_leaf || !candidate->callee)
		return 0;
	return profile_leaf(profile, candidate->callee)->flags & FUNCTION_UNNAMED ? candidate->user_leaf
										  : candidate->callee;
}

static enum site_rank waker_rank(const struct candidate *candidate)
{
	return candidate->rank == RANK_UNNAMED ? RANK_NATIVE : candidate->rank;
}

/* The waker's frames run from its leaf to its root, so of equal ones the first is the innermost. */
struct wait_parts *wait_parts_by_owners(const struct profile *profile, const uint8_t *owners)
{
	struct wait_parts *parts = xcalloc(profile->stacks.len, sizeof(*parts));
	AUTO_FREE struct candidate *candidates = xcalloc(profile->stacks.len, sizeof(*candidates));
	AUTO_FREE uint8_t *ranks = xcalloc(profile->functions.len, sizeof(*ranks));

	for (function_id id = 0; id < profile->functions.len; id++)
		ranks[id] = rank_of(profile, &profile->functions.items[id], owners[id]);
	for (stack_id id = 1; id < profile->stacks.len; id++) {
		stack_id parent = profile->stacks.items[id].parent;
		const struct candidate *above = &candidates[parent];
		const char *name = profile_text(profile, profile_leaf(profile, id)->name);

		candidates[id].rank = ranks[profile_leaf(profile, id) - profile->functions.items];
		choose_site(candidates, id, parent);
		note_gil(&candidates[id], above, id, name);
		parts[id] = parts[parent];
		if (wait_is_state_name(name))
			parts[id] = (struct wait_parts){
				id,         above->site,   call_of(profile, above),
				above->gil, above->holder, .holder_site = above->holder_site
			};
		else if (parent && parts[id].state == parent)
			parts[id].waker = id;
		else if (parts[id].state &&
			 waker_rank(&candidates[id]) > waker_rank(&candidates[parts[id].waker_site]))
			parts[id].waker_site = id;
	}
	return parts;
}

struct wait_parts *wait_parts_by_stack(const struct profile *profile)
{
	AUTO_FREE uint8_t *owners = own_code_owners(profile, &(struct view){ 0 });

	return wait_parts_by_owners(profile, owners);
}
