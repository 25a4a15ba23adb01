/* A process is a resource, with a profile for each kind of value. The resources of a request share its
 * tables. */
#include "export/otlp.h"

#include "base/version.h"
#include "export/dictionary.h"
#include "export/otlp_schema.h"
#include "io/protobuf.h"
#include "profile/measure.h"

#define LABEL_PREFIX "process.context.label." /* as in OpenTelemetry's own profiler */
#define MAX_ATTRIBUTE_BYTES 4096

/* One profile of the resource at hand. */
struct column {
	size_t value; /* its place among a row's values */
	struct buffer samples;
};

/* A row's group is its process, and its source is its thread. */
struct encoder {
	const struct export_window *window;
	const struct otlp_settings *settings;
	VEC(struct column) columns;

	/* Of the request at hand. */
	struct buffer request;
	struct dictionary dictionary;
	struct interner attributes; /* encoded */
	INTERNED(stack_id) stacks;
	struct buffer stack_table;
	size_t bytes; /* of the attributes, and of the samples that are not yet in `request` */

	struct buffer message, part, list;
};

static void put_text(struct buffer *message, unsigned int field, const char *text)
{
	AUTO_FREE char *clean = label_text_from(text, MAX_ATTRIBUTE_BYTES);

	protobuf_put_bytes(message, field, clean, strlen(clean));
}

/* `text` is NULL for a number. */
static void put_value(struct buffer *attribute, const char *text, int64_t number)
{
	CLEANUP(buffer_free) struct buffer value = { 0 };

	if (text)
		put_text(&value, OTLP_VALUE_TEXT, text);
	else
		protobuf_put_chosen_number(&value, OTLP_VALUE_INTEGER, number);
	protobuf_put_message(attribute, OTLP_ATTRIBUTE_VALUE, &value);
}

/* Returns its index in the dictionary. */
static uint32_t use_attribute(struct encoder *encoder, const char *key, const char *text, int64_t number,
			      string_id unit)
{
	struct buffer *attribute = &encoder->part;
	size_t known = encoder->attributes.strings.len;

	protobuf_put_number(attribute, OTLP_ATTRIBUTE_KEY, dictionary_text(&encoder->dictionary, key));
	put_value(attribute, text, number);
	protobuf_put_number(attribute, OTLP_ATTRIBUTE_UNIT, dictionary_string(&encoder->dictionary, unit));

	uint32_t index = interner_add_bytes(&encoder->attributes, attribute->data, attribute->len);

	encoder->bytes += index == known ? attribute->len : 0;
	buffer_truncate(attribute, 0);
	return index;
}

static void list_text(struct encoder *encoder, const char *key, const char *text)
{
	if (*text)
		protobuf_put_varint(&encoder->list, use_attribute(encoder, key, text, 0, 0));
}

static void put_list(struct encoder *encoder, unsigned int field)
{
	if (encoder->list.len)
		protobuf_put_message(&encoder->message, field, &encoder->list);
}

/* A sample may have each key only once. */
static bool is_repeated(const struct profile *profile, label_id first, label_id id)
{
	for (; first != id; first = profile->labels.items[first].rest)
		if (profile->labels.items[first].key == profile->labels.items[id].key)
			return true;
	return false;
}

static void list_sample_attributes(struct encoder *encoder, const struct export_row *row)
{
	const struct profile *profile = encoder->window->profile;
	const struct profile_thread *thread = &profile->threads.items[row->origin.source];

	list_text(encoder, "thread.name", profile_text(profile, thread->name));
	if (thread->tid)
		protobuf_put_varint(&encoder->list,
				    use_attribute(encoder, "thread.id", NULL, thread->tid, 0));
	if (encoder->window->has_states)
		list_text(encoder, "thread.state", thread_state_name(row->state));
	for (label_id id = row->labels; id; id = export_next_label(profile, profile->labels.items[id].rest)) {
		const struct sample_label *label = &profile->labels.items[id];
		const char *text = label->text ? profile_text(profile, label->text) : NULL;
		AUTO_FREE char *key = xasprintf(LABEL_PREFIX "%s", profile_text(profile, label->key));

		if (!is_repeated(profile, row->labels, id))
			protobuf_put_varint(&encoder->list,
					    use_attribute(encoder, key, text, label->number, label->unit));
	}
}

static uint32_t use_stack(struct encoder *encoder, stack_id stack)
{
	size_t known = encoder->stacks.len;
	uint32_t index = INTERN(&encoder->stacks, &stack);

	if (index == known) {
		dictionary_put_stack(&encoder->dictionary, stack, &encoder->list);
		put_list(encoder, OTLP_STACK_LOCATIONS);
		protobuf_put_message(&encoder->stack_table, OTLP_DICTIONARY_STACKS, &encoder->message);
	}
	return index + 1;
}

