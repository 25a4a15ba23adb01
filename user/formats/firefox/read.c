/* Reads the metadata and the threads of Firefox JSON, from ebprof's fields if the file has them. */
#include "formats/firefox/read.h"

#include <math.h>

#include "base/clock.h"
#include "base/hashmap.h"
#include "formats/firefox/firefox.h"

#define OLDEST_VERSION 48
#define NEWEST_VERSION 77
#define NEAR_START_MS 1000

bool firefox_recognise(const struct json *root)
{
	return json_member(root, "meta");
}

static struct error *check_version(const struct firefox_reader *reader)
{
	const struct json *stated = json_member(reader->meta, "preprocessedProfileVersion");
	struct json_number version = json_number(stated);
	struct json_number saved = json_number(json_member(reader->saved, "version"));

	if (!stated && json_member(reader->meta, "version") && json_member(reader->root, "threads"))
		return error_new(
			"it is a raw Gecko profile; ebprof reads the processed format, versions %d to %d",
			OLDEST_VERSION, NEWEST_VERSION);
	if (!version.is_known)
		return error_new(
			"it is JSON, but not a Firefox profile: meta.preprocessedProfileVersion is missing or not a number");
	if (version.whole < OLDEST_VERSION || version.whole > NEWEST_VERSION)
		return error_hint(error_new("its format has version %.15g, and ebprof reads %d to %d",
					    version.real, OLDEST_VERSION, NEWEST_VERSION),
				  "export folded stacks or pprof from the tool that wrote it");
	if (saved.real > SAVED_VERSION)
		return error_hint(error_new("a later ebprof saved it, in format version %.15g", saved.real),
				  "upgrade ebprof: this one reads version %d", SAVED_VERSION);
	return NULL;
}

static void read_saved(struct profile *profile, const struct json *object, const struct saved_field *fields,
		       void *record)
{
	for (const struct saved_field *field = fields; field->key; field++) {
		const struct json *value = json_member(object, field->key);
		void *place = (char *)record + field->offset;

		if (field->type == SAVED_TEXT)
			*(string_id *)place = profile_string(profile, json_text(value));
		else if (field->type == SAVED_U32)
			*(uint32_t *)place = json_number(value).whole;
		else if (field->type == SAVED_U64)
			*(uint64_t *)place = json_number(value).whole;
		else
			*(bool *)place = json_number(value).whole;
	}
}

/* The tasks of the file. */
struct tasks {
	row_ids containers;
	row_ids processes;
	struct hashmap name_by_pid; /* one more than the string_id that the main thread gives its process */
};

static void tasks_free(struct tasks *tasks)
{
	VEC_FREE(&tasks->containers);
	VEC_FREE(&tasks->processes);
	hashmap_free(&tasks->name_by_pid);
}

static void read_mappings(struct firefox_reader *reader)
{
	for (const struct json *item = json_first_item(json_member(reader->saved, "mappings")); item;
	     item = item->next) {
		struct profile_mapping mapping = { 0 };

		read_saved(reader->profile, item, saved_mapping_fields, &mapping);
		VEC_PUSH(&reader->mappings, profile_mapping(reader->profile, mapping));
	}
}

static struct error *read_spells(struct firefox_reader *reader)
{
	for (const struct json *item = json_first_item(json_member(reader->saved, "queued")); item;
	     item = item->next) {
		struct queue_spell spell = { 0 };

		read_saved(reader->profile, item, saved_spell_fields, &spell);
		if (spell.end_ns < spell.start_ns)
			return error_new("meta.ebprof.queued has a range that ends before it starts");
		profile_add_spell(reader->profile, spell);
	}
	return NULL;
}

static struct error *read_recorded_time(struct firefox_reader *reader)
{
	for (const struct json *item = json_first_item(json_member(reader->saved, "recorded")); item;
	     item = item->next) {
		struct time_range range = { 0 };

		read_saved(reader->profile, item, saved_range_fields, &range);
		if (range.end_ns < range.start_ns)
			return error_new("meta.ebprof.recorded has a range that ends before it starts");
		VEC_PUSH(&reader->profile->recorded, range);
	}
	return NULL;
}

static struct error *read_labels(struct firefox_reader *reader)
{
	const struct json *array = json_member(reader->saved, "labels"), *none = json_first_item(array);
	AUTO_FREE uint16_t *list_lengths = xcalloc(json_length(array) + 1, sizeof(*list_lengths));

	VEC_PUSH(&reader->labels, 0);
	for (const struct json *item = none ? none->next : NULL; item; item = item->next) {
		struct sample_label label = { 0 };
		size_t row = reader->labels.len;

		read_saved(reader->profile, item, saved_label_fields, &label);
		if (label.rest >= row)
			return error_new("meta.ebprof.labels[%zu].rest is out of range", row);
		list_lengths[row] = list_lengths[label.rest] + 1;
		TRY(input_check_limit(list_lengths[row], MAX_SAMPLE_LABELS, "labels"));
		label.rest = reader->labels.items[label.rest];
		VEC_PUSH(&reader->labels, profile_sample_label(reader->profile, label));
	}
	return NULL;
}

