/* Translates ids between profiles. */
#include "profile/copier.h"

void copier_init(struct copier *copier, struct profile *into, const struct profile *from)
{
	*copier = (struct copier){
		.into = into,
		.from = from,
		.strings = xcalloc(from->strings.strings.len, sizeof(uint32_t)),
		.functions = xcalloc(from->functions.len, sizeof(uint32_t)),
		.frames = xcalloc(from->frames.len, sizeof(uint32_t)),
		.stacks = xcalloc(from->stacks.len, sizeof(uint32_t)),
		.containers = xcalloc(from->containers.len, sizeof(uint32_t)),
		.processes = xcalloc(from->processes.len, sizeof(uint32_t)),
		.threads = xcalloc(from->threads.len, sizeof(uint32_t)),
		.labels = xcalloc(from->labels.len, sizeof(uint32_t)),
	};
	copier->stacks[0] = copier->containers[0] = copier->labels[0] = 1;
}

void copier_free(struct copier *copier)
{
	free(copier->strings);
	free(copier->functions);
	free(copier->frames);
	free(copier->stacks);
	free(copier->containers);
	free(copier->processes);
	free(copier->threads);
	free(copier->labels);
	VEC_FREE(&copier->path);
}

string_id copier_string(struct copier *copier, string_id string)
{
	if (!copier->strings[string])
		copier->strings[string] =
			profile_string(copier->into, profile_text(copier->from, string)) + 1;
	return copier->strings[string] - 1;
}

static module_id copy_module(struct copier *copier, module_id id)
{
	struct profile_module module = copier->from->modules.items[id];

	module.name = copier_string(copier, module.name);
	module.path = copier_string(copier, module.path);
	module.build_id = copier_string(copier, module.build_id);
	return profile_module(copier->into, module);
}

function_id copier_function(struct copier *copier, function_id id)
{
	if (!copier->functions[id]) {
		struct profile_function function = copier->from->functions.items[id];

		function.name = copier_string(copier, function.name);
		function.module = copy_module(copier, function.module);
		function.file = copier_string(copier, function.file);
		function.language = copier_string(copier, function.language);
		copier->functions[id] = profile_function(copier->into, function) + 1;
	}
	return copier->functions[id] - 1;
}

static frame_id copy_frame(struct copier *copier, frame_id id)
{
	if (!copier->frames[id]) {
		struct profile_frame frame = copier->from->frames.items[id];

		frame.function = copier_function(copier, frame.function);
		frame.mapping = profile_mapping(copier->into, copier->from->mappings.items[frame.mapping]);
		copier->frames[id] = profile_frame(copier->into, frame) + 1;
	}
	return copier->frames[id] - 1;
}

static stack_id copier_stack(struct copier *copier, stack_id id)
{
	const struct profile_stack *stacks = copier->from->stacks.items;

	for (; !copier->stacks[id]; id = stacks[id].parent)
		VEC_PUSH(&copier->path, id);

	stack_id copy = copier->stacks[id] - 1;

	while (copier->path.len) {
		id = copier->path.items[--copier->path.len];
		if (!copier->skips_stack || !copier->skips_stack[id])
			copy = profile_stack(copier->into, copy, copy_frame(copier, stacks[id].frame));
		copier->stacks[id] = copy + 1;
	}
	return copy;
}

/* The later reading says what is in use. */
static void add_memory(struct container_memory *sum, const struct container_memory *part)
{
	struct container_memory both = part->read_unix_ns > sum->read_unix_ns ? *part : *sum;

	both.oom_kills = sum->oom_kills + part->oom_kills;
	both.pressure_ns = sum->pressure_ns + part->pressure_ns;
	both.io_pressure_ns = sum->io_pressure_ns + part->io_pressure_ns;
	both.has_pressure = sum->has_pressure || part->has_pressure;
	*sum = both;
}

/* If `into` already has the container, that is from another window, so the figures are added. */
static void add_figures(struct profile_container *sum, const struct profile_container *part)
{
	sum->usage_ns += part->usage_ns;
	sum->quota_millicores = MAX(sum->quota_millicores, part->quota_millicores);
	sum->periods += part->periods;
	sum->throttled_periods += part->throttled_periods;
	sum->throttled_ns += part->throttled_ns;
	sum->pressure_ns += part->pressure_ns;
	sum->measured_ns += part->measured_ns;
	sum->has_cpu_figures |= part->has_cpu_figures;
	sum->has_pressure |= part->has_pressure;
	add_memory(&sum->memory, &part->memory);
}

container_id copier_container(struct copier *copier, container_id id)
{
	if (!copier->containers[id]) {
		const struct profile_container *source = &copier->from->containers.items[id];
		struct profile_container names = {
			.name = copier_string(copier, source->name),
			.id = copier_string(copier, source->id),
			.runtime = copier_string(copier, source->runtime),
			.pod = copier_string(copier, source->pod),
			.pod_namespace = copier_string(copier, source->pod_namespace),
			.host = copier_string(copier, source->host),
		};
		container_id copy = profile_container(copier->into, names);

		add_figures(&copier->into->containers.items[copy], source);
		copier->containers[id] = copy + 1;
	}
	return copier->containers[id] - 1;
}