static void write_samples(struct encoder *encoder, const struct export_row *row, const int64_t *values)
{
	struct buffer *sample = &encoder->message;

	protobuf_put_number(sample, OTLP_SAMPLE_STACK, use_stack(encoder, row->stack));
	list_sample_attributes(encoder, row);
	put_list(encoder, OTLP_SAMPLE_ATTRIBUTES);

	size_t shared_len = sample->len;

	VEC_EACH(column, &encoder->columns) {
		if (!values[column->value])
			continue;
		encoder->bytes -= column->samples.len;
		protobuf_put_varint(&encoder->list, values[column->value]);
		put_list(encoder, OTLP_SAMPLE_VALUES);
		protobuf_put_bytes(&column->samples, OTLP_PROFILE_SAMPLES, sample->data, sample->len);
		encoder->bytes += column->samples.len;
		buffer_truncate(sample, shared_len);
	}
	buffer_truncate(sample, 0);
}

static void put_type(struct encoder *encoder, struct buffer *profile, unsigned int field,
		     struct export_type type)
{
	protobuf_put_number(&encoder->part, OTLP_TYPE_NAME, dictionary_text(&encoder->dictionary, type.name));
	protobuf_put_number(&encoder->part, OTLP_TYPE_UNIT, dictionary_text(&encoder->dictionary, type.unit));
	protobuf_put_message(profile, field, &encoder->part);
}

/* Fields may come in any order, so the rest of the profile is added to its samples. */
static void put_profile(struct encoder *encoder, struct column *column, unsigned int part,
			struct buffer *scope)
{
	const struct export_window *window = encoder->window;
	struct export_type type = window->columns.items[column->value];
	struct buffer *profile = &column->samples;
	uint8_t id[REQUEST_ID_BYTES];

	encoder->bytes -= profile->len;
	put_type(encoder, profile, OTLP_PROFILE_SAMPLE_TYPE, type);
	/* Pyroscope knows off-CPU time by its lack of a period, and all else by the period's type. */
	if (strcmp(type.name, "off_cpu") != 0) {
		put_type(encoder, profile, OTLP_PROFILE_PERIOD_TYPE, window->period_type);
		protobuf_put_number(profile, OTLP_PROFILE_PERIOD, window->period);
	}
	protobuf_put_fixed64(profile, OTLP_PROFILE_TIME_NS, export_part_time(window, part));
	protobuf_put_number(profile, OTLP_PROFILE_DURATION_NS, profile_recorded_ns(window->profile));
	request_make_id(id);
	protobuf_put_bytes(profile, OTLP_PROFILE_ID, id, sizeof(id));
	protobuf_put_message(scope, OTLP_SCOPE_PROFILES_PROFILES, profile);
}

static void describe_process(const struct encoder *encoder, const struct profile_process *process,
			     push_labels *attributes)
{
	const struct profile *profile = encoder->window->profile;
	const struct profile_container *container = &profile->containers.items[process->container];
	const char *name = profile_text(profile, container->name);
	AUTO_FREE char *service = export_service_name(profile, process);
	AUTO_FREE char *id = export_container_id(profile, process->container);

	push_labels_set(attributes, "service.name", service);
	push_labels_set(attributes, "host.name", profile_text(profile, process->host));
	push_labels_set(attributes, "process.executable.name", profile_text(profile, process->name));
	push_labels_set(attributes, "container.name", name);
	push_labels_set(attributes, "k8s.container.name", container->pod ? basename(name) : "");
	push_labels_set(attributes, "k8s.pod.name", profile_text(profile, container->pod));
	push_labels_set(attributes, "k8s.namespace.name", profile_text(profile, container->pod_namespace));
	VEC_EACH(given, &encoder->settings->attributes)
		push_labels_set(attributes, given->name, given->value);
	/* It comes last, so that no setting can make two containers look like one. */
	push_labels_set(attributes, "container.id", id);
}

/* Pyroscope cannot read a resource's attributes from the dictionary, so they are written out. */
static void put_resource_attribute(struct encoder *encoder, const char *key, const char *text, int64_t number)
{
	put_text(&encoder->part, OTLP_ATTRIBUTE_KEY, key);
	put_value(&encoder->part, text, number);
	protobuf_put_message(&encoder->message, OTLP_RESOURCE_ATTRIBUTES, &encoder->part);
}

