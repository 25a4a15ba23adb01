/* Reads pprof: chooses the value that becomes the weight, and turns labels back into tasks. Other values and
 * labels are kept as they are. */
#include "formats/pprof/read.h"

#include "base/clock.h"
#include "formats/folded/folded.h"
#include "formats/pprof/pprof.h"
#include "io/input.h"
#include "profile/measure.h"
#include "profile/values.h"

#define MAX_BYTES (512 << 20)  /* its string table may come last, so a file is held whole */
#define MAX_FRAMES_PER_BYTE 64 /* one byte can name a location of many inlined calls, again and again */
#define MAX_NUMBER_BYTES 32
#define NO_COLUMN SIZE_MAX

/* How a sample's values become its weight and count. */
struct weighing {
	size_t columns;
	size_t weight_column;
	size_t count_column;
	size_t samples_column; /* the count column if its type is "samples": it is no extra value */
	double multiplier;
	double divisor;
};

struct sample_reader {
	struct pprof_reader *reader;
	struct weighing weighing;
	VEC(frame_id) frames; /* of the sample at hand, its leaf first */
	uint64_t frames_left;
};

/*
 * Text can parse as protobuf by chance. It is told apart by a first line that ends in a count, or by having
 * no control bytes.
 */
bool pprof_recognise(const char *head, size_t len)
{
	struct cursor message = cursor_over(head, len);
	struct protobuf_field field;
	size_t fields = 0, small_bytes = 0, blank_at;

	if (folded_ends_in_number(head, strcspn(head, "\r\n"), &blank_at))
		return false;
	for (size_t i = 0; i < MIN(len, 64); i++)
		small_bytes += (uint8_t)head[i] < '\t';
	for (; fields < 2 && protobuf_next(&message, &field); fields++) {
		bool is_varint = !field.is_delimited && cursor_left(&field.bytes);

		if (field.number >= PPROF_FIELD_LIMIT ||
		    !(field.is_delimited || (is_varint && field.number > PPROF_STRING)))
			return false;
	}
	return fields && small_bytes;
}

struct value_type {
	const char *name;
	const char *unit;
};

static const char *text_at(struct pprof_reader *reader, uint64_t index)
{
	return profile_text(reader->profile, pprof_string(reader, index));
}

static struct value_type read_type(struct pprof_reader *reader, struct cursor message)
{
	struct pprof_record record = pprof_record(reader, message);

	return (struct value_type){ text_at(reader, record.field[VALUE_TYPE_NAME]),
				    text_at(reader, record.field[VALUE_TYPE_UNIT]) };
}

/* As pprof does: the default type, else the last. */
static struct value_type choose_type(struct pprof_reader *reader, const char *wanted,
				     struct weighing *weighing)
{
	struct value_type chosen = { "", "" };
	struct cursor rest = reader->whole, bytes;

	for (; pprof_next(reader, &rest, PPROF_SAMPLE_TYPE, &bytes); weighing->columns++) {
		struct value_type type = read_type(reader, bytes);

		if (!strcmp(type.unit, "count") && weighing->count_column == NO_COLUMN) {
			weighing->count_column = weighing->columns;
			if (!strcmp(type.name, "samples"))
				weighing->samples_column = weighing->columns;
		}
		if (!*wanted || strcmp(chosen.name, wanted) != 0) {
			chosen = type;
			weighing->weight_column = weighing->columns;
		}
	}
	return chosen;
}

static bool counts_samples(struct value_type type)
{
	return (!*type.name || !strcmp(type.name, "samples")) &&
	       (!*type.unit || !strcmp(type.unit, "count") || !strcmp(type.unit, "samples"));
}

static void read_memory_period(struct profile *profile, struct value_type type, uint64_t period)
{
	if (strcmp(type.unit, "bytes") != 0 || period > INT64_MAX)
		return;
	if (!strcmp(type.name, PPROF_RESIDENT_PERIOD))
		profile->memory.kind = MEMORY_RESIDENT;
	if (profile->memory.kind || !strcmp(type.name, PPROF_HEAP_PERIOD))
		profile->memory.sample_bytes = period;
}

