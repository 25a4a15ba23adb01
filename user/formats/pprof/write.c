/* Writes pprof. */
#include <math.h>

#include "base/hashmap.h"
#include "formats/frame_marks.h"
#include "formats/pprof/pprof.h"
#include "formats/pprof/schema.h"
#include "formats/whole_counts.h"
#include "io/protobuf.h"
#include "profile/classify/task_reasons.h"
#include "profile/locations.h"
#include "profile/measure.h"
#include "profile/values.h"
#include "profile/wait_files.h"

/* A module's mapping whose range is known. */
struct ranged_mapping {
	module_id module;
	mapping_id range;
	uint32_t id; /* in the file. The ids up to the number of modules are for unknown ranges */
};

#define COUNT_COLUMN MAX_EXTRA_VALUES
#define WEIGHT_COLUMN (MAX_EXTRA_VALUES + 1)

struct pprof_writer {
	const struct profile *profile;
	struct output *out;
	struct interner strings;
	uint32_t *string_indexes; /* by string_id; 0 until it is first written */
	struct locations locations;
	bool *uses_location;
	bool *uses_function;
	uint64_t *module_ends; /* past the highest address that has no range; 0 if there is none */
	INTERNED(struct ranged_mapping) ranged_mappings;
	VEC(size_t) columns; /* a sample's values: positions of extra values, or the two above */
	struct buffer message, part, text;
	double weight_scale; /* from a weight to its value in the file */
	/* each value's rounding error so far, so that the sums stay exact */
	double carried[2 + MAX_EXTRA_VALUES];
};

static uint64_t string_index(struct pprof_writer *writer, const char *text)
{
	buffer_truncate(&writer->text, 0);
	text_append_clean(&writer->text, text);
	return interner_add(&writer->strings, buffer_text(&writer->text));
}

static uint64_t index_of(struct pprof_writer *writer, string_id string)
{
	if (string && !writer->string_indexes[string])
		writer->string_indexes[string] = string_index(writer, profile_text(writer->profile, string));
	return writer->string_indexes[string];
}

static void put_string(struct pprof_writer *writer, unsigned int field, string_id string)
{
	protobuf_put_number(&writer->message, field, index_of(writer, string));
}

static void emit(struct pprof_writer *writer, unsigned int field)
{
	protobuf_put_message(&writer->out->pending, field, &writer->message);
	output_spill(writer->out);
}

static void write_type(struct pprof_writer *writer, unsigned int field, const char *name, const char *unit)
{
	protobuf_put_number(&writer->message, VALUE_TYPE_NAME, string_index(writer, name));
	protobuf_put_number(&writer->message, VALUE_TYPE_UNIT, string_index(writer, unit));
	emit(writer, field);
}

static void add_column(struct pprof_writer *writer, size_t column, const char *name, const char *unit)
{
	write_type(writer, PPROF_SAMPLE_TYPE, name, unit);
	VEC_PUSH(&writer->columns, column);
}

static void add_extra_column(struct pprof_writer *writer, size_t column)
{
	const struct profile *profile = writer->profile;
	const struct extra_value *value = &profile->extra_values.items[column];

	add_column(writer, column, profile_text(profile, value->type), profile_text(profile, value->unit));
}

/* ebprof's own profiles of memory have Go's values, in Go's order. False if this is no such profile. */
static bool add_memory_columns(struct pprof_writer *writer, const char *name, const char *unit)
{
	static const char *const order[] = { VALUE_ALLOC_OBJECTS, VALUE_ALLOC_SPACE, VALUE_INUSE_OBJECTS,
					     VALUE_INUSE_SPACE };
	const struct profile *profile = writer->profile;
	size_t extras = profile->extra_values.len, columns[ARRAY_LEN(order)], found = 0;

	for (size_t i = 0; i < ARRAY_LEN(order); i++) {
		size_t column =
			!strcmp(order[i], name) ? WEIGHT_COLUMN : profile_find_value(profile, order[i]);

		if (column != extras)
			columns[found++] = column;
	}
	if (!profile->memory.kind || found != extras + 1)
		return false;
	for (size_t i = 0; i < found; i++) {
		if (columns[i] == WEIGHT_COLUMN)
			add_column(writer, WEIGHT_COLUMN, name, unit);
		else
			add_extra_column(writer, columns[i]);
	}
	return true;
}

/* Scripts rely on the positions of the first two. Without a known sampling rate there is only the count. */
static void add_usual_columns(struct pprof_writer *writer, const char *name, const char *unit)
{
	const struct profile *profile = writer->profile;

	if (profile->unit != UNIT_SAMPLES || profile->period_ns)
		add_column(writer, COUNT_COLUMN, "samples", "count");
	add_column(writer, WEIGHT_COLUMN, name, unit);
	for (size_t i = 0; i < profile->extra_values.len; i++) {
		const struct extra_value *value = &profile->extra_values.items[i];

		if (strcmp(profile_text(profile, value->type), name) != 0 ||
		    strcmp(profile_text(profile, value->unit), unit) != 0)
			add_extra_column(writer, i);
	}
}

