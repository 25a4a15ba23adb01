/*
 * Pyroscope makes a series for each combination of labels, including those of samples, so pids and threads
 * are left out. It stores the good profiles of a request even if it refuses the request, so each request has
 * one profile: a repeat then stores nothing twice.
 */
#include "export/pyroscope.h"

#include <ctype.h>

#include "base/text.h"
#include "export/dictionary.h"
#include "export/http/encoding.h"
#include "formats/pprof/schema.h"
#include "io/json_write.h"
#include "io/protobuf.h"
#include "profile/measure.h"

#define PUSH_PATH "/push.v1.PusherService/Push"

/* Pyroscope's default limits. */
#define MAX_STACKS 16000
#define MAX_DEPTH 1000
#define MAX_LABELS 30 /* of a series, with those of its samples */

#define RENAMED_PREFIX "label_"

static bool read_answer(const struct http_response *response, struct buffer *reason)
{
	buffer_puts(reason, buffer_text(&response->body));
	return false;
}

static const struct push_protocol protocol = {
	.failure = "cannot push",
	.retries_any_5xx = true,
	.url_hint = "base URL, such as http://pyroscope:4040",
	.credentials_hint = "check the token, or the user and password, and the tenant",
	.authority_hint = "give --push-ca FILE",
	.read_answer = read_answer,
};

static char *basic_authorization(const char *user, const char *password)
{
	AUTO_FREE char *pair = xasprintf("%s:%s", user, password);
	struct buffer header = { 0 };

	buffer_puts(&header, "Authorization: Basic ");
	base64_append(&header, pair, strlen(pair));
	return buffer_take(&header);
}

struct error *pyroscope_open(const struct pyroscope_settings *settings, struct push_server *server)
{
	const char *secret = settings->token ? settings->token : settings->password;
	http_headers *headers = &server->endpoint.headers;

	*server = (struct push_server){ .protocol = &protocol, .endpoint.authorities = settings->ca_file };
	if (secret)
		VEC_PUSH(&server->secrets, xstrdup(secret));
	VEC_PUSH(headers, xstrdup("Content-Type: application/json"));
	if (settings->token)
		VEC_PUSH(headers, xasprintf("Authorization: Bearer %s", settings->token));
	if (settings->user)
		VEC_PUSH(headers, basic_authorization(settings->user, settings->password));
	if (settings->tenant)
		VEC_PUSH(headers, xasprintf("X-Scope-OrgID: %s", settings->tenant));

	struct error *error =
		push_make_url(&protocol, "--push", settings->url, PUSH_PATH, &server->endpoint.url);

	return strchr(settings->url, '@')
		       ? error_hint(error,
				    "give --push-user, and --push-password-file or EBPROF_PUSH_PASSWORD")
		       : error;
}

/* A row's group is its series, and its source is the name of its program, or 0. */
struct encoder {
	const struct export_window *window;
	const push_labels *labels;
	struct interner series;   /* the labels of each, as JSON */
	VEC(size_t) label_counts; /* by series */
	VEC(size_t) columns;      /* those that are sent */
	struct dictionary dictionary;
	struct buffer pprof, message, part;
	bool has_left_out_labels;
};

static const char *profile_type(const struct export_window *window)
{
	const struct profile *profile = window->profile;

	if (profile->memory.kind == MEMORY_HEAP)
		return "memory";
	return profile->unit == UNIT_SAMPLES ? "process_cpu" : window->period_type.name;
}

static void label_series(const struct encoder *encoder, const struct profile_process *process,
			 push_labels *labels)
{
	const struct profile *profile = encoder->window->profile;
	const struct profile_container *container = &profile->containers.items[process->container];
	AUTO_FREE char *service = export_service_name(profile, process);
	AUTO_FREE char *id = export_container_id(profile, process->container);

	push_labels_set(labels, "__name__", profile_type(encoder->window));
	/*
	 * Otherwise Pyroscope takes allocations for totals since the start, and subtracts the last window's.
	 */
	if (profile->memory.kind)
		push_labels_set(labels, "__delta__", "false");
	push_labels_set(labels, "service_name", service);
	push_labels_set(labels, "host", profile_text(profile, process->host));
	push_labels_set(labels, "container", profile_text(profile, container->name ?: container->id));
	push_labels_set(labels, "pod", profile_text(profile, container->pod));
	push_labels_set(labels, "namespace", profile_text(profile, container->pod_namespace));
	VEC_EACH(label, encoder->labels)
		push_labels_set(labels, label->name, label->value);
	/* It comes last, so that no --label can put two containers in one series. */
	push_labels_set(labels, "container_id", id);
}

