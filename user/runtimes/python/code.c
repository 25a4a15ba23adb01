#include "runtimes/python/code.h"

/* It is the first byte of runtime_code.lines. */
enum line_format {
	LINES_BY_START,  /* co_lnotab, until 3.9 */
	LINES_BY_LENGTH, /* co_linetable of 3.10 */
	LOCATIONS,
};

bool python_take_attachment(struct cursor sent, struct python_code *code)
{
	const size_t head_size = offsetof(struct python_code, lines);
	size_t size = cursor_left(&sent);

	if (size < head_size || size > sizeof(*code))
		return false;
	memcpy(code, sent.at, size);
	return code->lines_size <= size - head_size;
}

bool python_parse_code(const struct python_code *sent, unsigned int minor, struct runtime_code *code)
{
	AUTO_FREE char *name = runtime_text_decode(&sent->name);
	AUTO_FREE char *file = runtime_text_decode(&sent->file);

	if (!name || !*name || !file)
		return false;
	*code = (struct runtime_code){
		.first_line = sent->first_line,
		.lines = xmalloc(1 + sent->lines_size),
		.lines_size = 1 + sent->lines_size,
		/* The frame that 3.13 puts under a constructor, to check that it returns None. */
		.is_internal = !strcmp(name, "__init__") && !strcmp(file, "__init__"),
	};
	code->name = TAKE(name);
	code->file = TAKE(file);
	code->lines[0] = minor < 10 ? LINES_BY_START : minor == 10 ? LINES_BY_LENGTH : LOCATIONS;
	memcpy(code->lines + 1, sent->lines, sent->lines_size);
	return true;
}

/* Pairs of steps: in bytes of code to the next line's start, and in lines. */
static int64_t line_by_start(struct cursor table, int64_t line, uint64_t offset)
{
	bool is_cut = cursor_left(&table) >= PYTHON_LINES_SIZE;

	for (uint64_t start = 0; cursor_left(&table) >= 2;) {
		start += cursor_u8(&table);
		if (start > offset)
			return line;
		line += (int8_t)cursor_u8(&table);
	}
	return is_cut ? 0 : line;
}

/* Pairs: the size in bytes of a run of code, and the step to its line. */
static int64_t line_by_length(struct cursor table, int64_t line, uint64_t offset)
{
	enum {
		NO_LINE = -128
	};

	for (uint64_t end = 0; cursor_left(&table) >= 2;) {
		end += cursor_u8(&table);

		int step = (int)(int8_t)cursor_u8(&table);

		line += step == NO_LINE ? 0 : step;
		if (offset < end)
			return step == NO_LINE ? 0 : line;
	}
	return 0;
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
static int64_t line_of_location(struct cursor table, int64_t line, uint32_t position)
{
	enum {
		FIRST_BYTE = 0x80,
		SAME_LINE = 10,
		NO_COLUMNS = 13,
		LONG_FORM = 14,
		NO_LOCATION = 15
	};
	uint64_t covered = 0;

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
			return form == NO_LOCATION || table.failed ? 0 : line;
	}
	return 0;
}

uint32_t python_line_at(const struct runtime_code *code, uint32_t position)
{
	/* Positions count instructions from 1, and 0 is a frame that has not started. */
	if (!position)
		return code->first_line;

	struct cursor table = cursor_over(code->lines, code->lines_size);
	enum line_format format = cursor_u8(&table);
	uint64_t offset = (position - 1ULL) * 2;
	int64_t line = format == LINES_BY_START    ? line_by_start(table, code->first_line, offset)
		       : format == LINES_BY_LENGTH ? line_by_length(table, code->first_line, offset)
						   : line_of_location(table, code->first_line, position);

	return line < 0 || line > UINT32_MAX ? 0 : line;
}