/* Sets the scale of the weights too. */
static const char *choose_weight_unit(struct pprof_writer *writer)
{
	const struct profile *profile = writer->profile;
	const char *unit = profile_weight_unit(profile);
	struct rounding_cost cost = { 0 };

	writer->weight_scale = (double)MAX(profile_ns_per_weight(profile), 1);
	/* Readers of heap profiles expect Go's units, and sampled objects are estimates anyway. */
	for (size_t i = 0;
	     !profile->memory.kind && !strcmp(unit, "count") && i < profile_weight_count(profile); i++)
		rounding_cost_add(&cost, profile_weight_at(profile, i).weight);
	if (rounding_cost_is_small(&cost))
		return unit;
	writer->weight_scale = PPROF_MILLION;
	return PPROF_MILLIONTHS;
}

static void write_types(struct pprof_writer *writer)
{
	const struct profile *profile = writer->profile;
	AUTO_FREE char *name = profile_weight_type(profile);
	const char *unit = choose_weight_unit(writer);
	uint64_t period = profile->unit == UNIT_EVENTS ? profile->memory.sample_bytes : profile->period_ns;

	if (!add_memory_columns(writer, name, unit))
		add_usual_columns(writer, name, unit);
	if (profile->extra_values.len)
		protobuf_put_number(&writer->out->pending, PPROF_DEFAULT_SAMPLE_TYPE,
				    string_index(writer, name));
	if (profile->unit == UNIT_EVENTS && period)
		write_type(writer, PPROF_PERIOD_TYPE,
			   profile->memory.kind == MEMORY_RESIDENT ? PPROF_RESIDENT_PERIOD
								   : PPROF_HEAP_PERIOD,
			   "bytes");
	else
		write_type(writer, PPROF_PERIOD_TYPE, name, unit);
	protobuf_put_number(&writer->out->pending, PPROF_PERIOD, period ?: 1);
	protobuf_put_number(&writer->out->pending, PPROF_TIME_NS, profile->start_unix_ns);
	protobuf_put_number(&writer->out->pending, PPROF_DURATION_NS, profile_recorded_ns(profile));
}

static void put_label(struct pprof_writer *writer, const char *key, const char *text)
{
	protobuf_put_number(&writer->part, LABEL_KEY, string_index(writer, key));
	protobuf_put_number(&writer->part, LABEL_TEXT, string_index(writer, text));
	protobuf_put_message(&writer->message, SAMPLE_LABEL, &writer->part);
}

static void put_name_label(struct pprof_writer *writer, const char *key, string_id name)
{
	if (!name)
		return;
	protobuf_put_number(&writer->part, LABEL_KEY, string_index(writer, key));
	protobuf_put_number(&writer->part, LABEL_TEXT, index_of(writer, name));
	protobuf_put_message(&writer->message, SAMPLE_LABEL, &writer->part);
}

/* As text, because pprof drops a numeric label of 0 and would print a pid as 4.2k. */
static void put_id_label(struct pprof_writer *writer, const char *key, uint32_t id)
{
	AUTO_FREE char *text = xasprintf("%u", id);

	put_label(writer, key, text);
}

static void put_sample_labels(struct pprof_writer *writer, label_id id)
{
	const struct profile *profile = writer->profile;

	for (; id; id = profile->labels.items[id].rest) {
		const struct sample_label *label = &profile->labels.items[id];

		protobuf_put_number(&writer->part, LABEL_KEY, index_of(writer, label->key));
		protobuf_put_number(&writer->part, LABEL_TEXT, index_of(writer, label->text));
		protobuf_put_number(&writer->part, LABEL_NUMBER, label->number);
		protobuf_put_number(&writer->part, LABEL_UNIT, index_of(writer, label->unit));
		protobuf_put_message(&writer->message, SAMPLE_LABEL, &writer->part);
	}
}

static void put_task_labels(struct pprof_writer *writer, struct sample_key key)
{
	const struct profile *profile = writer->profile;
	const struct profile_thread *thread = &profile->threads.items[key.thread];
	const struct profile_process *process = &profile->processes.items[thread->process];
	const struct profile_container *container = &profile->containers.items[process->container];

	put_name_label(writer, "host", process->host);
	put_name_label(writer, "container", container->name);
	put_name_label(writer, "container_id", container->id);
	put_name_label(writer, "pod", container->pod);
	put_name_label(writer, "namespace", container->pod_namespace);
	put_name_label(writer, "cgroup", process->cgroup);
	put_name_label(writer, "process", process->name);
	put_name_label(writer, "thread", thread->name);
	if (process->pid)
		put_id_label(writer, "pid", process->pid);
	if (thread->tid)
		put_id_label(writer, "tid", thread->tid);
	if (key.cpu != NO_CPU)
		put_id_label(writer, "cpu", key.cpu);
	if (profile->unit == UNIT_MICROSECONDS &&
	    (profile_measures_cpu(profile) || profile_measures_tasks(profile)))
		put_label(writer, "state", thread_state_name(key.state));
}

