#include "record/window.h"

#define FIRST_TRUNCATION_DEPTH 256
#define TRUNCATION_HALVINGS 8

struct window *window_new(const struct host *host, uint64_t serial, uint64_t start_ns, size_t max_samples)
{
	struct window *window = NEW(struct window);
	struct window_node empty = { .location = NO_LOCATION };

	window->serial = serial;
	window->start_ns = start_ns;
	window->profile = profile_new();
	window->profile->max_samples = max_samples;
	window->profile->start_unix_ns = host_unix_ns(host, start_ns);
	window->room = INT64_MAX;
	window->own_labels = module_new(MODULE_LABEL, "");
	window->truncated_location = NO_LOCATION;
	INTERN(&window->nodes, &empty);
	return window;
}

void retired_names_free(struct retired_names *retired)
{
	profile_free(TAKE(retired->profile));
	VEC_FREE(&retired->frames);
	VEC_FREE(&retired->locations);
}

void window_free(struct window *window)
{
	if (!window)
		return;
	profile_free(window->profile);
	retired_names_free(&window->retired);
	VEC_EACH(used, &window->modules) {
		VEC_FREE(&used->locations);
		if (used->is_retired)
			module_free(used->module);
	}
	module_free(window->own_labels);
	VEC_FREE(&window->modules);
	INTERNED_FREE(&window->locations);
	INTERNED_FREE(&window->nodes);
	INTERNED_FREE(&window->processes);
	INTERNED_FREE(&window->threads);
	hashmap_free(&window->thread_by_record);
	if (window->containers)
		container_window_free(window->containers);
	free(window);
}

uint64_t window_cost(const struct window *window)
{
	return window->nodes.len * WINDOW_NODE_BYTES + window->locations.len * WINDOW_LOCATION_BYTES +
	       profile_entry_count(window->profile) * WINDOW_ENTRY_BYTES +
	       window->threads.len * WINDOW_THREAD_BYTES;
}

static bool is_full(const struct window *window)
{
	return window->room < 0;
}

static bool is_overdrawn(const struct window *window)
{
	return is_full(window) && window->overdraft_used >= window->overdraft;
}

static void charge(struct window *window, int64_t bytes)
{
	if (is_full(window))
		window->overdraft_used += bytes;
	window->room -= bytes;
}

void window_set_room(struct window *window, int64_t room, int64_t overdraft)
{
	window->room = room;
	window->overdraft = overdraft;
	if (!is_full(window))
		window->overdraft_used = 0;
}

static void note_shed(struct window *window)
{
	window->stats.memory.shed |= 1u << MEMORY_STACKS;
}

struct window_module *window_module(struct window *window, struct module *module)
{
	if (module->use.window_serial != window->serial) {
		if (is_full(window) && module->kind != MODULE_LABEL)
			return &window->unlisted;
		module->use.window_serial = window->serial;
		module->use.window_index = window->modules.len;
		VEC_PUSH(&window->modules, (struct window_module){ .module = module });
	}
	return &window->modules.items[module->use.window_index];
}

static uint32_t add_location(struct window *window, struct place place)
{
	struct window_module *used = window_module(window, place.module);
	struct location location = { place.addr, place.module->use.window_index, place.detail };
	size_t known = window->locations.len;
	uint32_t id = INTERN(&window->locations, &location);

	if (id == known) {
		VEC_PUSH(&used->locations, id);
		charge(window, WINDOW_LOCATION_BYTES);
	}
	return id;
}

static node_id add_node(struct window *window, node_id parent, uint32_t location)
{
	struct window_node node = { parent, location };
	size_t known = window->nodes.len;
	node_id id = INTERN(&window->nodes, &node);

	if (id == known)
		charge(window, WINDOW_NODE_BYTES);
	return id;
}

static bool has_node(struct window *window, node_id parent, uint32_t location)
{
	struct window_node node = { parent, location };

	return INTERNED_HAS(&window->nodes, &node, sizeof(node));
}

static bool has_callee(struct window *window, node_id parent, struct place place)
{
	struct location location = { place.addr, place.module->use.window_index, place.detail };

	return place.module->use.window_serial == window->serial &&
	       INTERNED_HAS(&window->locations, &location, sizeof(location)) &&
	       has_node(window, parent, add_location(window, place));
}