static struct error *read_value_types(struct firefox_reader *reader)
{
	const struct json *values = json_member(reader->saved, "values");

	TRY(input_check_limit(json_length(values), MAX_EXTRA_VALUES, "extra values"));
	for (const struct json *item = json_first_item(values); item; item = item->next) {
		struct extra_value value = { 0 };

		read_saved(reader->profile, item, saved_value_fields, &value);
		profile_add_extra_value(reader->profile, value.type, value.unit);
	}
	return NULL;
}

static struct error *read_own_facts(struct firefox_reader *reader, struct tasks *tasks)
{
	struct profile *profile = reader->profile;
	const char *unit = json_text(json_member(reader->saved, "unit"));
	const struct json *item;

	while (!unit || strcmp(unit, saved_unit_names[profile->unit]) != 0)
		if (++profile->unit == ARRAY_LEN(saved_unit_names))
			return error_new("meta.ebprof.unit is unknown");
	read_saved(profile, json_member(reader->saved, "profile"), saved_profile_fields, profile);
	for (item = json_first_item(json_member(reader->saved, "containers")); item; item = item->next) {
		struct profile_container container = { 0 };

		read_saved(profile, item, saved_container_fields, &container);
		VEC_PUSH(&tasks->containers, profile_container(profile, container));
	}
	for (item = json_first_item(json_member(reader->saved, "processes")); item; item = item->next) {
		struct profile_process process = { 0 };

		read_saved(profile, item, saved_process_fields, &process);
		if (process.container >= tasks->containers.len)
			return error_new("meta.ebprof.processes names a container that is not there");
		process.container = tasks->containers.items[process.container];
		VEC_PUSH(&tasks->processes, profile_process(profile, process));
	}
	read_mappings(reader);
	TRY(read_recorded_time(reader));
	TRY(read_spells(reader));
	TRY(read_labels(reader));
	return read_value_types(reader);
}

static struct error *read_foreign_unit(struct profile *profile, const struct json *threads)
{
	const char *type = NULL;

	for (const struct json *thread = threads; thread; thread = thread->next) {
		const struct json *samples = json_member(thread, "samples");
		const char *own = json_text(json_member(samples, "weightType"));

		own = own ? own : "samples";
		if (!json_length(json_member(samples, "stack")))
			continue;
		if (type && strcmp(type, own) != 0)
			return error_new("its threads have different units: %s and %s", type, own);
		type = own;
	}
	if (type && !strcmp(type, "tracing-ms")) {
		profile->unit = UNIT_MICROSECONDS;
		profile->lacks_states = true;
	} else if (type && strcmp(type, "samples") != 0) {
		profile->unit = UNIT_EVENTS;
		profile->event = profile_string(profile, type);
	}
	return NULL;
}

static uint64_t ns_from_ms(double ms)
{
	return ms > 0 && ms < 0x1p62 / NS_PER_MS ? llround(ms * NS_PER_MS) : 0;
}

/* Some tools count times from the start of the process, or from the boot. */
static void read_foreign_window(struct firefox_reader *reader, const struct json *threads)
{
	struct profile *profile = reader->profile;
	struct json_number start = json_number(json_member(reader->meta, "profilingStartTime"));
	double interval_ms = json_number(json_member(reader->meta, "interval")).real;
	double first_ms = INFINITY, last_ms = -INFINITY;

	for (const struct json *thread = threads; thread; thread = thread->next)
		firefox_widen_to_samples(json_member(thread, "samples"), &first_ms, &last_ms);
	if (first_ms > last_ms)
		first_ms = last_ms = 0;
	if (ns_from_ms(start.real) && start.real <= first_ms)
		reader->origin_ms = start.real;
	else if (first_ms < 0 || (first_ms > NEAR_START_MS && !start.is_known))
		reader->origin_ms = first_ms;
	last_ms = MAX(last_ms, json_number(json_member(reader->meta, "profilingEndTime")).real - interval_ms);
	profile->period_ns = profile->unit == UNIT_SAMPLES ? ns_from_ms(interval_ms) : 0;
	profile->duration_ns = ns_from_ms(last_ms - reader->origin_ms) + ns_from_ms(interval_ms);
	profile->start_unix_ns =
		ns_from_ms(json_number(json_member(reader->meta, "startTime")).real + reader->origin_ms);
}

