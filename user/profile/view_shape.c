/* The second step of a view: leading frames, one node per function, and inversion. */
#include "base/hashmap.h"
#include "profile/copier.h"
#include "profile/view.h"

/* The weight of one source stack below one run of leading frames. */
struct branch {
	stack_id leading;
	stack_id stack;
	double weight;
};

struct line_weight {
	stack_id node;
	uint32_t line;
	double weight;
};

/* Where a source stack went, below the leading frames that it was last seen under. */
struct placement {
	stack_id leading;
	stack_id node;
};

struct shaper {
	const struct profile *profile;
	const struct view *view;
	struct shaped_stacks *shaped;
	struct copier copier;
	uint32_t *frames; /* by source frame: one more than its id in `names`, or 0 */
	struct placement *placements;
	INTERNED(struct branch) branches;
	INTERNED(struct line_weight) line_weights;
	VEC(stack_id) path;
};

/* The leading frames of a sample depend on no more than this. */
struct leading {
	thread_id thread;
	module_id module;
	uint16_t cpu;
	uint8_t state;
	uint8_t is_kernel;
	stack_id node;
};

void view_append_container_name(struct buffer *label, const struct profile *profile, container_id id)
{
	const struct profile_container *container = &profile->containers.items[id];

	if (container->pod && !strchr(profile_text(profile, container->name), '/')) {
		if (container->pod_namespace)
			buffer_printf(label, "%s/", profile_text(profile, container->pod_namespace));
		buffer_printf(label, "%s%s", profile_text(profile, container->pod),
			      container->name ? "/" : "");
	}
	if (container->name || container->pod)
		buffer_puts(label, profile_text(profile, container->name));
	else
		buffer_printf(label, "%.12s", id ? profile_text(profile, container->id) : "[host]");
}

static void append_label(struct buffer *label, const struct profile *profile, const struct leading *leading,
			 enum group_key key)
{
	const struct profile_thread *thread = &profile->threads.items[leading->thread];
	const struct profile_process *process = &profile->processes.items[thread->process];
	const string_id texts[GROUP_KEY_COUNT] = {
		[GROUP_HOST] = process->host,
		[GROUP_CGROUP] = process->cgroup,
		[GROUP_PROCESS] = process->name,
		[GROUP_CMDLINE] = process->cmdline ? process->cmdline : process->name,
		[GROUP_THREAD] = thread->name,
		[GROUP_MODULE] = profile->modules.items[leading->module].name,
	};
	bool is_known = process->pid || process->name;

	if (texts[key])
		buffer_puts(label, profile_text(profile, texts[key]));
	else if (key == GROUP_CONTAINER && (is_known || process->container))
		view_append_container_name(label, profile, process->container);
	else if ((key == GROUP_PID || key == GROUP_TID) && (is_known || thread->tid))
		buffer_printf(label, "%u", key == GROUP_PID ? process->pid : thread->tid);
	else if (key == GROUP_CPU && leading->cpu != NO_CPU)
		buffer_printf(label, "cpu%u", leading->cpu);
	else if (key == GROUP_STATE)
		buffer_printf(label, "[%s]", thread_state_name(leading->state));
	else if (key == GROUP_MODULE)
		buffer_puts(label, leading->is_kernel ? "[kernel]" : "[unknown]");
}

static stack_id place_leading(struct shaper *shaper, const struct leading *leading)
{
	const struct view *view = shaper->view;
	struct profile *names = shaper->shaped->names;
	CLEANUP(buffer_free) struct buffer label = { 0 };
	stack_id node = 0;

	for (size_t i = 0; i < (view->has_group_by ? view->key_count : 1); i++) {
		buffer_truncate(&label, 0);
		append_label(&label, shaper->profile, leading,
			     view->has_group_by ? view->keys[i] : GROUP_PROCESS);
		if (label.len)
			node = profile_stack(names, node, profile_label(names, label.data));
	}
	return node;
}

