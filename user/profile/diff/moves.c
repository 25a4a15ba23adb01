/*
 * Renaming, splitting and inlining all make calls appear or vanish. So the calls that only one side has are
 * grouped by their caller. Where a group gains more than it loses, or the reverse, the caller's own code and
 * its other callees may make up the difference. A group with both gains and losses is a move, and only its
 * sum is a change in cost. Functions that are called as before never offset each other.
 */
#include "profile/diff/moves.h"

#include <math.h>

/* In a move, the smaller of the gains and the losses is at least this share of the larger. */
#define MIN_BALANCE 0.25

/* A change that is more than this many times a group's imbalance has another cause. */
#define MAX_OVERSHOOT 2

/* A call that has less than this share of its callee's change does not explain that change. */
#define MIN_PART_OF_CHANGE 0.1

struct call {
	function_id caller;
	function_id callee;
	bool on_side[2];
	bool is_member; /* of its caller's group */
	double change;  /* with callees, over the stacks that have no one-sided call further out */
};

/* Each pair is of the losses, then of the gains. */
struct group {
	double sums[2];
	double largest[2];
	function_id largest_of[2];
	bool has_real_change;
	uint32_t move; /* one more than its index, or 0 */
};

struct node {
	function_id leader; /* of its group, by union and find */
	struct group group; /* if it is the leader */
	bool self_is_member;
	double rewired; /* the change in calls to and from it, within moves */
};

struct search {
	struct profile_diff *diff;
	struct node *nodes; /* by function_id; one more stands for the caller of all roots */
	VEC(struct call) calls;
	uint32_t *call_of;         /* by stack_id: the call to its leaf */
	struct stack_cost *totals; /* by stack_id, with callees */
};

static function_id function_at(const struct search *search, stack_id stack)
{
	const struct profile *paths = search->diff->paths;

	return stack ? (size_t)(profile_leaf(paths, stack) - paths->functions.items) : paths->functions.len;
}

static double change_at(const struct search *search, stack_id stack)
{
	return search->totals[stack].side[1] - search->totals[stack].side[0];
}

static bool is_one_sided(const struct call *call)
{
	return call->on_side[0] != call->on_side[1];
}

static bool is_new_or_gone(const struct search *search, function_id id)
{
	const struct change *total = &search->diff->functions.items[id].total;

	return total->before == 0 || total->after == 0;
}

/* Rare calls come and go by chance, also those to a function that really changed for another reason. */
static bool has_changed(const struct search *search, const struct call *call)
{
	const struct function_change *callee = &search->diff->functions.items[call->callee];

	if (!change_is_real(&callee->self) && !change_is_real(&callee->total))
		return false;
	return is_new_or_gone(search, call->callee) ||
	       fabs(call->change) >= MIN_PART_OF_CHANGE * fabs(change_size(&callee->total));
}

static void list_calls(struct search *search)
{
	const struct profile *paths = search->diff->paths;
	CLEANUP(hashmap_free) struct hashmap numbers = { 0 };
	AUTO_FREE bool *is_past_one_sided = xcalloc(paths->stacks.len, sizeof(bool));

	for (stack_id id = paths->stacks.len - 1; id > 0; id--) {
		stack_id parent = paths->stacks.items[id].parent;
		struct call call = { function_at(search, parent), .callee = function_at(search, id) };
		uint64_t key = pack_pair(call.caller, call.callee);

		if (!hashmap_get(&numbers, key)) {
			VEC_PUSH(&search->calls, call);
			hashmap_put(&numbers, key, search->calls.len);
		}
		search->call_of[id] = hashmap_get(&numbers, key) - 1;
		for (size_t side = 0; side < 2; side++) {
			search->totals[parent].side[side] += search->totals[id].side[side];
			search->calls.items[search->call_of[id]].on_side[side] |=
				search->totals[id].side[side] > 0;
		}
	}
	for (stack_id id = 1; id < paths->stacks.len; id++) {
		struct call *call = &search->calls.items[search->call_of[id]];
		bool is_inside = is_past_one_sided[paths->stacks.items[id].parent];

		is_past_one_sided[id] = is_inside || is_one_sided(call);
		call->change += is_inside ? 0 : change_at(search, id);
	}
}

static function_id leader_of(struct search *search, function_id id)
{
	struct node *nodes = search->nodes;

	while (nodes[id].leader != id)
		id = nodes[id].leader = nodes[nodes[id].leader].leader;
	return id;
}

static struct group *group_of(struct search *search, function_id caller)
{
	return &search->nodes[leader_of(search, caller)].group;
}

