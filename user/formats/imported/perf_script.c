/*
 * Reads the text of `perf script`: for each sample a header, then its frames and a blank line, if it has any.
 */
#include <inttypes.h>

#include "base/hashmap.h"
#include "base/text.h"
#include "formats/folded/folded.h"
#include "formats/imported/import.h"
#include "formats/imported/imported.h"
#include "formats/imported/perf_header.h"
#include "formats/imported/printed_stack.h"
#include "io/input_lines.h"
#include "profile/measure.h"

#define INLINED_SUFFIX " (inlined)"

enum line_kind {
	LINE_BLANK,
	LINE_COMMENT,
	LINE_HEADER,
	LINE_FRAME,
	LINE_OTHER, /* a source line, a header that has only the task, or a message */
};

/* What the first lines of a file are. */
struct survey {
	size_t certain_headers, headers, frames, folded_lines;
};

struct perf_reader {
	struct import import;
	bool has_certain_headers;
	bool has_events;
	bool has_modules;
	bool has_call_graphs;
	struct hashmap process_names;  /* by pid: one more than the string_id */
	struct hashmap roots;          /* the names of the outermost frames of whole stacks */
	struct buffer doubtful_header; /* the last line, if frames after it would make it a header */
	uint64_t damaged;

	bool is_in_sample;
	bool is_after_blank;
	bool has_frame_lines;
	struct import_sample sample;
	printed_stack stack;
};

static enum line_kind classify(const char *line, struct perf_header *header)
{
	const char *text = line + strspn(line, BLANKS);
	bool could_be_frame = text > line && starts_with_address(text);

	if (!*text)
		return LINE_BLANK;
	if (line[0] == '#' && (!line[1] || line[1] == ' '))
		return LINE_COMMENT;
	if (could_be_frame && line[0] == '\t')
		return LINE_FRAME;
	perf_header_parse(line, header);

	/* A frame whose tab became spaces is indented further than the address of a sample without a call
	 * graph. */
	bool is_only_frame =
		header->frame == text && text + strcspn(text, BLANKS) - line > PERF_ADDRESS_COLUMNS;

	if (header->is_certain || (header->frame && !is_only_frame))
		return LINE_HEADER;
	return could_be_frame ? LINE_FRAME : LINE_OTHER;
}

static struct error *survey_line(void *context, char *line, size_t len)
{
	struct survey *survey = context;
	struct perf_header header;
	enum line_kind kind = classify(line, &header);
	size_t blank_at;

	if (kind == LINE_HEADER && header.time_ns != IMPORT_NO_TIME && !strchr(line, ';'))
		survey->certain_headers++;
	else if (kind != LINE_COMMENT && folded_ends_in_number(line, len, &blank_at) &&
		 blank_at > strspn(line, BLANKS))
		survey->folded_lines++;
	else if (kind == LINE_HEADER)
		++*(header.is_certain ? &survey->certain_headers : &survey->headers);
	else if (kind == LINE_FRAME && len >= PERF_ADDRESS_COLUMNS)
		survey->frames++;
	return NULL;
}

bool perf_script_recognise(const char *head, size_t len)
{
	struct survey survey = { 0 };

	input_peek_lines(head, len, survey_line, &survey);
	return survey.certain_headers + survey.headers + survey.frames >= MAX(survey.folded_lines, 1);
}

/* Cuts "cycles:ppp" and "cpu_core/cycles/u" down to "cycles". A tracepoint keeps its colon. */
static char *plain_event_name(char *event)
{
	char *slash = strchr(event, '/'), *colon = strrchr(event, ':');

	if (colon && !colon[1 + strspn(colon + 1, "ukhpPGHSDIWebR")])
		*colon = '\0';
	if (!slash)
		return event;

	/* The name is before the slashes, as in cycles/period=9/, or between them, after a processor's
	 * counters. */
	bool is_processor = text_starts_with(event, "cpu/") || text_starts_with(event, "cpu_");
	char *term_end = slash + 1 + strcspn(slash + 1, "=,/");

	if (is_processor && *term_end != '=') {
		*term_end = '\0';
		return slash + 1;
	}
	if (!is_processor && *term_end == '=')
		*slash = '\0';
	return event;
}

static struct import_series describe_event(struct profile *profile, const char *name, uint64_t period)
{
	bool is_cycles = !strcmp(name, "cycles") || !strcmp(name, "cpu-cycles");
	bool is_cpu = is_cycles || !*name || event_is_cpu_time(name);