static struct weighing read_facts(struct pprof_reader *reader)
{
	struct profile *profile = reader->profile;
	struct pprof_record record = pprof_record(reader, reader->whole);
	struct weighing weighing = {
		.count_column = NO_COLUMN, .samples_column = NO_COLUMN, .multiplier = 1, .divisor = 1
	};
	struct value_type type =
		choose_type(reader, text_at(reader, record.field[PPROF_DEFAULT_SAMPLE_TYPE]), &weighing);
	struct cursor rest = reader->whole, bytes;
	struct value_type period_type = pprof_next(reader, &rest, PPROF_PERIOD_TYPE, &bytes)
						? read_type(reader, bytes)
						: (struct value_type){ "", "" };
	double period_ns = value_ns_per_unit(period_type.unit) * (double)record.field[PPROF_PERIOD];
	double value_ns = value_ns_per_unit(type.unit);

	profile->period_ns = period_ns > 1 && period_ns < 0x1p62 ? (uint64_t)period_ns : 0;
	profile->start_unix_ns = record.field[PPROF_TIME_NS] <= INT64_MAX ? record.field[PPROF_TIME_NS] : 0;
	profile->duration_ns =
		record.field[PPROF_DURATION_NS] <= INT64_MAX ? record.field[PPROF_DURATION_NS] : 0;
	if (!strcmp(type.unit, PPROF_MILLIONTHS)) {
		type.unit = "count";
		weighing.divisor = PPROF_MILLION;
	}
	if (value_ns > 0) {
		bool is_sampled = profile->period_ns && !strcmp(type.name, "cpu");

		profile->unit = is_sampled ? UNIT_SAMPLES : UNIT_MICROSECONDS;
		profile->event = profile_string(profile, is_sampled ? "cpu-clock" : type.name);
		profile->lacks_states = !event_is_cpu_time(type.name); /* until a sample has a state */
		weighing.multiplier = value_ns;
		weighing.divisor = (double)(is_sampled ? profile->period_ns : NS_PER_US);
	} else if (!counts_samples(type)) {
		AUTO_FREE char *event = value_event_name(*type.name ? type.name : "value", type.unit);

		read_memory_period(profile, period_type, record.field[PPROF_PERIOD]);
		profile->unit = UNIT_EVENTS;
		profile->event = profile_string(profile, event);
	} else if (profile->period_ns && *period_type.name && !event_is_cpu_time(period_type.name)) {
		profile->event = profile_string(profile, period_type.name);
		profile->lacks_states = true;
	}
	return weighing;
}

static bool is_extra(const struct weighing *weighing, size_t column)
{
	return column < weighing->columns && column != weighing->weight_column &&
	       column != weighing->samples_column;
}

static struct error *read_extra_types(struct pprof_reader *reader, const struct weighing *weighing)
{
	struct profile *profile = reader->profile;
	struct cursor rest = reader->whole, bytes;

	for (size_t column = 0; pprof_next(reader, &rest, PPROF_SAMPLE_TYPE, &bytes); column++) {
		struct value_type type = read_type(reader, bytes);

		if (!is_extra(weighing, column))
			continue;
		TRY(input_check_limit(profile->extra_values.len + 1, MAX_EXTRA_VALUES, "extra values"));
		profile_add_extra_value(profile, profile_string(profile, type.name),
					profile_string(profile, type.unit));
	}
	return NULL;
}

struct task {
	struct profile_container container;
	struct profile_process process;
	struct profile_thread thread;
};

static struct sample_label read_label(struct pprof_reader *reader, struct cursor message)
{
	struct pprof_record record = pprof_record(reader, message);
	struct sample_label label = { .key = pprof_string(reader, record.field[LABEL_KEY]),
				      .text = pprof_string(reader, record.field[LABEL_TEXT]) };

	if (!label.text) {
		label.number = (int64_t)record.field[LABEL_NUMBER];
		label.unit = pprof_string(reader, record.field[LABEL_UNIT]);
	}
	return label;
}

