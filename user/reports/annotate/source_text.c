#include "reports/annotate/source_text.h"

#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define TAB_WIDTH 4
#define MAX_SHOWN_CHARACTERS 300
#define MAX_LINE_BYTES (4 * MAX_SHOWN_CHARACTERS + 1)

bool source_text_split(struct source_text *text)
{
	const char *bytes = buffer_text(&text->bytes);
	size_t at = text_starts_with(bytes, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;

	if (strlen(bytes) != text->bytes.len)
		return false;
	while (bytes[at]) {
		VEC_PUSH(&text->starts, at);
		at += strcspn(bytes + at, "\r\n");
		at += bytes[at] == '\r';
		at += bytes[at] == '\n';
	}
	return true;
}

static bool is_utf8(const char *line)
{
	uint32_t point;

	for (size_t size; *line; line += size)
		if (!(size = text_decode(line, &point)))
			return false;
	return true;
}

/* A line can be the whole file, so this takes only what can be shown, and ends between two characters. */
static char *copy_line(const char *start)
{
	size_t len = 0;

	while (!strchr("\r\n", start[len]) && len < MAX_LINE_BYTES + 3 &&
	       (len < MAX_LINE_BYTES || (start[len] & 0xc0) == 0x80))
		len++;
	return xstrndup(start, len);
}

void source_text_append_line(const struct source_text *text, size_t line, struct buffer *shown)
{
	if (!line || line > text->starts.len)
		return;

	AUTO_FREE char *bytes = copy_line(text->bytes.data + text->starts.items[line - 1]);
	CLEANUP(buffer_free) struct buffer plain = { 0 };
	bool is_latin1 = !is_utf8(bytes);
	const char *at = bytes;

	for (size_t column = 0; *at && column < MAX_SHOWN_CHARACTERS;) {
		uint32_t point = (unsigned char)*at;
		size_t count = point == '\t' ? TAB_WIDTH - column % TAB_WIDTH : 1;

		at += is_latin1 ? 1 : text_decode(at, &point);
		for (size_t i = 0; i < count; i++)
			text_append_code_point(&plain, point == '\t' || point == '\f' ? ' ' : point);
		column += count;
	}
	if (*at)
		buffer_puts(&plain, "...");
	text_append_clean(shown, buffer_text(&plain));
}

void source_text_free(struct source_text *text)
{
	buffer_free(&text->bytes);
	VEC_FREE(&text->starts);
}