process_id copier_process(struct copier *copier, process_id id)
{
	if (!copier->processes[id]) {
		struct profile_process process = copier->from->processes.items[id];

		process.name = copier_string(copier, process.name);
		process.cmdline = copier_string(copier, process.cmdline);
		process.host = copier_string(copier, process.host);
		process.cgroup = copier_string(copier, process.cgroup);
		process.container = copier_container(copier, process.container);
		copier->processes[id] = profile_process(copier->into, process) + 1;
	}
	return copier->processes[id] - 1;
}

static thread_id copy_thread(struct copier *copier, thread_id id)
{
	if (!copier->threads[id]) {
		struct profile_thread thread = copier->from->threads.items[id];

		thread.process = copier_process(copier, thread.process);
		thread.name = copier_string(copier, thread.name);
		copier->threads[id] = profile_thread(copier->into, thread) + 1;
	}
	return copier->threads[id] - 1;
}

static struct sample_key copy_key(struct copier *copier, struct sample_key key)
{
	key.thread = copy_thread(copier, key.thread);
	key.stack = copier_stack(copier, key.stack);
	return key;
}

static label_id copy_labels(struct copier *copier, label_id id)
{
	const struct sample_label *labels = copier->from->labels.items;

	for (; !copier->labels[id]; id = labels[id].rest)
		VEC_PUSH(&copier->path, id);

	label_id copy = copier->labels[id] - 1;

	while (copier->path.len) {
		id = copier->path.items[--copier->path.len];

		struct sample_label label = labels[id];

		label.key = copier_string(copier, label.key);
		label.text = copier_string(copier, label.text);
		label.unit = copier_string(copier, label.unit);
		label.rest = copy;
		copy = profile_sample_label(copier->into, label);
		copier->labels[id] = copy + 1;
	}
	return copy;
}

void copier_all_values(struct copier *copier)
{
	while (copier->into->extra_values.len)
		profile_remove_extra_value(copier->into, 0);
	for (size_t i = 0; i < copier->from->extra_values.len; i++) {
		const struct extra_value *value = &copier->from->extra_values.items[i];

		profile_add_extra_value(copier->into, copier_string(copier, value->type),
					copier_string(copier, value->unit));
		copier->value_sources[i] = i;
	}
}

size_t copier_find_value(struct copier *copier, const struct extra_value *wanted)
{
	const struct extra_value *values = copier->from->extra_values.items;
	size_t at = 0;

	while (at < copier->from->extra_values.len &&
	       (copier_string(copier, values[at].type) != wanted->type ||
		copier_string(copier, values[at].unit) != wanted->unit))
		at++;
	return at;
}

static const double *gather_values(const struct copier *copier, size_t index, double *values)
{
	for (size_t i = 0; i < copier->into->extra_values.len; i++)
		values[i] = profile_value_at(copier->from, index, copier->value_sources[i]);
	return values;
}

void copier_add_sample(struct copier *copier, size_t index, struct profile_sample sample)
{
	label_id labels = copy_labels(copier, profile_weight_at(copier->from, index).labels);
	double values[MAX_EXTRA_VALUES];

	sample.key = copy_key(copier, sample.key);
	profile_add_sample_with(copier->into, sample, labels, gather_values(copier, index, values));
}

struct profile_total copier_entry(struct copier *copier, size_t index, double *values)
{
	struct profile_total entry = profile_weight_at(copier->from, index);

	entry.key = copy_key(copier, entry.key);
	entry.labels = copy_labels(copier, entry.labels);
	gather_values(copier, index, values);
	return entry;
}

void copier_add_total(struct copier *copier, size_t index, struct profile_total total)
{
	double values[MAX_EXTRA_VALUES];

	total.key = copy_key(copier, total.key);
	total.labels = copy_labels(copier, total.labels);
	profile_add_total_with(copier->into, total, gather_values(copier, index, values));
}

void copier_facts(struct copier *copier)
{
	const struct profile *from = copier->from;
	struct profile *into = copier->into;

	into->unit = from->unit;
	into->event = copier_string(copier, from->event);
	into->period_ns = from->period_ns;
	into->start_unix_ns = from->start_unix_ns;
	into->duration_ns = from->duration_ns;
	into->lacks_states = from->lacks_states;
	VEC_EACH(range, &from->recorded)
		VEC_PUSH(&into->recorded, *range);
	into->target = copier_string(copier, from->target);
	into->system = copier_string(copier, from->system);
	into->arch = copier_string(copier, from->arch);
	into->memory = from->memory;
	into->stats = from->stats;
	into->stats.hint = copier_string(copier, from->stats.hint);
}