bool view_groups_by(const struct view *view, enum group_key key)
{
	for (size_t i = 0; i < view->key_count; i++)
		if (view->keys[i] == key)
			return true;
	return false;
}

/* The innermost code of the sampled thread itself: not a wait's state, nor what its waker ran. */
static const struct profile_function *own_leaf(const struct profile *profile, struct sample_key key)
{
	const struct profile_function *leaf = NULL;

	for (stack_id stack = key.stack; stack; stack = profile->stacks.items[stack].parent) {
		const struct profile_function *function = profile_leaf(profile, stack);

		if (function->kind != KIND_LABEL)
			leaf = leaf ? leaf : function;
		else if (profile->stacks.items[stack].parent)
			leaf = NULL;
		if (leaf && key.state == STATE_RUNNING)
			break;
	}
	return leaf;
}

static void gather_branches(struct shaper *shaper)
{
	const struct profile *profile = shaper->profile;
	bool by_cpu = view_groups_by(shaper->view, GROUP_CPU),
	     by_module = view_groups_by(shaper->view, GROUP_MODULE);
	INTERNED(struct leading) known = { 0 };

	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total entry = profile_weight_at(profile, i);
		const struct profile_function *leaf = by_module ? own_leaf(profile, entry.key) : NULL;
		struct leading leading = {
			.thread = entry.key.thread,
			.module = leaf ? leaf->module : 0,
			.cpu = by_cpu ? entry.key.cpu : NO_CPU,
			.state = entry.key.state,
			.is_kernel = leaf && leaf->kind == KIND_KERNEL,
		};
		size_t known_before = known.len;
		uint32_t id = INTERN_BY_PREFIX(&known, &leading, offsetof(struct leading, node));

		if (id == known_before)
			known.items[id].node = place_leading(shaper, &leading);

		struct branch branch = { known.items[id].node, entry.key.stack, 0 };

		id = INTERN_BY_PREFIX(&shaper->branches, &branch, offsetof(struct branch, weight));
		shaper->branches.items[id].weight += entry.weight;
	}
	INTERNED_FREE(&known);
}

static stack_id add_child(struct shaper *shaper, stack_id node, frame_id source)
{
	if (!shaper->frames[source]) {
		const struct profile_frame *frame = &shaper->profile->frames.items[source];
		struct profile_frame plain = {
			.address = NO_ADDRESS,
			.function = copier_function(&shaper->copier, frame->function),
			.line = shaper->view->lines ? frame->line : 0,
			.inline_depth = frame->inline_depth > 0,
		};

		shaper->frames[source] = profile_frame(shaper->shaped->names, plain) + 1;
	}
	return profile_stack(shaper->shaped->names, node, shaper->frames[source] - 1);
}

static stack_id place_inverted(struct shaper *shaper, const struct branch *branch)
{
	const struct profile_stack *stacks = shaper->profile->stacks.items;
	stack_id node = branch->leading;

	for (stack_id stack = branch->stack; stack; stack = stacks[stack].parent) {
		node = add_child(shaper, node, stacks[stack].frame);
		shaper->placements[stack].node = node;
	}
	return node;
}

static stack_id place_upright(struct shaper *shaper, const struct branch *branch)
{
	const struct profile_stack *stacks = shaper->profile->stacks.items;
	struct placement *placements = shaper->placements;
	stack_id stack = branch->stack;

	for (; stack && !(placements[stack].node && placements[stack].leading == branch->leading);
	     stack = stacks[stack].parent)
		VEC_PUSH(&shaper->path, stack);

	stack_id node = stack ? placements[stack].node : branch->leading;

	while (shaper->path.len) {
		stack = shaper->path.items[--shaper->path.len];
		node = add_child(shaper, node, stacks[stack].frame);
		placements[stack] = (struct placement){ branch->leading, node };
	}
	return node;
}

