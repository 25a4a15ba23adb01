/*
 * Reads the stacks that bcc's profile, offcputime and stackcount print without -f. Every line is indented:
 *
 *     FRAME
 *     --                  with -d, after the kernel's frames
 *     FRAME
 *     -   COMM (PID)      from stackcount "COMM [PID]", or nothing
 *         COUNT
 */
#include "base/clock.h"
#include "base/text.h"
#include "formats/imported/import.h"
#include "formats/imported/imported.h"
#include "formats/imported/printed_stack.h"
#include "io/input_lines.h"

#define SAMPLING "Sampling at "
#define NO_BANNER 0 /* the series of the stacks before the first banner */
#define MIN_WAIT_SHARE 0.9

struct bcc_reader {
	struct import import;
	size_t unfinished;
	uint32_t series;
	size_t wait_entries; /* before any banner, those that look like offcputime's */

	printed_stack stack;
	size_t kernel_frames;
	uint32_t pid;
	string_id comm;
	bool has_task;
	bool has_dash;
	bool lacks_callers;
};

struct survey {
	bool is_after_indented;
	bool is_bcc;
};

static bool is_banner(const char *line)
{
	return (text_starts_with(line, "Sampling ") || text_starts_with(line, "Tracing ")) &&
	       (text_ends_with(line, " to end.") || text_ends_with(line, " secs."));
}

static bool is_count(const char *text)
{
	return *text && !text[strspn(text, DIGITS)];
}

static struct error *survey_line(void *context, char *line, size_t len)
{
	struct survey *survey = context;
	size_t indent = strspn(line, BLANKS);

	survey->is_bcc |= is_banner(line);
	/* A bare address from perf script may look like a count too. */
	survey->is_bcc |=
		indent && survey->is_after_indented && is_count(line + indent) && len < PERF_ADDRESS_COLUMNS;
	if (len)
		survey->is_after_indented = indent;
	return NULL;
}

bool bcc_recognise(const char *head, size_t len)
{
	struct survey survey = { 0 };

	input_peek_lines(head, len, survey_line, &survey);
	return survey.is_bcc;
}

/* The tool's first line is all that says what the counts are. */
static void read_banner(struct bcc_reader *reader, const char *line)
{
	struct profile *profile = reader->import.profile;
	struct import_series series = { .is_preferred = true };
	const char *name = "cpu-clock";

	if (text_starts_with(line, SAMPLING)) {
		char *unit;
		uint64_t hertz = strtoull(line + strlen(SAMPLING), &unit, 10);

		series.period_ns = hertz && text_starts_with(unit, " Hertz") ? NS_PER_SECOND / hertz : 0;
	} else if (strstr(line, " time (us)")) {
		series = (struct import_series){ .unit = UNIT_MICROSECONDS, .lacks_states = true };
		name = "off-cpu";
	} else if (text_starts_with(line, "Tracing ")) {
		series = (struct import_series){ .unit = UNIT_EVENTS };
		name = "calls";
	}

	AUTO_FREE char *key = xasprintf("%s %llu", name, (unsigned long long)series.period_ns);

	series.key = profile_string(profile, key);
	series.name = profile_string(profile, name);
	reader->series = import_series(&reader->import, series);
}

/* Reads "COMM (PID)" or "COMM [PID]", with the given opening bracket. */
static bool read_task(struct bcc_reader *reader, const char *text, char bracket)
{
	const char *open = strrchr(text, bracket);
	size_t digits = open ? strspn(open + 1, DIGITS) : 0;

	if (!digits || open == text || open[-1] != ' ' || strlen(open) != digits + 2)
		return false;
	reader->pid = strtoul(open + 1, NULL, 10);
	reader->comm = interner_add_bytes(&reader->import.profile->strings, text,
					  input_trimmed_len(text, open - text));
	reader->has_task = true;
	reader->has_dash = bracket == '(';
	return true;
}

static void start_entry(struct bcc_reader *reader)
{
	reader->stack.len = reader->kernel_frames = reader->pid = reader->comm = 0;
	reader->has_task = reader->has_dash = reader->lacks_callers = false;
}

static bool is_wait(const struct bcc_reader *reader)
{
	VEC_EACH(frame, &reader->stack) {
		const char *name = profile_text(reader->import.profile, frame->function.name);

		if (!strcmp(name, "__schedule") || !strcmp(name, "schedule") ||
		    text_starts_with(name, "finish_task_switch"))
			return reader->has_dash;
	}
	return false;
}

