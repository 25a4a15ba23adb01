/*
 * Reads the maps that bpftrace prints, if their keys have stacks. A stack starts a new line, and a comma ends
 * it:
 *
 *     @name[KEY, KEY,
 *         FRAME
 *     ,
 *         FRAME
 *     , KEY]: VALUE
 */
#include "base/text.h"
#include "formats/imported/import.h"
#include "formats/imported/imported.h"
#include "formats/imported/printed_stack.h"
#include "io/input_lines.h"

#define NAME_LETTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define KEYS_END "]:"

struct bpftrace_reader {
	struct import import;
	size_t unfinished;
	size_t other_values; /* stacks whose value is not one number */

	bool is_in_entry;
	uint32_t series;
	size_t key_count;
	stack_id keys;        /* those that are not stacks, as the outermost frames */
	printed_stack kernel; /* its kernel stack, which a script may put before or after the others */
	printed_stack frames;
	size_t stack_start; /* in `frames`, of the stack that is being read */
};

/* The length of "@name" if the line starts an entry, or 0. */
static size_t map_name_len(const char *line)
{
	size_t len = line[0] == '@' ? 1 + strspn(line + 1, NAME_LETTERS) : 0;

	return line[len] == '[' ? len : 0;
}

static struct error *survey_line(void *is_bpftrace, char *line, size_t len)
{
	bool starts_stack = map_name_len(line) && strchr("[,", line[len - 1]);
	bool is_banner = (text_starts_with(line, "Attaching ") && text_ends_with(line, "...")) ||
			 (text_starts_with(line, "Attached ") &&
			  (text_ends_with(line, " probe") || text_ends_with(line, " probes")));

	*(bool *)is_bpftrace |= starts_stack || is_banner;
	return NULL;
}

bool bpftrace_recognise(const char *head, size_t len)
{
	bool is_bpftrace = false;

	input_peek_lines(head, len, survey_line, &is_bpftrace);
	return is_bpftrace;
}

/* Nothing says what a map counts. The one without a name is what the usual one-liners count samples in. */
static void start_entry(struct bpftrace_reader *reader, const char *line, size_t name_len)
{
	string_id name = interner_add_bytes(&reader->import.profile->strings, line, name_len);
	struct import_series series = { .key = name, .is_preferred = name_len == 1, .is_ignored = true };

	if (name_len > 1) {
		series.name = name;
		series.unit = UNIT_EVENTS;
	}
	reader->unfinished += reader->is_in_entry;
	reader->is_in_entry = true;
	reader->series = import_series(&reader->import, series);
	reader->keys = 0;
	reader->key_count = reader->kernel.len = reader->frames.len = reader->stack_start = 0;
}

static void end_stack(struct bpftrace_reader *reader)
{
	printed_stack *frames = &reader->frames;

	if (printed_stack_find_kernel(frames, reader->import.profile, reader->stack_start)) {
		VEC_APPEND(&reader->kernel, frames->items + reader->stack_start,
			   frames->len - reader->stack_start);
		frames->len = reader->stack_start;
	}
	reader->stack_start = frames->len;
}

static struct error *end_entry(struct bpftrace_reader *reader, const char *value)
{
	struct profile *profile = reader->import.profile;
	struct import_sample sample = { .key = { .thread = import_thread(&reader->import, 0, 0, 0, 0),
						 .cpu = NO_CPU },
					.series = reader->series,
					.time_ns = IMPORT_NO_TIME };
	bool has_stack = reader->frames.len || reader->kernel.len;

	reader->is_in_entry = false;
	value += strspn(value, BLANKS);
	if (!*value || value[strspn(value, DIGITS)]) {
		reader->other_values += has_stack;
		return NULL;
	}
	TRY(input_check_depth(reader->key_count + reader->frames.len + reader->kernel.len));
	reader->import.series.items[reader->series].is_ignored &= !has_stack;
	sample.weight = strtod(value, NULL);
	sample.key.stack = printed_stack_take(&reader->frames, profile, reader->keys);
	sample.key.stack = printed_stack_take(&reader->kernel, profile, sample.key.stack);
	return import_add(&reader->import, sample);
}

/* Reads what lies between stacks: other keys, and perhaps the entry's end. */
static struct error *read_keys(struct bpftrace_reader *reader, char *text)
{
	struct profile *profile = reader->import.profile;
	char *end = NULL;

	end_stack(reader);
	TRY(input_check_depth(reader->kernel.len));
	for (char *at = text; (at = strstr(at, KEYS_END)); at++)
		end = at;
	if (end)
		*end = '\0';
	for (char *key; (key = strsep(&text, ","));) {
		key += strspn(key, BLANKS);
		if (!*key)
			continue;
		TRY(input_check_depth(++reader->key_count));
		reader->keys = profile_stack(profile, reader->keys, profile_label(profile, key));
	}
	return end ? end_entry(reader, end + strlen(KEYS_END)) : import_check_growth(&reader->import);
}

static struct error *read_line(void *context, char *line, size_t len)
{
	struct bpftrace_reader *reader = context;
	size_t name_len = map_name_len(line);
	char *text = line + strspn(line, BLANKS);

	if (name_len) {
		start_entry(reader, line, name_len);
		return read_keys(reader, line + name_len + 1);
	}
	if (!len || text_starts_with(line, "Attach"))
		return NULL;
	if (reader->is_in_entry && (*text == ',' || *text == ']'))
		return read_keys(reader, text);
	if (!reader->is_in_entry || text == line) {
		import_skip_line(&reader->import, line);
		return NULL;
	}
	/* ustack(perf) and ustack(raw) start with an address. Otherwise a name has an offset, so it is never
	 * one. */
	if (starts_with_address(text))
		return printed_stack_add_addressed(&reader->frames, reader->import.profile, text);
	return printed_stack_add(&reader->frames, reader->import.profile, text);
}

static void bpftrace_reader_free(struct bpftrace_reader *reader)
{
	import_free(&reader->import);
	VEC_FREE(&reader->kernel);
	VEC_FREE(&reader->frames);
}

struct error *bpftrace_read(struct input *in, struct profile *profile)
{
	CLEANUP(bpftrace_reader_free)
	struct bpftrace_reader reader = { .import = { .in = in, .profile = profile } };
	bool has_stacks = false;

	TRY(input_read_lines(in, read_line, &reader));
	reader.unfinished += reader.is_in_entry;
	VEC_EACH(series, &reader.import.series)
		has_stacks |= !series->is_ignored;
	if (!has_stacks)
		return error_hint(
			error_new("it is bpftrace's output, but %s",
				  reader.unfinished ? "is cut short before its first count"
				  : reader.other_values
					  ? "its stacks have histograms or statistics, not one number each"
					  : "none of its maps has stacks"),
			"count or sum by stack: @[kstack, ustack, comm] = count()");
	if (reader.unfinished)
		input_warn(in, "stacks that are cut short have no count, and are left out: %zu",
			   reader.unfinished);
	if (reader.other_values)
		input_warn(in, "stacks whose value is not one number are left out: %zu", reader.other_values);
	import_finish(&reader.import);
	return NULL;
}
