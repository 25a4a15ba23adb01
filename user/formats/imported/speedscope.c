/* Reads speedscope's JSON: shared frames, and for each thread a list of stacks or of calls and returns. */
#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "formats/imported/import.h"
#include "formats/imported/imported.h"
#include "profile/values.h"

struct open_call {
	uint64_t frame; /* its index in the file */
	stack_id stack;
};

struct speedscope_reader {
	struct import import;
	VEC(frame_id) frames;

	/* Of the thread that is being read. */
	struct import_sample sample;
	double us_per_unit; /* 0 if its unit is not a time */
	double now;
	VEC(struct open_call) calls;
};

bool speedscope_recognise(const struct json *root)
{
	return json_member(root, "profiles") && json_member(json_member(root, "shared"), "frames");
}

/* The format does not say what kind of code a frame is. */
static void guess_language(struct profile *profile, struct profile_function *function)
{
	static const struct {
		const char *ending;
		const char *language;
		enum code_kind kind;
	} scripts[] = {
		{ ".py", "python", KIND_INTERPRETED },
		{ ".rb", "ruby", KIND_INTERPRETED },
		{ ".php", "php", KIND_INTERPRETED },
		{ ".js", "javascript", KIND_JIT },
	};

	for (size_t i = 0; i < ARRAY_LEN(scripts); i++) {
		if (text_ends_with(profile_text(profile, function->file), scripts[i].ending)) {
			function->kind = scripts[i].kind;
			function->language = profile_string(profile, scripts[i].language);
		}
	}
}

static struct error *read_frames(struct speedscope_reader *reader, const struct json *array)
{
	struct profile *profile = reader->import.profile;

	for (const struct json *item = json_first_item(array); item; item = item->next) {
		const char *name = json_text(json_member(item, "name"));
		struct profile_function function = {
			.name = profile_string(profile, name && *name ? name : "(anonymous)"),
			.file = profile_string(profile, json_text(json_member(item, "file")))
		};

		guess_language(profile, &function);

		struct profile_frame frame = { .address = NO_ADDRESS,
					       .function = profile_function(profile, function),
					       .line = json_number(json_member(item, "line")).whole };

		if (!name)
			break;
		VEC_PUSH(&reader->frames, profile_frame(profile, frame));
	}
	return reader->frames.len == json_length(array)
		       ? NULL
		       : error_new("shared.frames has a frame without a name");
}

static struct error *read_unit(struct speedscope_reader *reader, const char *unit)
{
	static const struct {
		const char *name;
		double us;
	} times[] = {
		{ "nanoseconds", 1e-3 }, { "microseconds", 1 }, { "milliseconds", 1e3 }, { "seconds", 1e6 }
	};
	struct profile *profile = reader->import.profile;
	struct import_series series = { .key = profile_string(profile, "samples") };

	reader->us_per_unit = 0;
	for (size_t i = 0; i < ARRAY_LEN(times); i++)
		if (!strcmp(unit, times[i].name))
			reader->us_per_unit = times[i].us;
	if (reader->us_per_unit) {
		series = (struct import_series){ .key = profile_string(profile, "time"),
						 .unit = UNIT_MICROSECONDS,
						 .lacks_states = true,
						 .is_preferred = true };
	} else if (!strcmp(unit, "bytes")) {
		series.key = series.name = profile_string(profile, "space" VALUE_UNIT_SEPARATOR "bytes");
		series.unit = UNIT_EVENTS;
	} else if (strcmp(unit, "none") != 0) {
		return error_new("its unit '%.40s' is unknown", unit);
	}
	reader->sample.series = import_series(&reader->import, series);
	return NULL;
}

/* Times are kept to the nanosecond, without the errors of floating-point differences. */
static struct error *add_weight(struct speedscope_reader *reader, stack_id stack, double weight)
{
	double ns = weight * reader->us_per_unit * NS_PER_US;

	reader->sample.key.stack = stack;
	reader->sample.weight = reader->us_per_unit ? (ns >= 1 ? round(ns) : ns) / NS_PER_US : weight;
	return import_add(&reader->import, reader->sample);
}

static struct error *add_callee(struct speedscope_reader *reader, struct json_number frame, size_t depth,
				stack_id *stack)
{
	if (!frame.is_whole || frame.whole >= reader->frames.len)
		return error_new("it names a frame that is not there");
	*stack = profile_stack(reader->import.profile, *stack, reader->frames.items[frame.whole]);
	return input_check_depth(depth);
}

static struct error *read_sample(struct speedscope_reader *reader, const struct json *array,
				 struct json_number weight)
{
	struct cursor frames = json_cells(array);
	stack_id stack = 0;