/* The id is a process's or a thread's, depending on the tool. */
static struct error *end_entry(struct bcc_reader *reader, const char *count)
{
	struct profile *profile = reader->import.profile;
	struct import_sample sample = {
		.key = { .thread = import_thread(&reader->import, reader->pid, reader->comm, 0, reader->comm),
			 .cpu = NO_CPU },
		.series = reader->series,
		.time_ns = IMPORT_NO_TIME,
		.weight = strtod(count, NULL),
	};
	stack_id root = reader->lacks_callers
				? profile_stack(profile, 0, profile_label(profile, INCOMPLETE_FRAME_NAME))
				: 0;

	reader->wait_entries += reader->series == NO_BANNER && is_wait(reader);
	printed_stack_find_kernel(&reader->stack, profile, 0);
	sample.key.stack = printed_stack_take(&reader->stack, profile, root);
	start_entry(reader);
	return import_add(&reader->import, sample);
}

static struct error *read_frame(struct bcc_reader *reader, char *text)
{
	if (reader->has_task) {
		reader->unfinished++;
		start_entry(reader);
	}
	if (!strcmp(text, "--")) {
		while (reader->kernel_frames < reader->stack.len)
			reader->stack.items[reader->kernel_frames++].function.kind = KIND_KERNEL;
		return NULL;
	}
	if (!strcmp(text, "[Missed User Stack]")) {
		reader->lacks_callers = true;
		return NULL;
	}
	/* Some versions print names as Python prints bytes. */
	if (text_starts_with(text, "b'") && text_ends_with(text + 2, "'")) {
		text += 2;
		text[strlen(text) - 1] = '\0';
	}
	if (starts_with_address(text) && strpbrk(text, BLANKS))
		return printed_stack_add_addressed(&reader->stack, reader->import.profile, text);
	return printed_stack_add(&reader->stack, reader->import.profile, text);
}

static struct error *read_line(void *context, char *line, size_t len)
{
	struct bcc_reader *reader = context;
	char *text = line + strspn(line, BLANKS);

	if (!len || !strcmp(line, "Detaching...") || !strcmp(line, "^C"))
		return NULL;
	if (is_banner(line)) {
		read_banner(reader, line);
		start_entry(reader);
		return NULL;
	}
	if (text == line) {
		import_skip_line(&reader->import, line);
		return NULL;
	}
	if (text_starts_with(text, "waker: ") || text_starts_with(text, "target: "))
		return error_hint(
			error_new(
				"it is the output of bcc's offwaketime or wakeuptime, with two tasks to a stack"),
			"run that tool with -f, for folded stacks");
	if (is_count(text))
		return end_entry(reader, text);
	if (text_starts_with(text, "- ") ? read_task(reader, text + 1 + strspn(text + 1, BLANKS), '(')
					 : read_task(reader, text, '['))
		return NULL;
	return read_frame(reader, text);
}

/* The offcputime of libbpf-tools prints no banner. Its stacks end in the scheduler, unless they were lost. */
static void infer_waits(struct bcc_reader *reader)
{
	struct import_series *series = &reader->import.series.items[NO_BANNER];

	if ((double)reader->wait_entries < MIN_WAIT_SHARE * (double)series->samples)
		return;
	series->name = profile_string(reader->import.profile, "off-cpu");
	series->unit = UNIT_MICROSECONDS;
	series->lacks_states = true;
}

static void bcc_reader_free(struct bcc_reader *reader)
{
	import_free(&reader->import);
	VEC_FREE(&reader->stack);
}

struct error *bcc_read(struct input *in, struct profile *profile)
{
	CLEANUP(bcc_reader_free) struct bcc_reader reader = { .import = { .in = in, .profile = profile } };

	import_series(&reader.import, (struct import_series){ 0 });
	TRY(input_read_lines(in, read_line, &reader));
	reader.unfinished += reader.stack.len || reader.has_task;
	if (reader.unfinished)
		input_warn(in, "stacks that are cut short have no count, and are left out: %zu",
			   reader.unfinished);
	infer_waits(&reader);
	import_finish(&reader.import);
	return NULL;
}
