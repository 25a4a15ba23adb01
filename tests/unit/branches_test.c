/*
 * Call trees against the paths that they stand for, and their size on profiles whose whole tree is quadratic.
 */
#include <math.h>

#include "profile/branches.h"
#include "tests/unit/random_profile.h"
#include "tests/unit/sketch.h"

#define DEPTH 2000

static stack_id add_path(struct profile *tree, stack_id node, const struct profile *names, stack_id stack,
			 bool invert)
{
	VEC(frame_id) frames = { 0 };

	for (; stack; stack = names->stacks.items[stack].parent)
		VEC_PUSH(&frames, names->stacks.items[stack].frame);
	for (size_t i = 0; i < frames.len; i++)
		node = profile_stack(tree, node, frames.items[invert ? i : frames.len - 1 - i]);
	VEC_FREE(&frames);
	return node;
}

static void compare_with_paths(struct branches *branches, struct tree_request request)
{
	AUTO_PROFILE whole = profile_new();
	CLEANUP(shaped_stacks_free) struct shaped_stacks shaped;
	VEC(struct shaped_node) weights = { 0 };
	size_t heavy = 0;

	VEC_RESIZE(&weights, 1);
	VEC_EACH(branch, &branches->list) {
		stack_id node = add_path(whole, 0, branches->names, branch->leading, false);

		node = add_path(whole, node, branches->names, branch->stack, request.invert);
		VEC_RESIZE(&weights, whole->stacks.len);
		weights.items[node].self += branch->weight;
		for (; node; node = whole->stacks.items[node].parent)
			weights.items[node].total += branch->weight;
		weights.items[0].total += branch->weight;
	}
	branches_grow_tree(branches, request, &shaped);

	double margin = weights.items[0].total * 1e-9;

	for (stack_id id = 0; id < shaped.nodes.len; id++) {
		stack_id same = add_path(whole, 0, shaped.names, id, false);

		assert_true(same < weights.len);
		assert_true(fabs(shaped.nodes.items[id].self - weights.items[same].self) <= margin);
		assert_true(fabs(shaped.nodes.items[id].total - weights.items[same].total) <= margin);
	}
	for (size_t id = 0; id < weights.len; id++)
		heavy += !id || !request.min_percent ||
			 100 * weights.items[id].total > request.min_percent * weights.items[0].total;
	assert_int_equal(shaped.nodes.len, heavy);
	VEC_FREE(&weights);
}

static void a_tree_has_every_heavy_path_and_no_other(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < 200; seed++) {
		AUTO_PROFILE profile = random_profile(seed);
		CLEANUP(branches_free) struct branches branches;
		struct view view = { .has_group_by = true, .lines = seed & 8 };
		uint64_t bits = hash_word(seed);

		for (enum group_key key = 0; key < GROUP_KEY_COUNT; key++)
			if ((bits >> 2 * key & 3) == 0)
				view.keys[view.key_count++] = key;
		view_branches(profile, &view, &branches);
		compare_with_paths(&branches,
				   (struct tree_request){ seed & 1, .min_percent = seed & 2 ? M_PI : 0 });
	}
}

/* One deep stack over `functions` names, with a sample at each depth, from `programs` programs in turn. */
static struct profile *comb(size_t depth, size_t functions, size_t programs)
{
	struct profile *profile = sketch_profile(1);
	stack_id stack = 0;

	for (size_t i = 0; i < depth; i++) {
		AUTO_FREE char *name = xasprintf("f%zu", i % functions);
		AUTO_FREE char *program = xasprintf("p%zu", i % programs);
		stack_id alone = sketch_stack(profile, name);

		stack = profile_stack(profile, stack, profile->stacks.items[alone].frame);
		profile_add_sample(
			profile,
			(struct profile_sample){ { sketch_thread(profile, program, 1, 1, 0), .stack = stack },
						 .weight = 1 });
	}
	return profile;
}

static void recursion_is_inverted_exactly(void **state)
{
	(void)state;
	for (size_t functions = 1; functions <= 5; functions++) {
		AUTO_PROFILE profile = comb(150, functions, 2);
		CLEANUP(branches_free) struct branches branches;

		view_branches(profile, &(struct view){ 0 }, &branches);
		compare_with_paths(&branches, (struct tree_request){ .invert = true });
	}
}

static void a_quadratic_tree_is_cut_and_keeps_its_weight(void **state)
{
	(void)state;
	for (int invert = 0; invert <= 1; invert++) {
		AUTO_PROFILE profile = comb(DEPTH, DEPTH, invert ? 1 : DEPTH);
		CLEANUP(shaped_stacks_free) struct shaped_stacks pruned;
		CLEANUP(shaped_stacks_free) struct shaped_stacks cut;
		double self = 0, left_out = 0;

		view_shape(profile, &(struct view){ 0 }, (struct tree_request){ invert, .min_percent = 1 },
			   &pruned);
		assert_true(pruned.nodes.len <= 2);
		view_shape(profile, &(struct view){ 0 }, (struct tree_request){ invert, .spare_nodes = 100 },
			   &cut);
		assert_true(cut.nodes.len < 16 * DEPTH);
		for (stack_id id = 1; id < cut.nodes.len; id++) {
			const char *name = profile_text(cut.names, profile_leaf(cut.names, id)->name);

			self += cut.nodes.items[id].self;
			left_out += strcmp(name, LEFT_OUT_FRAME_NAME) ? 0 : cut.nodes.items[id].self;
		}
		assert_true(self == DEPTH && left_out > 0.9 * DEPTH);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_tree_has_every_heavy_path_and_no_other),
		cmocka_unit_test(recursion_is_inverted_exactly),
		cmocka_unit_test(a_quadratic_tree_is_cut_and_keeps_its_weight),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