	if (!array || array->type != JSON_ARRAY)
		return error_new("it is not a list of frames");
	if (!weight.is_known)
		return error_new("its weight is not a number");
	for (size_t depth = 1; cursor_left(&frames); depth++)
		TRY(add_callee(reader, json_next(&frames), depth, &stack));
	return add_weight(reader, stack, weight.real);
}

/* Tools leave out the samples of an idle thread, so the weights do not add up to times. */
static struct error *read_sampled(struct speedscope_reader *reader, const struct json *thread)
{
	const struct json *samples = json_member(thread, "samples"), *array = json_member(thread, "weights");
	const struct json *sample = json_first_item(samples);
	struct cursor weights = json_cells(array);

	if (json_length(samples) != json_length(array))
		return error_new("it has %zu samples, but %zu weights", json_length(samples),
				 json_length(array));
	for (size_t i = 0; i < json_length(samples); i++, sample = sample->next)
		TRY(error_wrap(read_sample(reader, sample, json_next(&weights)), "samples[%zu]", i));
	return NULL;
}

/* Charges the time up to `at` to the calls that are open. */
static struct error *advance(struct speedscope_reader *reader, double at)
{
	double start = reader->now, start_ns = start * reader->us_per_unit * NS_PER_US;

	if (!(at >= start))
		return error_new("it is earlier than the event before it");
	reader->now = at;
	if (!reader->calls.len)
		return NULL;
	if (reader->us_per_unit && start_ns >= 0 && start_ns < (double)IMPORT_MAX_NS)
		reader->sample.time_ns = llround(start_ns);
	return add_weight(reader, VEC_LAST(&reader->calls).stack, at - start);
}

static struct error *read_event(struct speedscope_reader *reader, const struct json *event)
{
	const char *type = json_text(json_member(event, "type")) ?: "";
	struct json_number at = json_number(json_member(event, "at")),
			   frame = json_number(json_member(event, "frame"));
	struct open_call call = { frame.whole, reader->calls.len ? VEC_LAST(&reader->calls).stack : 0 };

	if (!at.is_known)
		return error_new("it has no time");
	TRY(advance(reader, at.real));
	if (!strcmp(type, "O")) {
		TRY(add_callee(reader, frame, reader->calls.len + 1, &call.stack));
		VEC_PUSH(&reader->calls, call);
		return NULL;
	}
	if (strcmp(type, "C") != 0)
		return error_new("its type is neither O nor C");
	if (!reader->calls.len || !frame.is_whole || VEC_LAST(&reader->calls).frame != frame.whole)
		return error_new("it closes a frame that is not the last one opened");
	reader->calls.len--;
	return NULL;
}

static struct error *read_evented(struct speedscope_reader *reader, const struct json *thread)
{
	const struct json *events = json_member(thread, "events"), *event = json_first_item(events);
	struct json_number end = json_number(json_member(thread, "endValue"));

	reader->now = -INFINITY;
	reader->calls.len = 0;
	for (size_t i = 0; i < json_length(events); i++, event = event->next) {
		if (!event)
			return error_new("events has an item that is not an event");
		TRY(error_wrap(read_event(reader, event), "events[%zu]", i));
	}
	return end.real > reader->now ? advance(reader, end.real) : NULL;
}

static struct error *read_thread(struct speedscope_reader *reader, const struct json *thread)
{
	const char *type = json_text(json_member(thread, "type")) ?: "";
	string_id name = profile_string(reader->import.profile, json_text(json_member(thread, "name")));

	reader->sample =
		(struct import_sample){ .key = { .thread = import_thread(&reader->import, 0, 0, 0, name),
						 .cpu = NO_CPU },
					.time_ns = IMPORT_NO_TIME };
	TRY(read_unit(reader, json_text(json_member(thread, "unit")) ?: "none"));
	if (!strcmp(type, "sampled"))
		return read_sampled(reader, thread);
	if (!strcmp(type, "evented"))
		return read_evented(reader, thread);
	return error_new("its type is neither sampled nor evented");
}

static void speedscope_reader_free(struct speedscope_reader *reader)
{
	import_free(&reader->import);
	VEC_FREE(&reader->frames);
	VEC_FREE(&reader->calls);
}

struct error *speedscope_read(struct input *in, const struct json *root, struct profile *profile)
{
	CLEANUP(speedscope_reader_free)
	struct speedscope_reader reader = { .import = { .in = in, .profile = profile } };
	size_t index = 0;

	profile->target = profile_string(profile, json_text(json_member(root, "name")));
	TRY(read_frames(&reader, json_member(json_member(root, "shared"), "frames")));
	for (const struct json *thread = json_first_item(json_member(root, "profiles")); thread;
	     thread = thread->next)
		TRY(error_wrap(read_thread(&reader, thread), "profiles[%zu]", index++));
	import_finish(&reader.import);
	return NULL;
}