static void put_value(struct pprof_writer *writer, size_t column, double value)
{
	double whole = fmax(fmin(round_to_count(value, &writer->carried[column]), 0x1p62), -0x1p62);

	protobuf_put_varint(&writer->part, (uint64_t)(int64_t)whole);
}

static void write_sample(struct pprof_writer *writer, const struct profile *sums, size_t index)
{
	const struct profile *profile = writer->profile;
	struct profile_total total = profile_weight_at(sums, index);
	const struct location_site *sites = writer->locations.sites;

	for (stack_id stack = total.key.stack; stack; stack = sites[stack].caller) {
		writer->uses_location[sites[stack].location] = true;
		protobuf_put_varint(&writer->part, sites[stack].location + 1);
	}
	if (writer->part.len)
		protobuf_put_message(&writer->message, SAMPLE_LOCATIONS, &writer->part);
	VEC_EACH(column, &writer->columns) {
		double count = profile->unit == UNIT_SAMPLES ? total.weight : (double)total.count;
		double weight = total.weight * writer->weight_scale;

		put_value(writer, *column,
			  *column == COUNT_COLUMN    ? count
			  : *column == WEIGHT_COLUMN ? weight
						     : profile_value_at(sums, index, *column));
	}
	protobuf_put_message(&writer->message, SAMPLE_VALUES, &writer->part);
	put_sample_labels(writer, total.labels);
	put_task_labels(writer, total.key);
	emit(writer, PPROF_SAMPLE);
}

/* A label for the CPU would multiply the samples, so it is there only when the view asks for it. */
static void write_samples(struct pprof_writer *writer, bool keeps_cpu)
{
	CLEANUP(profile_free_indirect) struct profile *sums = profile_new();

	for (size_t i = 0; i < writer->profile->extra_values.len; i++)
		profile_add_extra_value(sums, 0, 0);
	for (size_t i = 0; i < profile_entry_count(writer->profile); i++) {
		struct profile_total entry = profile_weight_at(writer->profile, i);
		double values[MAX_EXTRA_VALUES];

		for (size_t column = 0; column < sums->extra_values.len; column++)
			values[column] = profile_value_at(writer->profile, i, column);
		entry.key.flags = 0;
		entry.labels = wait_file_of(writer->profile, entry.labels) ? 0 : entry.labels;
		entry.key.cpu = keeps_cpu ? entry.key.cpu : NO_CPU;
		profile_add_total_with(sums, entry, values);
	}
	for (size_t i = 0; i < profile_entry_count(sums); i++)
		write_sample(writer, sums, i);
}

/* Returns the id in the file. */
static uint32_t use_mapping(struct pprof_writer *writer, module_id module, mapping_id range, uint64_t address)
{
	size_t modules = writer->profile->modules.len;
	struct ranged_mapping mapping = { module, range, modules + 1 + writer->ranged_mappings.len };

	if (range)
		return modules + 1 +
		       INTERN_BY_PREFIX(&writer->ranged_mappings, &mapping,
					offsetof(struct ranged_mapping, id));
	writer->module_ends[module] = MAX(writer->module_ends[module], address + 1);
	return module ? module : modules;
}

static void write_location(struct pprof_writer *writer, uint32_t id)
{
	const struct profile *profile = writer->profile;
	module_id module = 0;
	mapping_id range = 0;
	uint64_t address = 0;

	for (uint32_t at = id; at; at = writer->locations.table.items[at - 1].outer) {
		const struct profile_frame *frame =
			&profile->frames.items[writer->locations.table.items[at - 1].frame];

		module = profile->functions.items[frame->function].module;
		range = frame->mapping;
		address = frame->address == NO_ADDRESS ? 0 : frame->address;
		writer->uses_function[frame->function] = true;
		protobuf_put_number(&writer->part, LINE_FUNCTION, frame->function + 1);
		protobuf_put_number(&writer->part, LINE_NUMBER, frame->line);
		protobuf_put_message(&writer->message, LOCATION_LINE, &writer->part);
	}
	protobuf_put_number(&writer->message, LOCATION_ID, id);
	protobuf_put_number(&writer->message, LOCATION_MAPPING, use_mapping(writer, module, range, address));
	protobuf_put_number(&writer->message, LOCATION_ADDRESS, address);
	emit(writer, PPROF_LOCATION);
}

