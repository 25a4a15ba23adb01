#include "random_profile.h"

#include <inttypes.h>
#include <math.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/hash.h"

#define MAX_RANDOM_VALUES 3

struct maker {
	struct profile *profile;
	uint64_t state;
	bool has_labels;
};

static uint64_t below(struct maker *maker, uint64_t limit)
{
	return hash_word(++maker->state) % limit;
}

static string_id any_name(struct maker *maker)
{
	static const char *const names[] = {
		"main",       "work",      "parse",       "read",         "a;b",
		"<b>\"x\"&y", "tab\there", "line\nbreak", "\033[2J",      "back\\slash",
		"naïve 😀",    "worker 2",  "#include",    "f(int, char)", "{closure}",
	};

	return profile_string(maker->profile, names[below(maker, ARRAY_LEN(names))]);
}

static frame_id any_frame(struct maker *maker, const struct profile_frame *caller)
{
	struct profile *profile = maker->profile;
	struct profile_module module = { any_name(maker), any_name(maker),
					 profile_string(profile, "0123abcd") };
	struct profile_function function = {
		.name = any_name(maker),
		.module = below(maker, 3) ? profile_module(profile, module) : 0,
		.file = below(maker, 2) ? any_name(maker) : 0,
		.kind = below(maker, KIND_LABEL),
		.flags = below(maker, 4) ? 0 : below(maker, 4),
		.language = below(maker, 2) ? any_name(maker) : 0,
	};
	struct profile_frame frame = { below(maker, 4) ? hash_word(maker->state) >> below(maker, 64)
						       : NO_ADDRESS,
				       profile_function(profile, function), .line = below(maker, 4) };

	if (frame.address != NO_ADDRESS && function.module && below(maker, 3)) {
		uint64_t page = frame.address & ~0xfffULL;

		frame.mapping = profile_mapping(
			profile, (struct profile_mapping){ page, page + 0xfff + (page < INT64_MAX),
							   below(maker, 2) << 12 });
		frame.symbol_offset = frame.address % 16;
		frame.symbol_size = 16 + below(maker, 2);
	}
	if (caller && !below(maker, 4)) {
		frame.address = caller->address;
		frame.mapping = caller->mapping;
		frame.symbol_offset = caller->symbol_offset;
		frame.symbol_size = caller->symbol_size;
		frame.inline_depth = caller->inline_depth + 1;
	}
	return profile_frame(profile, frame);
}

static void add_stacks(struct maker *maker)
{
	struct profile *profile = maker->profile;

	profile_stack(profile, 0, profile_label(profile, INCOMPLETE_FRAME_NAME));
	for (size_t i = below(maker, 40); i; i--) {
		stack_id parent = below(maker, profile->stacks.len);
		struct profile_frame caller =
			profile->frames.items[parent ? profile->stacks.items[parent].frame : 0];

		profile_stack(profile, parent, any_frame(maker, parent > 1 ? &caller : NULL));
	}
}

static void add_threads(struct maker *maker)
{
	struct profile *profile = maker->profile;
	struct profile_container container = {
		any_name(maker),
		any_name(maker),
		any_name(maker),
		any_name(maker),
		any_name(maker),
		any_name(maker),
		1,
		2,
		3,
		4,
		5,
		6,
		0,
		true,
		below(maker, 2),
		{ 7, 8, 9, 10, 11, 12, 13, 14, true },
	};

	profile_container(profile, container);
	for (size_t i = 1 + below(maker, 4); i; i--) {
		struct profile_process process = { hash_word(maker->state), 1 + below(maker, 3),
						   any_name(maker),         any_name(maker),
						   any_name(maker),         any_name(maker),
						   below(maker, 2) };
		process_id id = profile_process(profile, process);

		for (size_t j = 1 + below(maker, 3); j; j--)
			profile_thread(profile,
				       (struct profile_thread){ id, 1 + below(maker, 4), any_name(maker) });
	}
}