/* A pid or tid is a number, or text such as "42" or "42.1". `*key` differs for "42" and "42.1". */
static uint32_t read_id(const struct json *value, uint64_t *key)
{
	const char *text = json_text(value);
	char *rest = NULL;
	uint64_t id = text ? strtoull(text, &rest, 10) : json_number(value).whole;

	*key = rest && *rest ? hash_bytes(text, strlen(text), 0) : id;
	return id;
}

static struct error *read_foreign_facts(struct firefox_reader *reader, const struct json *threads)
{
	struct profile *profile = reader->profile;

	TRY(read_foreign_unit(profile, threads));
	read_foreign_window(reader, threads);
	profile->target = profile_string(profile, json_text(json_member(reader->meta, "product")));
	profile->system = profile_string(profile, json_text(json_member(reader->meta, "oscpu")));
	return NULL;
}

static string_id process_name(struct profile *profile, const struct json *track)
{
	return profile_string(profile, json_text(json_member(track, "processName")))
		       ?: profile_string(profile, json_text(json_member(track, "name")));
}

static void name_processes(struct profile *profile, struct tasks *tasks, const struct json *threads)
{
	for (const struct json *thread = threads; thread; thread = thread->next) {
		uint64_t key;

		read_id(json_member(thread, "pid"), &key);
		if (json_number(json_member(thread, "isMainThread")).whole ||
		    !hashmap_get(&tasks->name_by_pid, key))
			hashmap_put(&tasks->name_by_pid, key, process_name(profile, thread) + 1ULL);
	}
}

static struct profile_thread read_foreign_thread(struct profile *profile, const struct tasks *tasks,
						 const struct json *track)
{
	struct profile_process process = { 0 };
	struct profile_thread thread = { .name = profile_string(profile,
								json_text(json_member(track, "name"))) };
	uint64_t key;

	thread.tid = read_id(json_member(track, "tid"), &key);
	process.pid = read_id(json_member(track, "pid"), &key);
	process.start_ns = key == process.pid ? 0 : key;

	/* With no pid, nothing says that two threads share a process. */
	process.name = json_member(track, "pid") ? hashmap_get(&tasks->name_by_pid, key) - 1
						 : process_name(profile, track);
	thread.process = profile_process(profile, process);
	return thread;
}

static struct error *read_thread(struct firefox_reader *reader, const struct tasks *tasks,
				 const struct json *track)
{
	const struct json *saved = reader->saved ? json_member(track, "ebprof") : NULL;
	const struct json *samples = json_member(track, "samples");
	struct profile_thread thread = { 0 };

	if (!samples)
		return error_new("it has no table 'samples'");
	if (!json_length(json_member(samples, "stack")) && !json_number(json_member(samples, "length")).whole)
		return NULL;
	if (saved) {
		read_saved(reader->profile, saved, saved_thread_fields, &thread);
		if (thread.process >= tasks->processes.len)
			return error_new("it names a process that is not there");
		thread.process = tasks->processes.items[thread.process];
	} else {
		thread = read_foreign_thread(reader->profile, tasks, track);
	}
	if (!reader->has_shared_stacks) {
		reader->stacks.len = 0;
		TRY(firefox_read_tables(reader, track));
	}
	return firefox_read_samples(reader, samples, profile_thread(reader->profile, thread));
}

static struct error *read_document(struct firefox_reader *reader)
{
	const struct json *array = json_member(reader->root, "threads"), *threads = json_first_item(array);
	CLEANUP(tasks_free) struct tasks tasks = { 0 };
	size_t index = 0;

	reader->meta = json_member(reader->root, "meta");
	reader->saved = json_member(reader->meta, "ebprof");
	reader->has_shared_stacks = json_member(json_member(reader->root, "shared"), "stackTable");
	TRY(check_version(reader));
	if (!array || array->type != JSON_ARRAY)
		return error_new("it has no list of threads");
	TRY(reader->saved ? read_own_facts(reader, &tasks) : read_foreign_facts(reader, threads));
	name_processes(reader->profile, &tasks, threads);
	firefox_read_globals(reader);
	TRY(firefox_read_tables(reader, json_member(reader->root, "shared")));
	for (const struct json *thread = threads; thread; thread = thread->next, index++)
		TRY(error_wrap(read_thread(reader, &tasks, thread), "threads[%zu]", index));
	return index == json_length(array)
		       ? NULL
		       : error_new("its list of threads has an item that is not a thread");
}

struct error *firefox_read(struct input *in, const struct json *root, struct profile *profile)
{
	struct firefox_reader reader = { .profile = profile, .in = in, .root = root };
	struct error *error = read_document(&reader);

	VEC_FREE(&reader.modules);
	VEC_FREE(&reader.mappings);
	VEC_FREE(&reader.labels);
	VEC_FREE(&reader.kinds);
	VEC_FREE(&reader.strings);
	VEC_FREE(&reader.sources);
	VEC_FREE(&reader.stacks);
	return error;
}