/* A renamed helper may have a thousand callers, each with too few samples to show a balance. */
static void join_callers(struct search *search)
{
	CLEANUP(hashmap_free) struct hashmap last_caller = { 0 };

	VEC_EACH(call, &search->calls) {
		uint64_t other = hashmap_get(&last_caller, call->callee);

		if (call->change == 0 || !is_new_or_gone(search, call->callee) || !has_changed(search, call))
			continue;
		if (other)
			search->nodes[leader_of(search, call->caller)].leader = leader_of(search, other - 1);
		hashmap_put(&last_caller, call->callee, (uint64_t)call->caller + 1);
	}
}

static void group_add(struct group *group, function_id function, double change, bool is_real)
{
	bool gains = change > 0;

	group->sums[gains] += fabs(change);
	group->has_real_change |= is_real;
	if (fabs(change) > group->largest[gains]) {
		group->largest[gains] = fabs(change);
		group->largest_of[gains] = function;
	}
}

/* Adds a real change if it goes against the group's imbalance, and returns whether it did. */
static bool group_offset(struct group *group, function_id function, double change)
{
	double imbalance = group->sums[1] - group->sums[0];

	if (change * imbalance >= 0 || fabs(change) > MAX_OVERSHOOT * fabs(imbalance))
		return false;
	group_add(group, function, change, true);
	return true;
}

static void fill_groups(struct search *search)
{
	const struct profile_diff *diff = search->diff;

	VEC_EACH(call, &search->calls) {
		call->is_member = is_one_sided(call) && call->change != 0;
		if (call->is_member)
			group_add(group_of(search, call->caller), call->callee, call->change,
				  has_changed(search, call));
	}
	for (function_id id = 0; id < diff->functions.len; id++) {
		const struct change *self = &diff->functions.items[id].self;

		search->nodes[id].self_is_member =
			change_is_real(self) && group_offset(group_of(search, id), id, change_size(self));
	}
	VEC_EACH(call, &search->calls) {
		if (!call->is_member && has_changed(search, call))
			call->is_member =
				group_offset(group_of(search, call->caller), call->callee, call->change);
	}
}

static void list_moves(struct search *search)
{
	struct profile_diff *diff = search->diff;

	for (function_id id = 0; id <= diff->functions.len; id++) {
		struct group *group = &search->nodes[id].group;

		if (!group->has_real_change ||
		    fmin(group->sums[0], group->sums[1]) < MIN_BALANCE * fmax(group->sums[0], group->sums[1]))
			continue;
		VEC_PUSH(&diff->moves,
			 (struct diff_move){ .from = group->largest_of[0], .to = group->largest_of[1] });
		group->move = diff->moves.len;
	}
}

/* The outermost call that is in a move takes all that it calls with it. */
static uint32_t *assign_stacks(struct search *search)
{
	const struct profile *paths = search->diff->paths;
	uint32_t *move_of = xcalloc(paths->stacks.len, sizeof(*move_of));

	for (stack_id id = 1; id < paths->stacks.len; id++) {
		const struct call *call = &search->calls.items[search->call_of[id]];
		uint32_t outer = move_of[paths->stacks.items[id].parent];

		move_of[id] = outer ?: call->is_member ? group_of(search, call->caller)->move : 0;
		if (outer ? is_one_sided(call) : move_of[id] != 0)
			search->nodes[call->callee].rewired += fabs(change_at(search, id));
		if (outer && is_one_sided(call))
			search->nodes[call->caller].rewired += fabs(change_at(search, id));
	}
	for (stack_id id = 1; id < paths->stacks.len; id++) {
		function_id leaf = function_at(search, id);

		if (!move_of[id] && search->nodes[leaf].self_is_member)
			move_of[id] = group_of(search, leaf)->move;
	}
	return move_of;
}

static void mark_functions(struct search *search)
{
	for (function_id id = 0; id < search->diff->functions.len; id++) {
		struct function_change *function = &search->diff->functions.items[id];
		const struct node *node = &search->nodes[id];
		double size = fmax(fabs(change_size(&function->self)), fabs(change_size(&function->total)));

		function->total.has_moved = node->rewired > size / 2;
		function->self.has_moved =
			function->total.has_moved || (node->self_is_member && group_of(search, id)->move);
	}
}

uint32_t *diff_find_moves(struct profile_diff *diff, const struct stack_cost *costs)
{
	size_t stacks = diff->paths->stacks.len;
	AUTO_FREE struct node *nodes = xcalloc(diff->functions.len + 1, sizeof(*nodes));
	AUTO_FREE uint32_t *call_of = xcalloc(stacks, sizeof(*call_of));
	AUTO_FREE struct stack_cost *totals = xmemdup(costs, stacks * sizeof(*costs));
	struct search search = { diff, nodes, .call_of = call_of, .totals = totals };

	for (function_id id = 0; id <= diff->functions.len; id++)
		nodes[id].leader = id;
	list_calls(&search);
	join_callers(&search);
	fill_groups(&search);
	list_moves(&search);

	uint32_t *move_of = assign_stacks(&search);

	mark_functions(&search);
	VEC_FREE(&search.calls);
	return move_of;
}