static void write_resource(struct encoder *encoder, process_id id, unsigned int part)
{
	const struct profile_process *process = &encoder->window->profile->processes.items[id];
	CLEANUP(push_labels_free) push_labels attributes = { 0 };
	CLEANUP(buffer_free) struct buffer resource = { 0 };
	CLEANUP(buffer_free) struct buffer scope = { 0 };

	describe_process(encoder, process, &attributes);
	VEC_EACH(attribute, &attributes)
		put_resource_attribute(encoder, attribute->name, attribute->value, 0);
	if (process->pid && !push_labels_find(&attributes, "process.pid"))
		put_resource_attribute(encoder, "process.pid", NULL, process->pid);
	protobuf_put_message(&resource, OTLP_RESOURCE_PROFILES_RESOURCE, &encoder->message);
	put_text(&encoder->message, OTLP_SCOPE_NAME, "ebprof");
	put_text(&encoder->message, OTLP_SCOPE_VERSION, EBPROF_VERSION);
	protobuf_put_message(&scope, OTLP_SCOPE_PROFILES_SCOPE, &encoder->message);
	VEC_EACH(column, &encoder->columns)
		if (column->samples.len)
			put_profile(encoder, column, part, &scope);
	protobuf_put_message(&resource, OTLP_RESOURCE_PROFILES_SCOPES, &scope);
	protobuf_put_message(&encoder->request, OTLP_REQUEST_RESOURCE_PROFILES, &resource);
}

/* The conventional value of profile.frame.type, or "". */
static const char *frame_type(const struct profile *profile, const struct profile_function *function)
{
	static const char *const runtimes[][2] = {
		{ "go", "go" },           { "rust", "rust" },   { "java", "jvm" },    { "python", "cpython" },
		{ "javascript", "v8js" }, { "ruby", "ruby" },   { "php", "php" },     { "dotnet", "dotnet" },
		{ "perl", "perl" },       { "erlang", "beam" }, { "elixir", "beam" }, { "lua", "luajit" },
	};

	if (!function || function->kind == KIND_LABEL)
		return "";
	if (function->kind == KIND_KERNEL)
		return "kernel";
	for (size_t i = 0; i < ARRAY_LEN(runtimes); i++)
		if (!strcmp(profile_text(profile, function->language), runtimes[i][0]))
			return runtimes[i][1];
	return function->kind == KIND_NATIVE ? "native" : "";
}

static void write_mappings(struct encoder *encoder, struct buffer *tables)
{
	struct dictionary *dictionary = &encoder->dictionary;
	struct buffer *message = &encoder->message;

	VEC_EACH(mapping, &dictionary->mappings) {
		protobuf_put_number(message, OTLP_MAPPING_START, mapping->range.start);
		protobuf_put_number(message, OTLP_MAPPING_LIMIT, mapping->range.end);
		protobuf_put_number(message, OTLP_MAPPING_FILE_OFFSET, mapping->range.file_offset);
		protobuf_put_number(message, OTLP_MAPPING_PATH, mapping->path);
		list_text(encoder, "process.executable.build_id.gnu",
			  interner_text(&dictionary->strings, mapping->build_id));
		put_list(encoder, OTLP_MAPPING_ATTRIBUTES);
		protobuf_put_message(tables, OTLP_DICTIONARY_MAPPINGS, message);
	}
}

static void write_locations(struct encoder *encoder, struct buffer *tables)
{
	const struct dictionary *dictionary = &encoder->dictionary;
	struct buffer *message = &encoder->message;
	/* By function: one more than the index of its frame type, which saves most lookups. */
	AUTO_FREE uint32_t *types = xcalloc(dictionary->functions.len + 1, sizeof(*types));

	VEC_EACH(location, &dictionary->locations) {
		uint32_t *type =
			&types[dictionary->lines.items[location->first_line + location->line_count - 1]
				       .function];

		if (!*type) {
			const char *name = frame_type(encoder->window->profile, location->function);

			*type = 1 + (*name ? use_attribute(encoder, "profile.frame.type", name, 0, 0) : 0);
		}
		protobuf_put_number(message, OTLP_LOCATION_MAPPING, location->mapping);
		protobuf_put_number(message, OTLP_LOCATION_ADDRESS, location->address);
		dictionary_put_lines(dictionary, location, OTLP_LOCATION_LINES, message);
		protobuf_put_number(message, OTLP_LOCATION_ATTRIBUTES, *type - 1);
		protobuf_put_message(tables, OTLP_DICTIONARY_LOCATIONS, message);
	}
}