/* False for a label that the model has no field for. */
static bool apply_label(struct pprof_reader *reader, const struct sample_label *label, struct task *task,
			struct sample_key *key)
{
	const char *name = profile_text(reader->profile, label->key);
	string_id string = label->text;
	const char *text = profile_text(reader->profile, string);
	uint32_t number = !string                                              ? (uint64_t)label->number
			  : strnlen(text, MAX_NUMBER_BYTES) < MAX_NUMBER_BYTES ? strtoul(text, NULL, 10)
									       : 0;
	const struct {
		const char *name;
		uint32_t *place;
		uint32_t value;
	} labels[] = {
		{ "host", &task->process.host, string },
		{ "container", &task->container.name, string },
		{ "container_id", &task->container.id, string },
		{ "pod", &task->container.pod, string },
		{ "namespace", &task->container.pod_namespace, string },
		{ "cgroup", &task->process.cgroup, string },
		{ "process", &task->process.name, string },
		{ "thread", &task->thread.name, string },
		{ "pid", &task->process.pid, number },
		{ "tid", &task->thread.tid, number },
	};

	for (size_t i = 0; i < ARRAY_LEN(labels); i++) {
		if (!strcmp(name, labels[i].name)) {
			*labels[i].place = labels[i].value;
			return true;
		}
	}
	for (enum thread_state state = 0; state < STATE_COUNT && !strcmp(name, "state"); state++) {
		if (!strcmp(text, thread_state_name(state)) && reader->profile->unit == UNIT_MICROSECONDS) {
			key->state = state;
			reader->profile->lacks_states = false;
			return true;
		}
	}
	if (strcmp(name, "cpu") != 0)
		return false;
	key->cpu = number;
	return true;
}

static struct error *read_labels(struct pprof_reader *reader, struct cursor sample,
				 struct profile_total *total)
{
	struct sample_label others[MAX_SAMPLE_LABELS];
	size_t count = 0;
	struct task task = { 0 };
	struct cursor bytes;

	while (pprof_next(reader, &sample, SAMPLE_LABEL, &bytes)) {
		struct sample_label label = read_label(reader, bytes);

		TRY(pprof_charge(reader, PPROF_MESSAGE_WORK));
		if (apply_label(reader, &label, &task, &total->key))
			continue;
		TRY(input_check_limit(count + 1, MAX_SAMPLE_LABELS, "labels"));
		others[count++] = label;
	}
	while (count--) {
		others[count].rest = total->labels;
		total->labels = profile_sample_label(reader->profile, others[count]);
	}
	if (task.container.name || task.container.id)
		task.container.host = task.process.host;
	task.process.container = profile_container(reader->profile, task.container);
	task.thread.process = profile_process(reader->profile, task.process);
	total->key.thread = profile_thread(reader->profile, task.thread);
	return NULL;
}

static struct error *add_location(struct sample_reader *samples, uint64_t id)
{
	struct pprof_reader *reader = samples->reader;
	uint64_t run = hashmap_get(&reader->locations, id);
	uint32_t start = run >> 32, len = run;

	if (!run)
		pprof_note_damage(reader, "a sample names a location that is not there");
	if (len > samples->frames_left)
		return error_new("its stacks pass the limit of %d frames for each byte", MAX_FRAMES_PER_BYTE);
	samples->frames_left -= len;
	for (uint32_t i = 0; i < len; i++)
		VEC_PUSH(&samples->frames, reader->frames.items[start + i]);
	return input_check_depth(samples->frames.len);
}

static struct error *read_stack(struct sample_reader *samples, struct cursor sample, stack_id *stack)
{
	struct cursor ids;

	while (pprof_next(samples->reader, &sample, SAMPLE_LOCATIONS, &ids))
		while (cursor_left(&ids) && !samples->reader->damage)
			TRY(add_location(samples, cursor_uleb(&ids)));
	TRY(pprof_charge(samples->reader, samples->frames.len));
	while (samples->frames.len)
		*stack = profile_stack(samples->reader->profile, *stack,
				       samples->frames.items[--samples->frames.len]);
	return NULL;
}