	/* The period of cycles varies from sample to sample, and perf report weighs by it. */
	if (!is_cpu || (period && !event_is_cpu_time(name)))
		return (struct import_series){ .name = profile_string(profile, name),
					       .unit = UNIT_EVENTS,
					       .is_preferred = is_cpu };
	return (struct import_series){ .name = is_cycles ? 0 : profile_string(profile, name),
				       .period_ns = period < IMPORT_MAX_NS ? period : 0,
				       .is_preferred = true };
}

/* A processor with two kinds of core has each event twice, and the two are added up. */
static uint32_t find_series(struct perf_reader *reader, const struct perf_header *header)
{
	struct profile *profile = reader->import.profile;
	const char *text = header->event.text ?: "";
	int skipped = text_starts_with(text, "cpu_atom/") ? strlen("cpu_atom") : 0;
	AUTO_FREE char *event = xasprintf("%s%.*s", skipped ? "cpu_core" : "",
					  (int)header->event.len - skipped, text + skipped);
	string_id key = profile_string(profile, event);
	struct import_series series = describe_event(profile, plain_event_name(event), header->period);

	series.key = key;
	return import_series(&reader->import, series);
}

/* By default perf prints no pid, and then the threads of one name count as a process. */
static thread_id find_thread(struct perf_reader *reader, const struct perf_header *header)
{
	string_id comm = interner_add_bytes(&reader->import.profile->strings, header->comm.text ?: "",
					    header->comm.len);

	if (!header->pid || header->pid == header->tid || !hashmap_get(&reader->process_names, header->pid))
		hashmap_put(&reader->process_names, header->pid, comm + 1ULL);
	return import_thread(&reader->import, header->pid,
			     hashmap_get(&reader->process_names, header->pid) - 1, header->tid, comm);
}

/* A line that was cut, or that a message broke into, has no module. Its name may be wrong, and so may its
 * callers. */
static bool drop_damaged_frames(struct perf_reader *reader)
{
	for (size_t i = 0; i < reader->stack.len; i++) {
		if (reader->has_modules && !reader->stack.items[i].names_module) {
			reader->stack.len = i;
			return true;
		}
		reader->has_modules |= reader->stack.items[i].names_module;
	}
	return false;
}

/* Editors drop the blank line that ends the last stack. The stack is taken as whole if its root is a known
 * one. */
static bool is_cut_short(const struct perf_reader *reader)
{
	return reader->has_call_graphs && !reader->is_after_blank && reader->roots.len &&
	       (!reader->stack.len || !hashmap_get(&reader->roots, VEC_LAST(&reader->stack).function.name));
}

static struct error *end_sample(struct perf_reader *reader, bool is_last)
{
	struct profile *profile = reader->import.profile;
	stack_id root = 0;

	if (!reader->is_in_sample)
		return NULL;
	if (drop_damaged_frames(reader) || (is_last && is_cut_short(reader))) {
		root = profile_stack(profile, 0, profile_label(profile, INCOMPLETE_FRAME_NAME));
		reader->damaged++;
	} else if (reader->stack.len) {
		hashmap_put(&reader->roots, VEC_LAST(&reader->stack).function.name, 1);
	}
	reader->sample.key.stack = printed_stack_take(&reader->stack, profile, root);
	reader->is_in_sample = false;
	return import_add(&reader->import, reader->sample);
}

static struct error *read_header(struct perf_reader *reader, const struct perf_header *header)
{
	struct profile *profile = reader->import.profile;

	TRY(end_sample(reader, false));
	if (header->record) {
		if (text_starts_with(header->record, "LOST lost "))
			profile->stats.lost += strtoul(header->record + strlen("LOST lost "), NULL, 10);
		return NULL;
	}

	uint32_t series = find_series(reader, header);
	uint64_t period_ns = reader->import.series.items[series].period_ns;
	bool has_weight =
		header->period && (period_ns || reader->import.series.items[series].unit == UNIT_EVENTS);

	reader->sample = (struct import_sample){
		.key = { .thread = find_thread(reader, header), .cpu = header->cpu },
		.series = series,
		.time_ns = header->time_ns,
		.weight = has_weight ? (double)header->period / (double)MAX(period_ns, 1) : 1,
	};
	reader->is_in_sample = true;
	reader->has_frame_lines = false;
	if (!header->frame)
		return NULL;

	AUTO_FREE char *frame = xstrdup(header->frame);

	return printed_stack_add_addressed(&reader->stack, profile, frame);
}

