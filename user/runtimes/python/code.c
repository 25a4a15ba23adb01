#include "runtimes/python/code.h"

#include "base/cursor.h"
#include "base/text.h"
#include "runtimes/python/layout.h"

static bool is_sound(const struct python_text *text)
{
	return text->size <= sizeof(text->words) &&
	       (!text->size || text->width == 1 || text->width == 2 || text->width == 4);
}

static char *decode(const struct python_text *text)
{
	struct cursor characters = cursor_over(text->words, text->size);
	struct buffer utf8 = { 0 };

	while (text->size && cursor_left(&characters) >= text->width)
		text_append_code_point(&utf8, cursor_unsigned(&characters, text->width));
	return buffer_take(&utf8);
}

bool python_parse_code(const void *attachment, size_t size, struct runtime_code *code)
{
	const size_t head_size = offsetof(struct python_code, lines);
	struct python_code sent;

	if (size < head_size || size > sizeof(sent))
		return false;
	memcpy(&sent, attachment, size);
	if (!sent.name.size || !is_sound(&sent.name) || !is_sound(&sent.file) ||
	    sent.lines_size > size - head_size)
		return false;
	*code = (struct runtime_code){
		.name = decode(&sent.name),
		.file = decode(&sent.file),
		.first_line = sent.first_line,
		.lines = xmemdup(sent.lines, sent.lines_size),
		.lines_size = sent.lines_size,
	};
	/* The frame that 3.13 puts under a constructor, to check that it returns None. */
	code->is_internal = !strcmp(code->name, "__init__") && !strcmp(code->file, "__init__");
	return true;
}

/* Six bits a byte, lowest first, with the sign in the lowest of all. */
static int64_t signed_varint(struct cursor *table)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 36; shift += 6) {
		uint8_t byte = cursor_u8(table);

		value |= (uint64_t)(byte & 0x3f) << shift;
		if (!(byte & 0x40))
			break;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Only an entry's first byte has its top bit set. It holds the form, and how many code units the entry
 * covers. */
uint32_t python_line_at(const struct runtime_code *code, uint32_t position)
{
	enum {
		FIRST_BYTE = 0x80,
		SAME_LINE = 10,
		NO_COLUMNS = 13,
		LONG_FORM = 14,
		NO_LOCATION = 15
	};
	struct cursor table = cursor_over(code->lines, code->lines_size);
	int64_t line = code->first_line;
	uint64_t covered = 0;

	/* Positions count from 1, and 0 is a frame that has not started. */
	if (!position)
		return code->first_line;
	while (cursor_left(&table)) {
		uint8_t first = cursor_u8(&table);
		unsigned int form = first >> 3 & 15;

		if (!(first & FIRST_BYTE))
			continue;
		if (form == NO_COLUMNS || form == LONG_FORM)
			line += signed_varint(&table);
		else if (form > SAME_LINE && form < NO_COLUMNS)
			line += form - SAME_LINE;
		covered += (first & 7) + 1;
		if (position <= covered)
			return form == NO_LOCATION || table.failed || line < 0 || line > UINT32_MAX ? 0
												    : line;
	}
	return 0;
}