/*
 * Processes whose labels come out equal are added up: as two profiles, one would be dropped as a duplicate.
 */
static struct export_origin find_origin(struct encoder *encoder, const struct profile_process *process)
{
	CLEANUP(push_labels_free) push_labels labels = { 0 };
	CLEANUP(buffer_free) struct buffer json = { 0 };
	struct output out;

	label_series(encoder, process, &labels);
	output_open_memory(&out, &json, false);
	VEC_EACH(label, &labels) {
		AUTO_FREE char *value = label_text_from(label->value, MAX_LABEL_VALUE_BYTES);

		output_printf(&out, "%s{\"name\":\"%s\"", label == labels.items ? "" : ",", label->name);
		json_write_text_member(&out, "value", value);
		output_putc(&out, '}');
	}
	error_free(output_commit(&out));

	uint32_t series = interner_add(&encoder->series, json.data);
	bool has_programs = process->container || push_labels_find(encoder->labels, "service_name");

	if (series == encoder->label_counts.len)
		VEC_PUSH(&encoder->label_counts, labels.len);
	return (struct export_origin){ series, has_programs ? process->name : 0 };
}

static void add_up(struct encoder *encoder, struct export_rows *rows)
{
	const struct profile *profile = encoder->window->profile;
	AUTO_FREE struct export_origin *by_process = xcalloc(profile->processes.len, sizeof(*by_process));
	AUTO_FREE struct export_origin *by_thread = xcalloc(profile->threads.len, sizeof(*by_thread));

	for (process_id id = 0; id < profile->processes.len; id++)
		by_process[id] = find_origin(encoder, &profile->processes.items[id]);
	for (thread_id id = 0; id < profile->threads.len; id++)
		by_thread[id] = by_process[profile->threads.items[id].process];
	export_rows_add_up(rows, encoder->window, by_thread);
}

/* A label of the program's own is renamed if its name is taken or not allowed. */
static char *name_sample_label(const struct encoder *encoder, const char *key)
{
	static const char *const own[] = { "service_name", "host",      "container", "container_id",
					   "pod",          "namespace", "process",   "state" };
	AUTO_FREE char *name = label_name_from(key);
	bool is_taken = !*name || isdigit((unsigned char)*name) || text_starts_with(name, "__") ||
			push_labels_find(encoder->labels, name);

	for (size_t i = 0; i < ARRAY_LEN(own); i++)
		is_taken |= !strcmp(name, own[i]);
	return xasprintf("%s%.*s", is_taken ? RENAMED_PREFIX : "",
			 (int)(MAX_LABEL_NAME_BYTES - strlen(RENAMED_PREFIX)), name);
}

/* The names of the labels that the sample at hand has so far. */
struct sample_names {
	uint32_t names[MAX_LABELS];
	size_t len, room;
};

static void put_label(struct encoder *encoder, struct sample_names *sample, const char *name,
		      const char *text)
{
	if (!*text || push_labels_find(encoder->labels, name))
		return;

	AUTO_FREE char *value = label_text_from(text, MAX_LABEL_VALUE_BYTES);
	uint32_t key = dictionary_text(&encoder->dictionary, name);
	bool has_room = sample->len < sample->room;

	for (size_t i = 0; i < sample->len; i++)
		has_room &= sample->names[i] != key;
	encoder->has_left_out_labels |= !has_room;
	if (!has_room)
		return;
	sample->names[sample->len++] = key;
	protobuf_put_number(&encoder->part, LABEL_KEY, key);
	protobuf_put_number(&encoder->part, LABEL_TEXT, dictionary_text(&encoder->dictionary, value));
	protobuf_put_message(&encoder->message, SAMPLE_LABEL, &encoder->part);
}