static void write_dictionary(struct encoder *encoder)
{
	struct buffer *tables = &encoder->stack_table, *message = &encoder->message;

	write_mappings(encoder, tables);
	write_locations(encoder, tables);
	VEC_EACH(function, &encoder->dictionary.functions) {
		protobuf_put_number(message, OTLP_FUNCTION_NAME, function->name);
		protobuf_put_number(message, OTLP_FUNCTION_FILE, function->file);
		protobuf_put_number(message, OTLP_FUNCTION_START_LINE, function->start_line);
		protobuf_put_message(tables, OTLP_DICTIONARY_FUNCTIONS, message);
	}
	VEC_EACH(attribute, &encoder->attributes.strings)
		protobuf_put_bytes(tables, OTLP_DICTIONARY_ATTRIBUTES, attribute->text, attribute->len);
	dictionary_put_strings(&encoder->dictionary, OTLP_DICTIONARY_STRINGS, tables);
	protobuf_put_message(&encoder->request, OTLP_REQUEST_DICTIONARY, tables);
}

static void start_request(struct encoder *encoder)
{
	static const unsigned int tables[] = { OTLP_DICTIONARY_MAPPINGS, OTLP_DICTIONARY_LOCATIONS,
					       OTLP_DICTIONARY_FUNCTIONS, OTLP_DICTIONARY_LINKS,
					       OTLP_DICTIONARY_STACKS };

	buffer_truncate(&encoder->request, 0);
	dictionary_clear(&encoder->dictionary);
	interner_free(&encoder->attributes);
	interner_add(&encoder->attributes, "");
	INTERNED_FREE(&encoder->stacks);
	encoder->bytes = 0;
	for (size_t i = 0; i < ARRAY_LEN(tables); i++)
		protobuf_put_bytes(&encoder->stack_table, tables[i], "", 0);
}

static void end_request(struct encoder *encoder, push_requests *requests)
{
	CLEANUP(buffer_free) struct buffer packed = { 0 };

	write_dictionary(encoder);
	if (encoder->settings->compresses)
		request_append_gzip(&packed, &encoder->request);
	push_requests_add(requests, packed.len ? &packed : &encoder->request, encoder->request.len);
}

static bool is_full(const struct encoder *encoder)
{
	return encoder->request.len + encoder->stack_table.len + encoder->dictionary.bytes + encoder->bytes >=
	       FULL_REQUEST_BYTES;
}

/* CPU time is sent as a count of samples with their period, which is what backends expect. */
static void choose_columns(struct encoder *encoder)
{
	const struct export_window *window = encoder->window;

	VEC_PUSH(&encoder->columns,
		 (struct column){ .value = window->profile->unit == UNIT_SAMPLES ? COLUMN_COUNT
										 : COLUMN_WEIGHT });
	for (size_t value = COLUMN_FIRST_EXTRA; value < window->columns.len; value++)
		VEC_PUSH(&encoder->columns, (struct column){ .value = value });
}

static void write_requests(struct encoder *encoder, const struct export_rows *rows, push_requests *requests)
{
	unsigned int part = 0;

	start_request(encoder);
	VEC_EACH(row, &rows->rows) {
		bool is_last = row == &VEC_LAST(&rows->rows);
		bool ends_process = is_last || row[1].origin.group != row->origin.group;

		write_samples(encoder, row, rows->values.items + row->first_value);
		if (ends_process || is_full(encoder)) {
			write_resource(encoder, row->origin.group, part);
			part = ends_process ? 0 : part + 1;
			if (is_last || part || is_full(encoder)) {
				end_request(encoder, requests);
				start_request(encoder);
			}
		}
	}
}

static void encoder_free(struct encoder *encoder)
{
	VEC_EACH(column, &encoder->columns)
		buffer_free(&column->samples);
	VEC_FREE(&encoder->columns);
	buffer_free(&encoder->request);
	dictionary_free(&encoder->dictionary);
	interner_free(&encoder->attributes);
	INTERNED_FREE(&encoder->stacks);
	buffer_free(&encoder->stack_table);
	buffer_free(&encoder->message);
	buffer_free(&encoder->part);
	buffer_free(&encoder->list);
}

void otlp_encode(const struct export_window *window, const struct otlp_settings *settings,
		 push_requests *requests)
{
	const struct profile *profile = window->profile;
	CLEANUP(encoder_free) struct encoder encoder = { .window = window, .settings = settings };
	AUTO_FREE struct export_origin *origins = xcalloc(profile->threads.len, sizeof(*origins));
	CLEANUP(export_rows_free) struct export_rows rows;

	for (thread_id id = 0; id < profile->threads.len; id++)
		origins[id] = (struct export_origin){ profile->threads.items[id].process, id };
	export_rows_add_up(&rows, window, origins);
	dictionary_init(&encoder.dictionary, window);
	choose_columns(&encoder);
	write_requests(&encoder, &rows, requests);
}