static label_id any_labels(struct maker *maker)
{
	label_id list = 0;

	for (size_t i = maker->has_labels ? below(maker, 4) : 0; i; i--) {
		struct sample_label label = { .key = any_name(maker), .rest = list };

		if (below(maker, 2)) {
			label.text = any_name(maker);
		} else {
			label.number = (int64_t)hash_word(maker->state) >> below(maker, 64);
			label.unit = below(maker, 2) ? any_name(maker) : 0;
		}
		list = profile_sample_label(maker->profile, label);
	}
	return list;
}

/* Each profile has its own choice of them, in its own order. */
static void add_extra_values(struct maker *maker)
{
	static const char *const types[MAX_RANDOM_VALUES][2] = { { "alloc_space", "bytes" },
								 { "alloc_objects", "count" },
								 { "a \"b\"", "" } };
	struct profile *profile = maker->profile;

	for (size_t i = 0, first = below(maker, MAX_RANDOM_VALUES); i < MAX_RANDOM_VALUES; i++) {
		const char *const *type = types[(first + i) % MAX_RANDOM_VALUES];

		if (below(maker, 2))
			profile_add_extra_value(profile, profile_string(profile, type[0]),
						profile_string(profile, type[1]));
	}
}

static void add_sample(struct maker *maker, size_t stack_count)
{
	struct profile *profile = maker->profile;
	struct profile_sample sample = {
		.key = { below(maker, profile->threads.len), below(maker, stack_count),
			 below(maker, 5) ? below(maker, 4) : NO_CPU, STATE_RUNNING, 0 },
		.count = 1,
		.time_ns = below(maker, profile->duration_ns),
		.weight = profile->unit == UNIT_SAMPLES ? 1 : (double)(1 + below(maker, 5000)),
	};

	if (profile->unit == UNIT_MICROSECONDS && below(maker, 2)) {
		sample.key.state = 1 + below(maker, STATE_COUNT - 1);
		sample.key.flags = below(maker, 2);
		sample.count += below(maker, 3);
		sample.weight /= below(maker, 4) ? 8 : 7;

		AUTO_FREE char *label = xasprintf("[%s]", thread_state_name(sample.key.state));

		sample.key.stack = profile_stack(profile, sample.key.stack, profile_label(profile, label));
	}

	double values[MAX_RANDOM_VALUES];

	for (size_t i = 0; i < MAX_RANDOM_VALUES; i++)
		values[i] = below(maker, 3) ? (double)below(maker, 1000) - 10 : 0;
	if (below(maker, 5))
		profile_add_sample_with(profile, sample, any_labels(maker), values);
	else
		profile_add_total_with(
			profile, (struct profile_total){ .key = sample.key, .labels = any_labels(maker) },
			values);
}

struct profile *random_profile(uint64_t seed)
{
	static const char *const events[] = { "cpu-clock", "wall", "page-faults" };
	struct profile *profile = profile_new();
	struct maker maker = { profile, seed << 32, seed % 4 != 0 };

	profile->unit = seed % ARRAY_LEN(events);
	profile->event = profile_string(profile, events[profile->unit]);
	profile->period_ns = profile->unit == UNIT_EVENTS ? 0 : NS_PER_SECOND / (below(&maker, 2) ? 99 : 999);
	profile->start_unix_ns = 1700000000 * NS_PER_SECOND + below(&maker, 60 * NS_PER_SECOND);
	profile->duration_ns = NS_PER_SECOND + below(&maker, NS_PER_SECOND);
	profile->target = any_name(&maker);
	profile->system = any_name(&maker);
	profile->arch = any_name(&maker);
	profile->stats = (struct profile_stats){ 1, 2, 3, 4, 5, 6, 7, any_name(&maker), 0 };
	profile->max_samples = below(&maker, 2) ? SIZE_MAX : below(&maker, 50);
	add_extra_values(&maker);
	add_stacks(&maker);
	add_threads(&maker);
	for (size_t i = below(&maker, 100), stack_count = profile->stacks.len; i; i--)
		add_sample(&maker, stack_count);
	return profile;
}

static void put_texts(struct buffer *text, const struct profile *profile, const string_id *ids, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buffer_printf(text, "%s|", profile_text(profile, ids[i]));
}

static void put_numbers(struct buffer *text, const uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buffer_printf(text, "%" PRIu64 "|", numbers[i]);
}

