/* A comm may hold blanks, digits and colons. So the fields are found from the time or the event, outwards. */
#include "formats/imported/perf_header.h"

#include "base/clock.h"
#include "base/text.h"
#include "formats/imported/import.h"
#include "formats/imported/printed_stack.h"

#define MAX_WORDS 48 /* that are looked at; only a tracepoint's text has more */
#define MAX_COMM_BYTES 64
#define RECORD_PREFIX "PERF_RECORD_"

/* With their padding. */
#define TID_COLUMNS 6
#define PERIOD_COLUMNS 11

struct words {
	const char *line;
	struct perf_word items[MAX_WORDS];
	size_t len;
};

static void split(const char *line, struct words *words)
{
	words->line = line;
	for (words->len = 0; *(line += strspn(line, BLANKS)) && words->len < MAX_WORDS;) {
		size_t len = strcspn(line, BLANKS);

		words->items[words->len++] = (struct perf_word){ line, len };
		line += len;
	}
}

/* The width of a word with the blanks before it. */
static size_t columns(const struct words *words, size_t at)
{
	const struct perf_word *word = &words->items[at];

	return word->text + word->len - (at ? word[-1].text + word[-1].len : words->line);
}

static bool consists_of(struct perf_word word, const char *letters)
{
	return strspn(word.text, letters) == word.len;
}

static bool is_time(struct perf_word word)
{
	size_t whole = strspn(word.text, DIGITS);
	size_t decimals = whole && word.text[whole] == '.' ? strspn(word.text + whole + 1, DIGITS) : 0;

	return (decimals == 6 || decimals == 9) && word.len == whole + decimals + 2 &&
	       word.text[word.len - 1] == ':';
}

static bool is_event(struct perf_word word)
{
	return word.len > 1 && word.text[word.len - 1] == ':' && !is_time(word);
}

static bool is_cpu(struct perf_word word)
{
	return word.len > 2 && word.text[0] == '[' && strspn(word.text + 1, DIGITS "-") == word.len - 2 &&
	       word.text[word.len - 1] == ']';
}

static bool is_task(struct perf_word word)
{
	return consists_of(word, DIGITS "/-") && strchr(DIGITS, word.text[word.len - 1]);
}

/* What -F +misc and -F +tod add. */
static bool is_extra(struct perf_word word)
{
	return consists_of(word, "KUHGgMESp") ||
	       (consists_of(word, DIGITS "-:.") && word.len >= strlen("2000-01-01") &&
		strchr("-:", word.text[word.text[2] == ':' ? 2 : 4]));
}

static uint64_t parse_time(struct perf_word word)
{
	char *point;
	uint64_t seconds = strtoull(word.text, &point, 10), fraction = strtoull(point + 1, NULL, 10);

	if (seconds >= IMPORT_MAX_NS / NS_PER_SECOND)
		return IMPORT_NO_TIME;
	return seconds * NS_PER_SECOND + (strspn(point + 1, DIGITS) == 6 ? fraction * NS_PER_US : fraction);
}

/* perf prints -1 for a task that has ended. */
static uint32_t parse_id(const char *text)
{
	return *text == '-' ? 0 : strtoul(text, NULL, 10);
}

static void set_comm(const struct words *words, size_t end, struct perf_header *header)
{
	const struct perf_word *items = words->items;

	if (end)
		header->comm = (struct perf_word){ items[0].text,
						   items[end - 1].text + items[end - 1].len - items[0].text };
}

/* Reads the first `end` words, from the last one back. */
static void parse_task(const struct words *words, size_t end, struct perf_header *header)
{
	const struct perf_word *items = words->items;
	size_t known = end;

	while (known && is_extra(items[known - 1]))
		known--;
	if (known && (is_cpu(items[known - 1]) || is_task(items[known - 1])))
		end = known;
	if (end && is_cpu(items[end - 1])) {
		uint64_t cpu = strtoull(items[--end].text + 1, NULL, 10);

		header->cpu = MIN(cpu, NO_CPU);
	}
	if (end && is_task(items[end - 1])) {
		struct perf_word task = items[--end];
		const char *slash = memchr(task.text, '/', task.len);

		header->pid = slash ? parse_id(task.text) : 0;
		header->tid = parse_id(slash ? slash + 1 : task.text);
	}
	set_comm(words, end, header);
}