static struct place own_label(struct window *window, const char *text)
{
	return (struct place){ window->own_labels, .label = profile_string(window->profile, text) };
}

/* The less of the overdraft is left, the nearer to the root a new [truncated] lies, where more stacks share
 * it. */
static size_t max_truncation_depth(const struct window *window)
{
	if (is_overdrawn(window))
		return 0;
	return FIRST_TRUNCATION_DEPTH >>
	       (TRUNCATION_HALVINGS * window->overdraft_used / MAX(window->overdraft, 1));
}

static size_t depth_of(const struct window *window, node_id node)
{
	size_t depth = 0;

	for (; node; node = window->nodes.items[node].parent)
		depth++;
	return depth;
}

static node_id truncate_after(struct window *window, node_id parent)
{
	note_shed(window);
	if (window->truncated_location == NO_LOCATION)
		window->truncated_location = add_location(window, own_label(window, TRUNCATED_FRAME_NAME));
	for (size_t depth = depth_of(window, parent), max = parent ? max_truncation_depth(window) : 0;
	     depth > max && !has_node(window, parent, window->truncated_location); depth--)
		parent = window->nodes.items[parent].parent;
	return add_node(window, parent, window->truncated_location);
}

node_id window_push(struct window *window, node_id parent, struct place place)
{
	/* A label, such as the state of a wait, still follows a truncated stack. */
	bool is_label = place.module->kind == MODULE_LABEL;

	if (!is_label && parent && window->nodes.items[parent].location == window->truncated_location)
		return parent;
	if ((is_label ? is_overdrawn(window) : is_full(window)) && !has_callee(window, parent, place))
		return truncate_after(window, is_label ? 0 : parent);
	return add_node(window, parent, add_location(window, place));
}

static string_id import_string(struct window *window, const struct window *earlier, string_id string)
{
	return profile_string(window->profile, profile_text(earlier->profile, string));
}

/* Such a frame has no address, and its module no build id. */
static frame_id import_runtime_frame(struct window *window, const struct window *earlier, frame_id id)
{
	struct profile_frame frame = earlier->profile->frames.items[id];
	struct profile_function function = earlier->profile->functions.items[frame.function];
	struct profile_module module = earlier->profile->modules.items[function.module];
	string_id *strings[] = { &module.name, &module.path, &function.name, &function.file,
				 &function.language };

	for (size_t i = 0; i < ARRAY_LEN(strings); i++)
		*strings[i] = import_string(window, earlier, *strings[i]);
	function.module = profile_module(window->profile, module);
	frame.function = profile_function(window->profile, function);
	return profile_frame(window->profile, frame);
}

node_id window_import(struct window *window, const struct window *earlier, node_id node)
{
	VEC(uint32_t) locations = { 0 };
	node_id imported = 0;

	for (; node; node = earlier->nodes.items[node].parent)
		VEC_PUSH(&locations, earlier->nodes.items[node].location);
	while (locations.len) {
		uint32_t location = locations.items[--locations.len];
		struct place place = window_place(earlier, location);

		/* The first two kinds of module are freed with the earlier window. */
		if (earlier->modules.items[earlier->locations.items[location].module].is_retired)
			place = own_label(window, "[unknown]");
		else if (place.module == earlier->own_labels)
			place = own_label(window, profile_text(earlier->profile, place.label));
		else if (place.module->kind == MODULE_LABEL)
			place.label = import_string(window, earlier, place.label);
		else if (place.module->kind == MODULE_RUNTIME)
			place.frame = import_runtime_frame(window, earlier, place.frame);
		imported = window_push(window, imported, place);
	}
	VEC_FREE(&locations);
	return imported;
}

/* From the start time to the names, a record holds all that tells tasks apart but their numbers. */
static uint64_t task_key(const struct sample_record *record)
{
	size_t size = offsetof(struct sample_record, period) - offsetof(struct sample_record, start_ns);

	return hash_bytes(&record->start_ns, size, 0) ^ hash_word(pack_pair(record->pid, record->tid));
}

bool window_find_thread(const struct window *window, const struct sample_record *record, thread_id *thread)
{
	uint64_t found = hashmap_get(&window->thread_by_record, task_key(record));

	*thread = found - 1;
	return found;
}

static string_id task_name(struct window *window, const char *name)
{
	return interner_add_bytes(&window->profile->strings, name, strnlen(name, TASK_NAME_SIZE));
}