#define TEXTS(...) \
	put_texts(text, profile, (string_id[]){ __VA_ARGS__ }, ARRAY_LEN(((string_id[]){ __VA_ARGS__ })))
#define NUMBERS(...) put_numbers(text, (uint64_t[]){ __VA_ARGS__ }, ARRAY_LEN(((uint64_t[]){ __VA_ARGS__ })))

static void put_key(struct buffer *text, const struct profile *profile, struct sample_key key)
{
	struct profile_thread thread = profile->threads.items[key.thread];
	struct profile_process process = profile->processes.items[thread.process];
	struct profile_container box = profile->containers.items[process.container];

	TEXTS(thread.name, process.name, process.cmdline, process.host, process.cgroup, box.name, box.id,
	      box.runtime, box.pod, box.pod_namespace, box.host);
	NUMBERS(thread.tid, process.pid, process.start_ns, key.cpu, key.state, key.flags, box.usage_ns,
		box.quota_millicores, box.periods, box.throttled_periods, box.throttled_ns, box.pressure_ns,
		box.has_cpu_figures, box.has_pressure);
	for (stack_id stack = key.stack; stack; stack = profile->stacks.items[stack].parent) {
		struct profile_frame frame = profile->frames.items[profile->stacks.items[stack].frame];
		struct profile_function function = profile->functions.items[frame.function];
		struct profile_module module = profile->modules.items[function.module];
		struct profile_mapping mapping = profile->mappings.items[frame.mapping];

		TEXTS(function.name, function.file, function.language, module.name, module.path,
		      module.build_id);
		NUMBERS(frame.address, frame.line, frame.inline_depth, function.kind, function.flags,
			mapping.start, mapping.end, mapping.file_offset, frame.symbol_offset,
			frame.symbol_size);
	}
}

static void put_labels(struct buffer *text, const struct profile *profile, label_id list)
{
	for (; list; list = profile->labels.items[list].rest) {
		struct sample_label label = profile->labels.items[list];

		TEXTS(label.key, label.text, label.unit);
		NUMBERS(label.number);
	}
}

static void put_facts(struct buffer *text, const struct profile *profile)
{
	const struct profile_stats *stats = &profile->stats;

	TEXTS(profile->event, profile->target, profile->system, profile->arch, stats->hint);
	NUMBERS(profile->unit, profile->period_ns, profile->start_unix_ns, profile->duration_ns,
		stats->samples, stats->lost, stats->incomplete, stats->frames, stats->named_frames,
		stats->own_cpu_ns, stats->queued_ns);
	VEC_EACH(value, &profile->extra_values)
		TEXTS(value->type, value->unit);
}

static int compare_lines(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

char *canonical_text(const struct profile *profile)
{
	VEC(char *) lines = { 0 };
	struct buffer text = { 0 };

	for (size_t i = 0; i < profile_entry_count(profile); i++) {
		struct profile_total entry = profile_weight_at(profile, i);

		put_key(&text, profile, entry.key);
		buffer_printf(&text, "%" PRIu64 "|%a|%a", entry.count, entry.weight, entry.longest);
		put_labels(&text, profile, entry.labels);
		for (size_t value = 0; value < profile->extra_values.len; value++)
			buffer_printf(&text, "|%a", profile_value_at(profile, i, value));
		if (i < profile->samples.len)
			buffer_printf(&text, "|at %" PRIu64, profile->samples.items[i].time_ns);
		VEC_PUSH(&lines, buffer_take(&text));
	}
	VEC_SORT(&lines, compare_lines);
	put_facts(&text, profile);
	VEC_EACH(line, &lines) {
		buffer_printf(&text, "\n%s", *line);
		free(*line);
	}
	VEC_FREE(&lines);
	return buffer_take(&text);
}

double sum_of_value(const struct profile *profile, const char *type)
{
	for (size_t value = 0; value < profile->extra_values.len; value++) {
		double sum = 0;

		if (strcmp(profile_text(profile, profile->extra_values.items[value].type), type) != 0)
			continue;
		for (size_t i = 0; i < profile_entry_count(profile); i++)
			sum += profile_value_at(profile, i, value);
		return sum;
	}
	return NAN;
}