/* The last padded address from word `first` on, because -F +addr prints another before it; or words->len. */
static size_t find_address(const struct words *words, size_t first)
{
	for (size_t at = words->len; at-- > first;)
		if (starts_with_address(words->items[at].text) && columns(words, at) >= PERF_ADDRESS_COLUMNS)
			return at;
	return words->len;
}

static bool is_period(const struct words *words, size_t at)
{
	return consists_of(words->items[at], DIGITS) && columns(words, at) >= PERIOD_COLUMNS - !at;
}

/* Without a time to anchor it, only the padding tells a tid from a number at the end of a comm. */
static bool is_padded_field(const struct words *words, size_t at)
{
	return is_cpu(words->items[at]) ||
	       (is_task(words->items[at]) && columns(words, at) >= TID_COLUMNS - !at);
}

/* The event of a line without a time, or words->len. Messages have colons too, so it must follow a field. */
static size_t find_event(const struct words *words, size_t address)
{
	for (size_t at = 1; at < address; at++)
		if (is_event(words->items[at]) && is_padded_field(words, at - 1))
			return at;
	return words->len;
}

/* Returns the first word after the event. */
static size_t parse_timed(const struct words *words, size_t at, struct perf_header *header)
{
	header->is_certain = true;
	parse_task(words, at, header);
	header->time_ns = parse_time(words->items[at++]);
	if (at < words->len && text_starts_with(words->items[at].text, RECORD_PREFIX))
		header->record = words->items[at].text + strlen(RECORD_PREFIX);
	if (at < words->len && consists_of(words->items[at], DIGITS) &&
	    columns(words, at) < PERF_ADDRESS_COLUMNS)
		header->period = strtoull(words->items[at++].text, NULL, 10);
	if (at < words->len && is_event(words->items[at]))
		header->event = words->items[at++];
	return at;
}

/* Returns the first word after the event. */
static size_t parse_untimed(const struct words *words, struct perf_header *header)
{
	size_t address = find_address(words, 0), event = find_event(words, address),
	       end = MIN(event, address);

	header->is_certain = event < words->len;
	if (!header->is_certain && end && is_event(words->items[end - 1]))
		event = --end;
	if (event < words->len)
		header->event = words->items[event];
	if (end && is_period(words, end - 1))
		header->period = strtoull(words->items[--end].text, NULL, 10);
	if (end && !is_padded_field(words, end - 1))
		set_comm(words, end, header);
	else
		parse_task(words, end, header);
	return MIN(event + 1, address);
}

void perf_header_parse(const char *line, struct perf_header *header)
{
	struct words words;
	size_t time = 0;

	*header = (struct perf_header){ .cpu = NO_CPU, .time_ns = IMPORT_NO_TIME };
	split(line, &words);
	while (time < words.len && !is_time(words.items[time]))
		time++;

	size_t rest = time < words.len ? parse_timed(&words, time, header) : parse_untimed(&words, header);
	size_t address = find_address(&words, rest);

	if (header->event.text)
		header->event.len--;
	/* Text that was pasted may have lost its padding. */
	if (address == words.len && rest + 2 < words.len && starts_with_address(words.items[rest].text) &&
	    text_ends_with(line, ")"))
		address = rest;
	/* After other text, such as a tracepoint's, an address may be any pointer. Only a module makes it a
	 * frame. */
	if (address < words.len && (address <= rest + 1 || text_ends_with(line, ")")))
		header->frame = words.items[address].text;
	header->is_certain &= header->comm.len <= MAX_COMM_BYTES;
}
