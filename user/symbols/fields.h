/* Lines, words and hexadecimal numbers of the text files that list symbols, without copying them. */
#pragma once

#include "base/cursor.h"

/*
 * False, leaving `in` as it is, if no whole line is left. The line has neither its LF nor a CR before that.
 */
static inline bool field_next_line(struct cursor *in, struct cursor *line)
{
	const uint8_t *end = memchr(in->at, '\n', cursor_left(in));

	if (!end)
		return false;
	*line = cursor_over(in->at, end - in->at - (end > in->at && end[-1] == '\r'));
	in->at = end + 1;
	return true;
}

static inline void field_skip_blanks(struct cursor *line)
{
	while (cursor_left(line) && (*line->at == ' ' || *line->at == '\t'))
		line->at++;
}

/* Empty at the end of the line. */
static inline struct cursor field_next_word(struct cursor *line)
{
	field_skip_blanks(line);
	const uint8_t *start = line->at;

	while (cursor_left(line) && *line->at != ' ' && *line->at != '\t')
		line->at++;
	return cursor_over(start, line->at - start);
}

static inline bool field_starts_with(struct cursor text, const char *prefix)
{
	return cursor_left(&text) >= strlen(prefix) && !memcmp(text.at, prefix, strlen(prefix));
}

static inline bool field_equals(struct cursor text, const char *other)
{
	return cursor_left(&text) == strlen(other) && field_starts_with(text, other);
}

/* The whole word must be a number of 64 bits at most, with or without 0x. */
static inline bool field_parse_hex(struct cursor word, uint64_t *number)
{
	if (field_starts_with(word, "0x") || field_starts_with(word, "0X"))
		word.at += 2;
	*number = 0;
	for (const uint8_t *at = word.at; at < word.end; at++) {
		unsigned int digit = *at - '0', letter = (*at | ('a' - 'A')) - 'a';

		if ((digit > 9 && letter > 5) || *number >> 60)
			return false;
		*number = *number << 4 | (digit <= 9 ? digit : letter + 10);
	}
	return cursor_left(&word);
}