static struct error *read_frame(struct perf_reader *reader, char *line)
{
	if (!reader->has_certain_headers && (!reader->is_in_sample || reader->is_after_blank)) {
		struct perf_header header;

		perf_header_parse(buffer_text(&reader->doubtful_header), &header);
		TRY(read_header(reader, &header));
		buffer_truncate(&reader->doubtful_header, 0);
	}
	if (!reader->is_in_sample) {
		import_skip_line(&reader->import, line);
		return NULL;
	}
	/* Before a call graph, an address in the header is that of data. */
	if (!reader->has_frame_lines)
		reader->stack.len = 0;
	reader->has_call_graphs = reader->has_frame_lines = true;
	return printed_stack_add_addressed(&reader->stack, reader->import.profile, line);
}

/* What -F +srcline prints under a frame: "  FILE:LINE", or "  MODULE[ADDRESS]" if it knows none. */
static bool read_source_line(struct perf_reader *reader, char *line, size_t len)
{
	if (!reader->stack.len || !text_starts_with(line, "  "))
		return false;

	struct printed_frame *frame = &VEC_LAST(&reader->stack);

	if (text_ends_with(line, INLINED_SUFFIX)) {
		frame->is_inlined = frame->names_module = true;
		line[len - strlen(INLINED_SUFFIX)] = '\0';
	}

	char *colon = strrchr(line, ':');

	if (!colon || !colon[1] || colon[1 + strspn(colon + 1, DIGITS)])
		return text_ends_with(line, "]") || strstr(line, "+") || frame->is_inlined;
	*colon = '\0';
	frame->line = strtoul(colon + 1, NULL, 10);
	if (frame->line)
		frame->function.file = profile_string(reader->import.profile, line + strspn(line, BLANKS));
	return true;
}

static void skip_doubtful_header(struct perf_reader *reader)
{
	if (reader->doubtful_header.len)
		import_skip_line(&reader->import, reader->doubtful_header.data);
	buffer_truncate(&reader->doubtful_header, 0);
}

static struct error *read_other(struct perf_reader *reader, char *line, size_t len)
{
	if (!reader->is_after_blank && read_source_line(reader, line, len))
		return NULL;
	/* It may be a damaged header, whose frames must not join the sample before. */
	if (reader->is_after_blank)
		TRY(end_sample(reader, false));
	skip_doubtful_header(reader);
	buffer_append(&reader->doubtful_header, line, len);
	if (reader->has_certain_headers || reader->is_in_sample)
		skip_doubtful_header(reader);
	return NULL;
}

/* What --header prints. */
static void read_comment(struct profile *profile, const char *line)
{
	const char *value = strstr(line, " : ");

	if (!value)
		return;
	value += strlen(" : ");
	if (text_starts_with(line, "# cmdline : "))
		profile->target = profile_string(profile, value);
	else if (text_starts_with(line, "# arch : "))
		profile->arch = profile_string(profile, value);
}

static struct error *read_line(void *context, char *line, size_t len)
{
	struct perf_reader *reader = context;
	struct perf_header header;
	enum line_kind kind = classify(line, &header);

	if (kind == LINE_COMMENT) {
		read_comment(reader->import.profile, line);
		return NULL;
	}
	/* All headers have the same fields, so one that lacks its event was cut. */
	if (kind == LINE_HEADER && !header.record) {
		kind = reader->has_events && !header.event.text ? LINE_OTHER : kind;
		reader->has_events |= header.event.len;
	}
	if (kind == LINE_HEADER)
		TRY(read_header(reader, &header));
	else if (kind == LINE_FRAME)
		TRY(read_frame(reader, line));
	else if (kind == LINE_OTHER)
		TRY(read_other(reader, line, len));
	reader->is_after_blank = kind == LINE_BLANK;
	return NULL;
}

static void perf_reader_free(struct perf_reader *reader)
{
	import_free(&reader->import);
	hashmap_free(&reader->process_names);
	hashmap_free(&reader->roots);
	buffer_free(&reader->doubtful_header);
	VEC_FREE(&reader->stack);
}

struct error *perf_script_read(struct input *in, struct profile *profile)
{
	CLEANUP(perf_reader_free) struct perf_reader reader = { .import = { .in = in, .profile = profile } };
	struct survey survey = { 0 };

	input_peek_lines(in->text.data, in->text.len, survey_line, &survey);
	reader.has_certain_headers = survey.certain_headers;
	TRY(input_read_lines(in, read_line, &reader));
	TRY(end_sample(&reader, true));
	skip_doubtful_header(&reader);
	if (reader.damaged)
		input_warn(in,
			   "stacks that are cut short or damaged are marked " INCOMPLETE_FRAME_NAME
			   ": %" PRIu64,
			   reader.damaged);
	if (profile->stats.lost) {
		input_warn(in, "perf lost %" PRIu64 " records", profile->stats.lost);
		profile->stats.samples = reader.import.samples.len;
	}
	import_finish(&reader.import);
	return NULL;
}