static thread_id add_thread(struct window *window, struct window_process process, uint32_t tid,
			    string_id name)
{
	struct window_thread thread = { INTERN_BY_PREFIX(&window->processes, &process,
							 offsetof(struct window_process, command_line)),
					tid, .name = name };
	size_t known = window->threads.len;
	thread_id id = INTERN_BY_PREFIX(&window->threads, &thread, offsetof(struct window_thread, full_name));

	if (id == known)
		charge(window, WINDOW_THREAD_BYTES);
	return id;
}

/* One thread, with no pid, stands for all the new tasks of a name. */
static thread_id add_merged_thread(struct window *window, const struct sample_record *record,
				   placement_id placement)
{
	string_id name = task_name(window, is_overdrawn(window) ? "[other]" : record->process_name);

	note_shed(window);
	return add_thread(window, (struct window_process){ .name = name, .placement = placement }, 0, name);
}

thread_id window_add_thread(struct window *window, const struct sample_record *record, placement_id placement,
			    const char *command_line)
{
	if (is_full(window))
		return add_merged_thread(window, record, placement);

	struct window_process process = { record->start_ns, record->pid,
					  task_name(window, record->process_name), placement, 0 };
	thread_id id = add_thread(window, process, record->tid, task_name(window, record->thread_name));

	if (command_line && *command_line)
		window->processes.items[window->threads.items[id].process].command_line =
			profile_string(window->profile, command_line);
	hashmap_put(&window->thread_by_record, task_key(record), id + 1ULL);
	return id;
}

/* The stack that says no more than the thread's state. */
static node_id stack_of_state(struct window *window, enum thread_state state)
{
	node_id node = truncate_after(window, 0);

	if (state == STATE_RUNNING)
		return node;

	AUTO_FREE char *label = xasprintf("[%s]", thread_state_name(state));

	return add_node(window, node, add_location(window, own_label(window, label)));
}

/* Truncation may have gone up past the label that every wait's stack must have. */
static bool has_lost_state(const struct window *window, struct sample_key key)
{
	if (key.state == STATE_RUNNING || window->truncated_location == NO_LOCATION ||
	    window->nodes.items[key.stack].location != window->truncated_location)
		return false;
	for (node_id node = window->nodes.items[key.stack].parent; node;
	     node = window->nodes.items[node].parent) {
		struct place place = window_place(window, window->nodes.items[node].location);

		if (place.module->kind == MODULE_LABEL && window->nodes.items[node].parent)
			return false;
	}
	return true;
}

void window_add_sample_with(struct window *window, struct profile_sample sample, label_id labels)
{
	struct profile *profile = window->profile;
	size_t known = profile_weight_count(profile);
	struct profile_total total = { .key = sample.key, .labels = labels };

	if (has_lost_state(window, sample.key) ||
	    (is_overdrawn(window) &&
	     !INTERNED_HAS(&profile->totals, &total, offsetof(struct profile_total, count)))) {
		sample.key.stack = stack_of_state(window, sample.key.state);
		labels = 0;
	}
	sample.time_ns = MAX(sample.time_ns, window->start_ns) - window->start_ns;
	profile_add_sample_with(profile, sample, labels, NULL);
	charge(window, (int64_t)(profile_weight_count(profile) - known) * WINDOW_ENTRY_BYTES);
}

void window_add_values(struct window *window, struct profile_sample sample, const double *values)
{
	struct profile *profile = window->profile;
	size_t known = profile_entry_count(profile);
	struct profile_total total = { sample.key, 0, sample.weight > 0, sample.weight, sample.weight };
	bool is_timed = total.count && (sample.time_ns >= window->start_ns || window->serial == 1);

	if (is_overdrawn(window) && !INTERNED_HAS(total.count ? &profile->totals : &profile->weightless,
						  &total, offsetof(struct profile_total, count)))
		total.key.stack = sample.key.stack = truncate_after(window, 0);
	sample.time_ns = MAX(sample.time_ns, window->start_ns) - window->start_ns;
	if (is_timed)
		profile_add_sample_with(profile, sample, 0, values);
	else
		profile_add_total_with(profile, total, values);
	charge(window, (int64_t)(profile_entry_count(profile) - known) * WINDOW_ENTRY_BYTES);
}

void window_add_sample(struct window *window, struct profile_sample sample)
{
	window_add_sample_with(window, sample, 0);
}
