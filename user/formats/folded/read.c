/* Reads folded stacks as tools and editors save them. An ambiguous line is refused, with its number. */
#include "formats/folded/folded.h"
#include "formats/frame_marks.h"
#include "io/input_lines.h"
#include "profile/classify/task_reasons.h"

#define MAX_QUOTED 40
#define DIGITS "0123456789"

/* A distinct frame text. */
struct known_frame {
	frame_id frame;
	enum thread_state state;
};

/* A frame of the previous line. In sorted files, neighbouring lines share long prefixes. */
struct step {
	size_t end;
	stack_id stack;
	enum thread_state state;
};

struct folded_reader {
	const struct input *in;
	struct profile *profile;
	thread_id thread;
	struct interner texts;
	VEC(struct known_frame) frames;
	struct buffer previous;
	VEC(struct step) steps;
	size_t stack_lines;
	size_t two_count_lines;
	size_t first_stack_line;
};

bool folded_recognise(const char *head, size_t len)
{
	return !memchr(head, '\0', MIN(len, strcspn(head, "\r\n") + 1));
}

static struct known_frame find_frame(struct folded_reader *reader, const char *text, size_t len)
{
	uint32_t id = interner_add_bytes(&reader->texts, text, len);

	if (id == reader->frames.len) {
		struct profile_function function = { 0 };
		struct profile_frame frame = { .address = NO_ADDRESS };

		frame.inline_depth = frame_marks_parse(reader->profile, text, len, &function);
		frame.function = profile_function(reader->profile, function);
		VEC_PUSH(&reader->frames,
			 (struct known_frame){ profile_frame(reader->profile, frame),
					       frame_marks_state(interner_text(&reader->texts, id)) });
	}
	return reader->frames.items[id];
}

/* Drops the steps that this stack does not share with the one before. */
static void keep_shared_steps(struct folded_reader *reader, const char *text, size_t len)
{
	size_t kept = 0, start = 0;

	for (; kept < reader->steps.len; kept++) {
		size_t end = reader->steps.items[kept].end;

		if (end > len || (end < len && text[end] != ';') ||
		    memcmp(text + start, reader->previous.data + start, end - start) != 0)
			break;
		start = end;
	}
	reader->steps.len = kept;
	buffer_truncate(&reader->previous, start);
	buffer_append(&reader->previous, text + start, len - start);
}

static struct error *read_stack(struct folded_reader *reader, const char *text, size_t len, struct step *leaf)
{
	keep_shared_steps(reader, text, len);
	*leaf = reader->steps.len ? VEC_LAST(&reader->steps) : (struct step){ 0 };
	for (size_t at = reader->steps.len ? leaf->end + 1 : 0; at < len; at = leaf->end + 1) {
		const char *separator = memchr(text + at, ';', len - at);

		leaf->end = separator ? (size_t)(separator - text) : len;
		if (leaf->end == at)
			continue;

		struct known_frame known = find_frame(reader, text + at, leaf->end - at);

		leaf->stack = profile_stack(reader->profile, leaf->stack, known.frame);
		if (known.state != STATE_COUNT)
			leaf->state = known.state;
		VEC_PUSH(&reader->steps, *leaf);
		TRY(input_check_depth(reader->steps.len));
	}
	return NULL;
}

static struct error *bad_count(const char *text, const char *cause, const char *fix)
{
	return error_hint(error_new("the count '%.*s' %s", MAX_QUOTED, text, cause), "%s", fix);
}

static struct error *parse_count(const char *text, double *count)
{
	char *end;

	*count = strtod(text, &end);
	if (strchr(text, ',') && !text[strspn(text, DIGITS ",.")])
		return bad_count(text, "is ambiguous: its comma may group digits or start a fraction",
				 "write counts as 1234 or 1.5");
	if (*end || end == text || text[strspn(text, DIGITS ".eE+-")])
		return error_hint(error_new("the line ends in '%.*s', not in a count", MAX_QUOTED, text),
				  "folded stacks are lines such as: main;parse;read 12");
	if (*count < 0)
		return bad_count(text, "is negative",
				 "to compare two profiles, use: ebprof diff BEFORE AFTER");
	if (*count > INPUT_MAX_WEIGHT)
		return bad_count(text, "is too large", "scale the counts down");
	return NULL;
}

/* A task that waits has its reason just before its state. */
static bool is_of_task(const struct profile *profile, const struct step *leaf)
{
	stack_id parent = profile->stacks.items[leaf->stack].parent;

	return leaf->state == STATE_SLEEPING && parent &&
	       task_reason_of_frame(profile_text(profile, profile_leaf(profile, parent)->name)) !=
		       REASON_COUNT;
}

static void add_weight(struct folded_reader *reader, const struct step *leaf, double weight)
{
	struct profile_total total = {
		.key = { .thread = reader->thread,
			 .stack = leaf->stack,
			 .cpu = NO_CPU,
			 .state = leaf->state },
		.count = leaf->state == STATE_RUNNING ? MAX((uint64_t)MIN(weight, 1e12), 1) : 1,
		.weight = weight,
	};

	/* Only profiles of waits have state frames, and they count in microseconds. */
	if (leaf->state != STATE_RUNNING)
		reader->profile->unit = UNIT_MICROSECONDS;
	if (is_of_task(reader->profile, leaf))
		reader->profile->event = profile_string(reader->profile, TASK_UNNAMED_EVENT);
	if (weight > 0)
		profile_add_total(reader->profile, total);
}

static struct error *read_line(void *context, char *line, size_t len)
{
	struct folded_reader *reader = context;
	char *text = line, *count = line + len;
	size_t indent = strspn(text, " \t"), blank_at;
	struct step leaf;
	double weight;

	if (!text[indent] || folded_is_comment(text + indent))
		return NULL;
	while (count > text && count[-1] != ';' && !input_trailing_blank(text, count - text))
		count--;
	TRY(parse_count(count, &weight));
	if (count == text)
		return error_new("there is a count but no stack");
	text += indent;
	len = input_trimmed_len(text, count - text);
	if (folded_ends_in_number(text, len, &blank_at)) {
		if (count[0] == '0' && strspn(count, DIGITS) == 3)
			return bad_count(text + blank_at + 1, "seems to have grouped digits",
					 "write counts as 1234");
		reader->two_count_lines++;
	}
	if (!reader->stack_lines++)
		reader->first_stack_line = reader->in->failed_line;
	TRY(read_stack(reader, text, len, &leaf));
	add_weight(reader, &leaf, weight);
	return input_check_growth(reader->in, profile_table_bytes(reader->profile));
}

static struct error *read_lines(struct folded_reader *reader, struct input *in)
{
	TRY(input_read_lines(in, read_line, reader));
	if (!reader->stack_lines || reader->two_count_lines < reader->stack_lines)
		return NULL;
	in->failed_line = reader->first_stack_line;
	return error_hint(
		error_new(
			"every line ends in two numbers, as in a differential file, so the count is ambiguous"),
		"keep one count; if the first number is part of a name, put a ; after it");
}

struct error *folded_read(struct input *in, struct profile *profile)
{
	struct profile_thread nobody = { .process = profile_process(profile, (struct profile_process){ 0 }) };
	struct folded_reader reader = { .in = in,
					.profile = profile,
					.thread = profile_thread(profile, nobody) };
	struct error *error = read_lines(&reader, in);

	interner_free(&reader.texts);
	VEC_FREE(&reader.frames);
	buffer_free(&reader.previous);
	VEC_FREE(&reader.steps);
	return error;
}
