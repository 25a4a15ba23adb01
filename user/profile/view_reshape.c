/* Writes a view's shape into the stacks of the samples themselves. */
#include "profile/branches.h"
#include "profile/copier.h"

#define SPARE_NODES 500000

static stack_id name_by_line(void *context, struct profile *names, stack_id parent, frame_id id)
{
	frame_id *renamed = context;

	if (!renamed[id]) {
		struct profile_frame frame = names->frames.items[id];
		struct profile_function function = names->functions.items[frame.function];
		CLEANUP(buffer_free) struct buffer name = { 0 };

		view_append_frame_name(&name, names, id);
		function.name = profile_string(names, buffer_text(&name));
		frame.function = profile_function(names, function);
		renamed[id] = profile_frame(names, frame) + 1;
	}
	return profile_stack(names, parent, renamed[id] - 1);
}

struct profile *view_reshape(const struct profile *profile, const struct view *view)
{
	struct tree_request request = { view->invert, .min_percent = view->min_percent,
					.spare_nodes = SPARE_NODES, .marks_pruned = true };
	struct view shape = *view;

	if (!view->key_count && !view->lines && !view->invert && request.min_percent == 0)
		return NULL;
	shape.has_group_by = true;
	/* The viewer's source pane needs lines, but pruning and inverting go by function. */
	shape.lines |= request.min_percent == 0 && !view->invert;

	CLEANUP(branches_free) struct branches branches;
	AUTO_FREE uint32_t *by_entry = view_branches_by_entry(profile, &shape, &branches);
	AUTO_FREE frame_id *renamed = xcalloc(branches.names->frames.len, sizeof(*renamed));
	CLEANUP(shaped_stacks_free) struct shaped_stacks shaped;
	CLEANUP(copier_free) struct copier copier;

	if (view->lines)
		branches_rebuild(&branches, name_by_line, renamed);
	branches_grow_tree(&branches, request, &shaped);
	copier_init(&copier, shaped.names, profile);
	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total entry = profile_weight_at(profile, i);

		copier_map_stack(&copier, entry.key.stack, branches.list.items[by_entry[i]].stack);
		if (i < profile->samples.len)
			copier_add_sample(&copier, i, profile->samples.items[i]);
		else
			copier_add_total(&copier, i, entry);
	}
	return TAKE(shaped.names);
}