/* pprof has no field for the kind of a function, so its system name carries the folded format's suffix. */
static void write_function(struct pprof_writer *writer, function_id id)
{
	const struct profile_function *function = &writer->profile->functions.items[id];
	AUTO_FREE char *marked = xasprintf("%s%s", profile_text(writer->profile, function->name),
					   frame_marks_suffix(function->kind, false));

	protobuf_put_number(&writer->message, FUNCTION_ID, id + 1);
	put_string(writer, FUNCTION_NAME, function->name);
	protobuf_put_number(&writer->message, FUNCTION_SYSTEM_NAME, string_index(writer, marked));
	put_string(writer, FUNCTION_FILE, function->file);
	protobuf_put_number(&writer->message, FUNCTION_START_LINE, function->start_line);
	emit(writer, PPROF_FUNCTION);
}

static void write_mapping(struct pprof_writer *writer, uint32_t id, module_id owner,
			  struct profile_mapping range)
{
	const struct profile_module *module = &writer->profile->modules.items[owner];

	protobuf_put_number(&writer->message, MAPPING_ID, id);
	protobuf_put_number(&writer->message, MAPPING_START, range.start);
	protobuf_put_number(&writer->message, MAPPING_LIMIT, range.end);
	protobuf_put_number(&writer->message, MAPPING_FILE_OFFSET, range.file_offset);
	put_string(writer, MAPPING_PATH, module->path ? module->path : module->name);
	put_string(writer, MAPPING_BUILD_ID, module->build_id);
	for (unsigned int field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINED_FRAMES; field++)
		protobuf_put_number(&writer->message, field, true);
	emit(writer, PPROF_MAPPING);
}

/* pprof takes the first mapping for the program's, so code outside any module (module 0) comes last. */
static int compare_mappings(const void *left, const void *right)
{
	const struct ranged_mapping *a = left, *b = right;

	return COMPARE(pack_pair(a->module - 1, a->range), pack_pair(b->module - 1, b->range));
}

/* Code outside any module gets a nameless mapping too, so that no reader tries to symbolize it. */
static void write_mappings(struct pprof_writer *writer)
{
	const struct profile *profile = writer->profile;
	const struct ranged_mapping *ranged = writer->ranged_mappings.items;
	size_t next = 0;

	VEC_SORT(&writer->ranged_mappings, compare_mappings);
	for (uint32_t id = 1; id <= profile->modules.len; id++) {
		module_id module = id < profile->modules.len ? id : 0;

		for (; next < writer->ranged_mappings.len && ranged[next].module == module; next++)
			write_mapping(writer, ranged[next].id, module,
				      profile->mappings.items[ranged[next].range]);
		if (writer->module_ends[module])
			write_mapping(writer, id, module,
				      (struct profile_mapping){ .end = writer->module_ends[module] });
	}
}

static void write_tables(struct pprof_writer *writer)
{
	const struct profile *profile = writer->profile;

	for (uint32_t i = 0; i < writer->locations.table.len; i++)
		if (writer->uses_location[i])
			write_location(writer, i + 1);
	for (function_id id = 0; id < profile->functions.len; id++)
		if (writer->uses_function[id])
			write_function(writer, id);
	write_mappings(writer);
	VEC_EACH(string, &writer->strings.strings) {
		buffer_append(&writer->message, string->text, string->len);
		emit(writer, PPROF_STRING);
	}
}

struct error *pprof_write(const struct profile *profile, const struct write_options *options,
			  struct output *out)
{
	AUTO_FREE bool *uses_function = xcalloc(profile->functions.len, sizeof(*uses_function));
	AUTO_FREE uint64_t *module_ends = xcalloc(profile->modules.len, sizeof(*module_ends));
	struct pprof_writer writer = {
		.profile = profile, .out = out, .uses_function = uses_function, .module_ends = module_ends
	};

	writer.string_indexes = xcalloc(profile->strings.strings.len, sizeof(*writer.string_indexes));
	string_index(&writer, "");
	write_types(&writer);
	locations_find(&writer.locations, profile);
	writer.uses_location = xcalloc(writer.locations.table.len, sizeof(*writer.uses_location));
	write_samples(&writer, view_groups_by(options->view, GROUP_CPU));
	write_tables(&writer);

	free(writer.string_indexes);
	interner_free(&writer.strings);
	locations_free(&writer.locations);
	free(writer.uses_location);
	INTERNED_FREE(&writer.ranged_mappings);
	VEC_FREE(&writer.columns);
	buffer_free(&writer.message);
	buffer_free(&writer.part);
	buffer_free(&writer.text);
	return NULL;
}