static struct error *read_values(struct sample_reader *samples, struct cursor sample,
				 struct profile_total *total, double *extras)
{
	const struct weighing *weighing = &samples->weighing;
	struct cursor values;
	size_t column = 0;

	while (pprof_next(samples->reader, &sample, SAMPLE_VALUES, &values)) {
		for (; cursor_left(&values) && column <= weighing->columns; column++) {
			int64_t value = (int64_t)cursor_uleb(&values);

			if (column == weighing->weight_column)
				total->weight = (double)value * weighing->multiplier / weighing->divisor;
			if (column == weighing->count_column)
				total->count = MIN(MAX(value, 1), 1LL << 40);
			if (is_extra(weighing, column))
				*extras++ = (double)value;
		}
	}
	if (column != weighing->columns)
		pprof_note_damage(samples->reader, "a sample does not have one value for each sample type");
	if (total->weight < 0)
		return error_hint(error_new("a sample's value is negative, as in a comparison"),
				  "to compare two profiles, use: ebprof diff BEFORE AFTER");
	return total->weight > INPUT_MAX_WEIGHT ? error_new("a sample's value is too large") : NULL;
}

static struct error *read_samples(struct sample_reader *samples)
{
	struct pprof_reader *reader = samples->reader;
	struct cursor rest = reader->whole, sample;

	while (pprof_next(reader, &rest, PPROF_SAMPLE, &sample)) {
		struct profile_total total = { .key.cpu = NO_CPU, .count = 1 };
		double extras[MAX_EXTRA_VALUES];

		TRY(read_values(samples, sample, &total, extras));
		TRY(read_stack(samples, sample, &total.key.stack));
		TRY(read_labels(reader, sample, &total));
		if (total.weight == 0)
			total.count = 0;
		if (!reader->damage)
			profile_add_total_with(reader->profile, total, extras);
	}
	if (!profile_weight_count(reader->profile))
		reader->profile->lacks_states = false;
	return reader->damage ? error_new("it is damaged pprof: %s", reader->damage) : NULL;
}

/* Counts the messages as they arrive, so that a file which is past a limit is not read to its end. */
static struct error *read_whole(struct pprof_reader *reader, struct input *in)
{
	size_t counted = 0, messages = 0, types = 0;

	for (;;) {
		struct cursor rest = cursor_over(in->text.data + counted, in->text.len - counted);
		struct protobuf_field field;

		for (; protobuf_next(&rest, &field); messages++) {
			counted = in->text.len - cursor_left(&rest);
			types += field.number == PPROF_SAMPLE_TYPE;
		}
		reader->work = in->text.len + messages * PPROF_MESSAGE_WORK;
		TRY(pprof_charge(reader, 0));
		TRY(input_check_limit(types - MIN(types, 2), MAX_EXTRA_VALUES, "extra values"));
		if (in->has_ended)
			break;
		if (in->text.len > MAX_BYTES)
			return error_new("it is larger than the limit for pprof, %d MiB", MAX_BYTES >> 20);
		TRY(input_fill(in));
	}
	reader->whole = cursor_over(in->text.data, in->text.len);
	return NULL;
}

static struct error *read_profile(struct sample_reader *samples, struct input *in)
{
	TRY(read_whole(samples->reader, in));
	TRY(pprof_read_tables(samples->reader));
	samples->frames_left = in->text.len * MAX_FRAMES_PER_BYTE;
	samples->weighing = read_facts(samples->reader);
	TRY(read_extra_types(samples->reader, &samples->weighing));
	return read_samples(samples);
}

struct error *pprof_read(struct input *in, struct profile *profile)
{
	struct pprof_reader reader = { .profile = profile, .in = in };
	struct sample_reader samples = { .reader = &reader };
	struct error *error = read_profile(&samples, in);

	VEC_FREE(&samples.frames);
	VEC_FREE(&reader.strings);
	VEC_FREE(&reader.frames);
	hashmap_free(&reader.locations);
	return error;
}
