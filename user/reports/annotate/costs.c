#include "reports/annotate/costs.h"

#include "base/hashmap.h"
#include "profile/classify/state_frames.h"

/* What a stack has of the function. */
struct innermost {
	frame_id frame;  /* plus one; 0 for none */
	frame_id callee; /* plus one */
	bool has_left;   /* a real call follows the frame */
	bool has_ended;  /* any further frames are a waker's */
};

static struct innermost *find_innermost(const struct profile *profile, string_id name)
{
	struct innermost *found = xcalloc(profile->stacks.len, sizeof(*found));

	for (stack_id id = 1; id < profile->stacks.len; id++) {
		const struct profile_stack *stack = &profile->stacks.items[id];
		const struct profile_function *function = profile_leaf(profile, id);
		struct innermost *own = &found[id];

		*own = found[stack->parent];
		if (own->has_ended)
			continue;
		if (function->name == name && function->kind != KIND_LABEL) {
			*own = (struct innermost){ .frame = stack->frame + 1 };
			continue;
		}
		own->callee = own->callee ?: stack->frame + 1;
		own->has_left |= !profile->frames.items[stack->frame].inline_depth;
		own->has_ended = function->kind == KIND_LABEL &&
				 wait_is_state_name(profile_text(profile, function->name));
	}
	return found;
}

static int by_total(const void *left, const void *right)
{
	const struct section *a = left, *b = right;

	return COMPARE(b->total, a->total) ?: COMPARE(a->file, b->file) ?: COMPARE(a->module, b->module);
}

section_list costs_find(const struct profile *profile, string_id name)
{
	AUTO_FREE struct innermost *found = find_innermost(profile, name);
	CLEANUP(hashmap_free) struct hashmap section_at = { 0 };
	CLEANUP(hashmap_free) struct hashmap cost_at = { 0 };
	section_list sections = { 0 };

	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total total = profile_weight_at(profile, i);
		const struct innermost *own = &found[total.key.stack];

		if (!own->frame || total.weight <= 0)
			continue;

		const struct profile_function *function =
			&profile->functions.items[profile->frames.items[own->frame - 1].function];
		uint64_t place = pack_pair(function->module, function->file);
		uint64_t call = pack_pair(own->frame, own->callee);

		if (!hashmap_get(&section_at, place)) {
			VEC_PUSH(&sections,
				 (struct section){
					 function->module, function->file, function->kind,
					 .process = profile->threads.items[total.key.thread].process });
			hashmap_put(&section_at, place, sections.len);
		}

		struct section *section = &sections.items[hashmap_get(&section_at, place) - 1];

		if (!hashmap_get(&cost_at, call)) {
			VEC_PUSH(&section->costs,
				 (struct cost){ .frame = own->frame - 1, .callee = own->callee });
			hashmap_put(&cost_at, call, section->costs.len);
		}

		struct cost *cost = &section->costs.items[hashmap_get(&cost_at, call) - 1];

		cost->weight += total.weight;
		cost->in_place += own->has_left ? 0 : total.weight;
		section->total += total.weight;
		section->self += own->callee ? 0 : total.weight;
	}
	VEC_SORT(&sections, by_total);
	return sections;
}

void sections_free(section_list *sections)
{
	VEC_EACH(section, sections)
		VEC_FREE(&section->costs);
	VEC_FREE(sections);
}
