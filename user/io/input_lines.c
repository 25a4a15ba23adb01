#include "io/input_lines.h"

#include <ctype.h>
#include <string.h>

#define PEEK_BYTES 131072

size_t input_trailing_blank(const char *text, size_t len)
{
	if (len && (isspace((unsigned char)text[len - 1]) || text[len - 1] == '\x1a'))
		return 1;
	return len >= 2 && !memcmp(text + len - 2, "\xc2\xa0", 2) ? 2 : 0;
}

size_t input_trimmed_len(const char *text, size_t len)
{
	for (size_t blank; (blank = input_trailing_blank(text, len));)
		len -= blank;
	return len;
}

/* A CRLF that was converted to CRLF once more is still one line end. */
static size_t line_end_len(const char *at)
{
	return !strncmp(at, "\r\r\n", 3) ? 3 : !strncmp(at, "\r\n", 2) ? 2 : 1;
}

/* Reads the lines that are known to be whole, and consumes them. */
static struct error *read_whole_lines(struct input *in, size_t *number, line_reader *read, void *context)
{
	char *at = in->text.data, *end = at + in->text.len;

	while (at < end) {
		char *stop = at + strcspn(at, "\r\n");

		if (!in->has_ended && end - stop < 3 && end - at <= INPUT_MAX_LINE_BYTES)
			break;

		char *next = MIN(stop + line_end_len(stop), end);

		in->failed_line = ++*number;
		if (stop - at >= INPUT_MAX_LINE_BYTES)
			return error_new("the line is longer than the limit of %d MiB",
					 INPUT_MAX_LINE_BYTES >> 20);
		if (stop < end && !*stop)
			return error_new("it holds a NUL byte, so it is damaged, or is not text");
		/* Files joined with cat have a byte order mark at each start. */
		at += input_bom_len(at, stop - at);

		size_t len = input_trimmed_len(at, stop - at);

		at[len] = '\0';
		TRY(read(context, at, len));
		at = next;
	}
	in->failed_line = 0;
	input_consume(in, at - in->text.data);
	return NULL;
}

struct error *input_read_lines(struct input *in, line_reader *read, void *context)
{
	for (size_t number = 0; in->text.len || !in->has_ended;) {
		TRY(read_whole_lines(in, &number, read, context));
		TRY(input_fill(in));
	}
	return NULL;
}

void input_peek_lines(const char *head, size_t len, line_reader *read, void *context)
{
	CLEANUP(input_close) struct input copy = { .fd = -1, .has_ended = len <= PEEK_BYTES };
	size_t number = 0;

	if (!len)
		return;
	buffer_append(&copy.text, head, MIN(len, PEEK_BYTES));
	error_free(read_whole_lines(&copy, &number, read, context));
}