/* Call it right after the branch was placed. */
static void weigh_lines(struct shaper *shaper, const struct branch *branch)
{
	const struct profile *profile = shaper->profile;

	for (stack_id stack = branch->stack; stack; stack = profile->stacks.items[stack].parent) {
		struct line_weight line = { shaper->placements[stack].node,
					    profile->frames.items[profile->stacks.items[stack].frame].line,
					    0 };

		if (!line.line)
			continue;

		uint32_t id =
			INTERN_BY_PREFIX(&shaper->line_weights, &line, offsetof(struct line_weight, weight));

		shaper->line_weights.items[id].weight += branch->weight;
	}
}

static void choose_lines(struct shaper *shaper)
{
	struct shaped_node *nodes = shaper->shaped->nodes.items;
	AUTO_FREE double *heaviest = xcalloc(shaper->shaped->nodes.len, sizeof(double));

	VEC_EACH(line, &shaper->line_weights) {
		if (line->weight > heaviest[line->node] ||
		    (line->weight == heaviest[line->node] && line->line < nodes[line->node].line)) {
			heaviest[line->node] = line->weight;
			nodes[line->node].line = line->line;
		}
	}
}

static bool has_lines(const struct profile *profile)
{
	VEC_EACH(frame, &profile->frames)
		if (frame->line)
			return true;
	return false;
}

static int compare_branches(const void *left, const void *right)
{
	const struct branch *a = left, *b = right;

	return COMPARE(pack_pair(a->leading, a->stack), pack_pair(b->leading, b->stack));
}

static void grow_tree(struct shaper *shaper)
{
	struct shaped_stacks *shaped = shaper->shaped;
	bool weighs_lines = has_lines(shaper->profile);

	/* In this order, a placement is replaced only when its leading frames are done with. */
	VEC_SORT(&shaper->branches, compare_branches);
	VEC_RESIZE(&shaped->nodes, shaped->names->stacks.len);
	VEC_EACH(branch, &shaper->branches) {
		stack_id node =
			shaper->view->invert ? place_inverted(shaper, branch) : place_upright(shaper, branch);

		VEC_RESIZE(&shaped->nodes, shaped->names->stacks.len);
		shaped->nodes.items[node].self += branch->weight;
		if (weighs_lines)
			weigh_lines(shaper, branch);
	}
	for (stack_id node = shaped->nodes.len; node--;) {
		shaped->nodes.items[node].total += shaped->nodes.items[node].self;
		if (node)
			shaped->nodes.items[shaped->names->stacks.items[node].parent].total +=
				shaped->nodes.items[node].total;
	}
}

void view_shape(const struct profile *profile, const struct view *view, struct shaped_stacks *shaped)
{
	AUTO_FREE uint32_t *frames = xcalloc(profile->frames.len, sizeof(*frames));
	AUTO_FREE struct placement *placements = xcalloc(profile->stacks.len, sizeof(*placements));
	struct shaper shaper = {
		.profile = profile, .view = view, .shaped = shaped, .frames = frames, .placements = placements
	};

	*shaped = (struct shaped_stacks){ .names = profile_new() };
	copier_init(&shaper.copier, shaped->names, profile);
	copier_facts(&shaper.copier);
	gather_branches(&shaper);
	grow_tree(&shaper);
	choose_lines(&shaper);

	copier_free(&shaper.copier);
	INTERNED_FREE(&shaper.branches);
	INTERNED_FREE(&shaper.line_weights);
	VEC_FREE(&shaper.path);
}

void shaped_stacks_free(struct shaped_stacks *shaped)
{
	profile_free(TAKE(shaped->names));
	VEC_FREE(&shaped->nodes);
}

void view_append_frame_name(struct buffer *buffer, const struct profile *names, frame_id id)
{
	const struct profile_frame *frame = &names->frames.items[id];
	const struct profile_function *function = &names->functions.items[frame->function];

	text_append_clean(buffer, function->name ? profile_text(names, function->name) : "[unknown]");
	if (!frame->line)
		return;
	buffer_puts(buffer, " (");
	text_append_clean(buffer, function->file ? basename(profile_text(names, function->file)) : "?");
	buffer_printf(buffer, ":%u)", frame->line);
}
