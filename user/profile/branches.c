/* Turns a profile into branches: leading frames, and stacks with one frame for each function. */
#include "profile/branches.h"

#include <inttypes.h>

#include "base/hash.h"
#include "profile/classify/activity.h"
#include "profile/classify/system_calls.h"
#include "profile/copier.h"
#include "profile/wait_files.h"

struct shaper {
	const struct profile *profile;
	const struct view *view;
	struct profile *names;
	struct copier copier;
	uint32_t *frames; /* by source frame: one more than its id in `names`, or 0 */
	stack_id *stacks; /* by source stack: its id in `names`, or 0 */
	INTERNED(struct branch) branches;
	uint32_t *by_entry; /* or NULL */
	VEC(stack_id) path;
	struct activities activities; /* these two only for GROUP_ACTIVITY */
	struct system_calls calls;
};

/* The leading frames of a sample depend on no more than this. */
struct leading {
	thread_id thread;
	module_id module;
	uint16_t cpu;
	uint8_t state;
	uint8_t is_kernel;
	uint32_t activity;
	uint32_t system_call;
	label_id labels;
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

static void append_label(struct buffer *label, const struct shaper *shaper, const struct leading *leading,
			 enum group_key key)
{
	const struct profile *profile = shaper->profile;
	const struct profile_thread *thread = &profile->threads.items[leading->thread];
	const struct profile_process *process = &profile->processes.items[thread->process];
	bool is_unplaced = strcmp(profile_text(profile, process->cgroup), UNKNOWN_CGROUP_NAME) == 0;
	const string_id texts[GROUP_KEY_COUNT] = {
		[GROUP_HOST] = process->host,
		[GROUP_CONTAINER] = is_unplaced ? process->cgroup : 0,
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
	else if (key == GROUP_ACTIVITY && leading->system_call)
		buffer_printf(label, "[system call %s]",
			      interner_text(&shaper->calls.names, leading->system_call));
	else if (key == GROUP_ACTIVITY)
		buffer_printf(label, "[%s]", activity_name(leading->activity));
}

/* "route=/cart". An empty `wanted` stands for every key that is the program's own: "route=/cart, user=7". */
static void append_sample_labels(struct buffer *text, const struct profile *profile, label_id id,
				 const char *wanted)
{
	for (; id; id = profile->labels.items[id].rest) {
		const struct sample_label *label = &profile->labels.items[id];
		const char *key = profile_text(profile, label->key);

		if (*wanted ? strcmp(key, wanted) != 0 : text_starts_with(key, WAIT_LABEL_PREFIX))
			continue;
		buffer_printf(text, "%s%s=%s", text->len ? ", " : "", key,
			      profile_text(profile, label->text));
		if (!label->text)
			buffer_printf(text, "%" PRId64, label->number);
	}
	if (!text->len)
		buffer_printf(text, "[no %s]", *wanted ? wanted : "label");
}

static stack_id place_leading(struct shaper *shaper, const struct leading *leading)
{
	const struct view *view = shaper->view;
	struct profile *names = shaper->names;
	CLEANUP(buffer_free) struct buffer label = { 0 };
	stack_id node = 0;

	for (size_t i = 0; i < (view->has_group_by ? view->key_count : 1); i++) {
		buffer_truncate(&label, 0);
		if (view->has_group_by && view->keys[i] == GROUP_LABEL)
			append_sample_labels(&label, shaper->profile, leading->labels, view->label_keys[i]);
		else
			append_label(&label, shaper, leading,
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

/* By stack: the innermost code, and for a wait that of the waiting thread itself, not of its waker. */
struct leaves {
	stack_id innermost;
	stack_id own;
	bool is_past_label;
};

static struct leaves *find_leaves(const struct profile *profile)
{
	struct leaves *all = xcalloc(profile->stacks.len, sizeof(*all));

	for (stack_id id = 1; id < profile->stacks.len; id++) {
		stack_id parent = profile->stacks.items[id].parent;

		all[id] = all[parent];
		if (profile_leaf(profile, id)->kind == KIND_LABEL) {
			all[id].is_past_label |= parent != 0;
			continue;
		}
		all[id].innermost = id;
		all[id].own = all[id].is_past_label ? all[id].own : id;
	}
	return all;
}

static const struct profile_function *own_leaf(const struct profile *profile, const struct leaves *leaves,
					       struct sample_key key)
{
	stack_id leaf = key.state == STATE_RUNNING ? leaves[key.stack].innermost : leaves[key.stack].own;

	return leaf ? profile_leaf(profile, leaf) : NULL;
}

static void gather_branches(struct shaper *shaper)
{
	const struct profile *profile = shaper->profile;
	bool by_cpu = view_groups_by(shaper->view, GROUP_CPU);
	bool by_label = view_groups_by(shaper->view, GROUP_LABEL);
	AUTO_FREE struct leaves *leaves =
		view_groups_by(shaper->view, GROUP_MODULE) ? find_leaves(profile) : NULL;
	INTERNED(struct leading) known = { 0 };

	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total entry = profile_weight_at(profile, i);
		const struct profile_function *leaf = leaves ? own_leaf(profile, leaves, entry.key) : NULL;
		struct leading leading = {
			.thread = entry.key.thread,
			.module = leaf ? leaf->module : 0,
			.cpu = by_cpu ? entry.key.cpu : NO_CPU,
			.state = entry.key.state,
			.is_kernel = leaf && leaf->kind == KIND_KERNEL,
			.labels = by_label ? entry.labels : 0,
		};

		if (shaper->activities.stacks)
			leading.activity = activities_rule(&shaper->activities, entry.key)->activity;
		if (leading.activity == ACTIVITY_SYSTEM_CALLS)
			leading.system_call = shaper->calls.by_stack[entry.key.stack];

		size_t known_before = known.len;
		uint32_t id = INTERN_BY_PREFIX(&known, &leading, offsetof(struct leading, node));

		if (id == known_before)
			known.items[id].node = place_leading(shaper, &leading);

		struct branch branch = { known.items[id].node, .source = entry.key.stack };

		id = INTERN_BY_PREFIX(&shaper->branches, &branch,
				      offsetof(struct branch, source) + sizeof(stack_id));
		shaper->branches.items[id].weight += entry.weight;
		if (shaper->by_entry)
			shaper->by_entry[i] = id;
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

		shaper->frames[source] = profile_frame(shaper->names, plain) + 1;
	}
	return profile_stack(shaper->names, node, shaper->frames[source] - 1);
}

static stack_id place_stack(struct shaper *shaper, stack_id source)
{
	const struct profile_stack *stacks = shaper->profile->stacks.items;

	for (; source && !shaper->stacks[source]; source = stacks[source].parent)
		VEC_PUSH(&shaper->path, source);

	stack_id node = shaper->stacks[source];

	while (shaper->path.len) {
		source = shaper->path.items[--shaper->path.len];
		node = shaper->stacks[source] = add_child(shaper, node, stacks[source].frame);
	}
	return node;
}

static int compare_branches(const void *left, const void *right)
{
	const struct branch *a = left, *b = right;

	return COMPARE(pack_pair(a->leading, a->source), pack_pair(b->leading, b->source));
}

static void sort_branches(struct shaper *shaper)
{
	size_t count = shaper->branches.len;
	AUTO_FREE uint32_t *new_positions = xcalloc(count, sizeof(*new_positions));

	/* `stack` is not in use yet, and carries the old position through the sort. */
	for (size_t i = 0; i < count; i++)
		shaper->branches.items[i].stack = i;
	VEC_SORT(&shaper->branches, compare_branches);
	for (size_t i = 0; i < count; i++)
		new_positions[shaper->branches.items[i].stack] = i;
	for (size_t i = 0; shaper->by_entry && i < profile_weight_count(shaper->profile); i++)
		shaper->by_entry[i] = new_positions[shaper->by_entry[i]];
}

static void make_branches(const struct profile *profile, const struct view *view, struct branches *branches,
			  uint32_t *by_entry)
{
	AUTO_FREE uint32_t *frames = xcalloc(profile->frames.len, sizeof(*frames));
	AUTO_FREE stack_id *stacks = xcalloc(profile->stacks.len, sizeof(*stacks));
	struct shaper shaper = { profile, view, profile_new(), .frames = frames, .stacks = stacks };

	shaper.by_entry = by_entry;
	copier_init(&shaper.copier, shaper.names, profile);
	copier_facts(&shaper.copier);
	if (view_groups_by(view, GROUP_ACTIVITY)) {
		activities_find(&shaper.activities, profile);
		system_calls_find(&shaper.calls, profile);
	}
	gather_branches(&shaper);
	activities_free(&shaper.activities);
	system_calls_free(&shaper.calls);
	id_index_free(&shaper.branches.index);
	sort_branches(&shaper);
	VEC_EACH(branch, &shaper.branches)
		branch->stack = place_stack(&shaper, branch->source);
	*branches =
		(struct branches){ shaper.names,
				   { shaper.branches.items, shaper.branches.len, shaper.branches.capacity } };
	copier_free(&shaper.copier);
	VEC_FREE(&shaper.path);
}

void view_branches(const struct profile *profile, const struct view *view, struct branches *branches)
{
	make_branches(profile, view, branches, NULL);
}

uint32_t *view_branches_by_entry(const struct profile *profile, const struct view *view,
				 struct branches *branches)
{
	uint32_t *by_entry = xcalloc(profile_weight_count(profile), sizeof(*by_entry));

	make_branches(profile, view, branches, by_entry);
	return by_entry;
}

void branches_free(struct branches *branches)
{
	profile_free(TAKE(branches->names));
	VEC_FREE(&branches->list);
}

void branches_rebuild(struct branches *branches, branch_step *step, void *context)
{
	size_t count = branches->names->stacks.len;
	AUTO_FREE struct profile_stack *old = profile_take_stacks(branches->names);
	AUTO_FREE stack_id *new_ids = xcalloc(count, sizeof(*new_ids));

	for (stack_id id = 1; id < count; id++)
		new_ids[id] = step(context, branches->names, new_ids[old[id].parent], old[id].frame);
	VEC_EACH(branch, &branches->list) {
		branch->leading = new_ids[branch->leading];
		branch->stack = new_ids[branch->stack];
	}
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