/* Pyroscope ignores a label that is a number. */
static void put_labels(struct encoder *encoder, const struct export_row *row)
{
	const struct profile *profile = encoder->window->profile;
	struct sample_names sample = { .room = MAX_LABELS - encoder->label_counts.items[row->origin.group] };

	put_label(encoder, &sample, "process", profile_text(profile, row->origin.source));
	if (encoder->window->has_states)
		put_label(encoder, &sample, "state", thread_state_name(row->state));
	for (label_id id = row->labels; id; id = export_next_label(profile, profile->labels.items[id].rest)) {
		const struct sample_label *label = &profile->labels.items[id];
		AUTO_FREE char *name = name_sample_label(encoder, profile_text(profile, label->key));

		put_label(encoder, &sample, name, profile_text(profile, label->text));
	}
}

static void emit(struct encoder *encoder, unsigned int field)
{
	protobuf_put_message(&encoder->pprof, field, &encoder->message);
}

static void write_sample(struct encoder *encoder, const struct export_row *row, const int64_t *values)
{
	dictionary_put_stack(&encoder->dictionary, row->stack, &encoder->part);
	protobuf_put_message(&encoder->message, SAMPLE_LOCATIONS, &encoder->part);
	VEC_EACH(column, &encoder->columns)
		protobuf_put_varint(&encoder->part, values[*column]);
	protobuf_put_message(&encoder->message, SAMPLE_VALUES, &encoder->part);
	put_labels(encoder, row);
	emit(encoder, PPROF_SAMPLE);
}

static void write_type(struct encoder *encoder, unsigned int field, struct export_type type)
{
	protobuf_put_number(&encoder->message, VALUE_TYPE_NAME,
			    dictionary_text(&encoder->dictionary, type.name));
	protobuf_put_number(&encoder->message, VALUE_TYPE_UNIT,
			    dictionary_text(&encoder->dictionary, type.unit));
	emit(encoder, field);
}

static void write_header(struct encoder *encoder, unsigned int part)
{
	const struct export_window *window = encoder->window;

	VEC_EACH(column, &encoder->columns)
		write_type(encoder, PPROF_SAMPLE_TYPE, window->columns.items[*column]);
	write_type(encoder, PPROF_PERIOD_TYPE, window->period_type);
	protobuf_put_number(&encoder->pprof, PPROF_PERIOD, window->period);
	protobuf_put_number(&encoder->pprof, PPROF_TIME_NS, export_part_time(window, part));
	protobuf_put_number(&encoder->pprof, PPROF_DURATION_NS, profile_recorded_ns(window->profile));
}

static void write_mapping(struct encoder *encoder, size_t id, const struct dictionary_mapping *mapping)
{
	struct buffer *message = &encoder->message;

	protobuf_put_number(message, MAPPING_ID, id);
	protobuf_put_number(message, MAPPING_START, mapping->range.start);
	protobuf_put_number(message, MAPPING_LIMIT, mapping->range.end);
	protobuf_put_number(message, MAPPING_FILE_OFFSET, mapping->range.file_offset);
	protobuf_put_number(message, MAPPING_PATH, mapping->path);
	protobuf_put_number(message, MAPPING_BUILD_ID, mapping->build_id);
	for (unsigned int field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINED_FRAMES; field++)
		protobuf_put_number(message, field, true);
	emit(encoder, PPROF_MAPPING);
}

