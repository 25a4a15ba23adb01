#include "record/window.h"

struct window *window_new(const struct host *host, uint64_t serial, uint64_t start_ns, size_t max_samples)
{
	struct window *window = NEW(struct window);
	struct window_node empty = { .location = UINT32_MAX };

	window->serial = serial;
	window->start_ns = start_ns;
	window->profile = profile_new();
	window->profile->max_samples = max_samples;
	window->profile->start_unix_ns = host_unix_ns(host, start_ns);
	INTERN(&window->nodes, &empty);
	return window;
}

void window_free(struct window *window)
{
	if (!window)
		return;
	profile_free(window->profile);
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

struct window_module *window_module(struct window *window, struct module *module)
{
	if (module->use.window_serial != window->serial) {
		module->use.window_serial = window->serial;
		module->use.window_index = window->modules.len;
		VEC_PUSH(&window->modules, (struct window_module){ .module = module });
	}
	return &window->modules.items[module->use.window_index];
}

node_id window_push(struct window *window, node_id parent, struct place place)
{
	window_module(window, place.module);

	struct location location = { place.addr, place.module->use.window_index, place.detail };
	struct window_node node = { parent, INTERN(&window->locations, &location) };

	return INTERN(&window->nodes, &node);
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
		struct place place = window_place(earlier, locations.items[--locations.len]);

		if (place.module->kind == MODULE_LABEL)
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

thread_id window_add_thread(struct window *window, const struct sample_record *record, placement_id placement,
			    const char *command_line)
{
	struct window_process process = { record->start_ns, record->pid,
					  task_name(window, record->process_name), placement, 0 };
	struct window_thread thread = {
		.process = INTERN_BY_PREFIX(&window->processes, &process,
					    offsetof(struct window_process, command_line)),
		.tid = record->tid,
		.name = task_name(window, record->thread_name),
	};
	thread_id id = INTERN(&window->threads, &thread);

	if (command_line && *command_line)
		window->processes.items[thread.process].command_line =
			profile_string(window->profile, command_line);
	hashmap_put(&window->thread_by_record, task_key(record), id + 1ULL);
	return id;
}

void window_add_sample(struct window *window, struct profile_sample sample)
{
	sample.time_ns = MAX(sample.time_ns, window->start_ns) - window->start_ns;
	profile_add_sample(window->profile, sample);
}