/* Code outside any module gets a nameless mapping, so that the server does not try to symbolize it. */
static void write_tables(struct encoder *encoder)
{
	const struct dictionary *dictionary = &encoder->dictionary;
	struct buffer *message = &encoder->message;
	size_t nameless = dictionary->mappings.len + 1;

	VEC_EACH(mapping, &dictionary->mappings)
		write_mapping(encoder, mapping - dictionary->mappings.items + 1, mapping);
	write_mapping(encoder, nameless, &(struct dictionary_mapping){ 0 });
	VEC_EACH(location, &dictionary->locations) {
		protobuf_put_number(message, LOCATION_ID, location - dictionary->locations.items + 1);
		protobuf_put_number(message, LOCATION_MAPPING, location->mapping ?: nameless);
		protobuf_put_number(message, LOCATION_ADDRESS, location->address);
		dictionary_put_lines(dictionary, location, LOCATION_LINE, message);
		emit(encoder, PPROF_LOCATION);
	}
	VEC_EACH(function, &dictionary->functions) {
		protobuf_put_number(message, FUNCTION_ID, function - dictionary->functions.items + 1);
		protobuf_put_number(message, FUNCTION_NAME, function->name);
		protobuf_put_number(message, FUNCTION_SYSTEM_NAME, function->marked_name);
		protobuf_put_number(message, FUNCTION_FILE, function->file);
		protobuf_put_number(message, FUNCTION_START_LINE, function->start_line);
		emit(encoder, PPROF_FUNCTION);
	}
	dictionary_put_strings(dictionary, PPROF_STRING, &encoder->pprof);
}

static void add_request(struct encoder *encoder, uint32_t series, push_requests *requests)
{
	CLEANUP(buffer_free) struct buffer packed = { 0 };
	CLEANUP(buffer_free) struct buffer json = { 0 };
	uint8_t id[REQUEST_ID_BYTES];

	request_make_id(id);
	request_append_gzip(&packed, &encoder->pprof);
	buffer_printf(&json, "{\"series\":[{\"labels\":[%s],\"samples\":[{\"ID\":\"",
		      interner_text(&encoder->series, series));
	for (size_t i = 0; i < sizeof(id); i++)
		buffer_printf(&json, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", id[i]);
	buffer_puts(&json, "\",\"rawProfile\":\"");
	base64_append(&json, packed.data, packed.len);
	buffer_puts(&json, "\"}]}]}");
	push_requests_add(requests, &json, encoder->pprof.len);
}

/* Fills a profile with the rows from `first` on. Returns the next row. */
static size_t write_profile(struct encoder *encoder, const struct export_rows *rows, size_t first,
			    unsigned int part)
{
	const struct export_row *items = rows->rows.items;
	size_t at = first;

	buffer_truncate(&encoder->pprof, 0);
	dictionary_clear(&encoder->dictionary);
	write_header(encoder, part);
	for (; at < rows->rows.len && items[at].origin.group == items[first].origin.group &&
	       at - first < MAX_STACKS && encoder->pprof.len + encoder->dictionary.bytes < FULL_REQUEST_BYTES;
	     at++)
		write_sample(encoder, &items[at], rows->values.items + items[at].first_value);
	write_tables(encoder);
	return at;
}

static void choose_columns(struct encoder *encoder)
{
	const struct export_window *window = encoder->window;
	/* Without a sampling rate the weight is the count. Memory has counts of its own. */
	bool has_count = !window->profile->memory.kind &&
			 strcmp(window->columns.items[COLUMN_WEIGHT].name, "samples") != 0;

	for (size_t column = has_count ? COLUMN_COUNT : COLUMN_WEIGHT; column < window->columns.len; column++)
		VEC_PUSH(&encoder->columns, column);
}

bool pyroscope_encode(const struct export_window *window, const push_labels *labels, push_requests *requests)
{
	struct encoder encoder = { .window = window, .labels = labels };
	CLEANUP(export_rows_free) struct export_rows rows;
	unsigned int part = 0;

	dictionary_init(&encoder.dictionary, window);
	encoder.dictionary.max_depth = MAX_DEPTH;
	encoder.dictionary.marks_kinds = true;
	choose_columns(&encoder);
	add_up(&encoder, &rows);
	for (size_t at = 0; at < rows.rows.len;) {
		uint32_t series = rows.rows.items[at].origin.group;

		part = at && rows.rows.items[at - 1].origin.group == series ? part + 1 : 0;
		at = write_profile(&encoder, &rows, at, part);
		add_request(&encoder, series, requests);
	}
	interner_free(&encoder.series);
	VEC_FREE(&encoder.label_counts);
	VEC_FREE(&encoder.columns);
	dictionary_free(&encoder.dictionary);
	buffer_free(&encoder.pprof);
	buffer_free(&encoder.message);
	buffer_free(&encoder.part);
	return !encoder.has_left_out_labels;
}
