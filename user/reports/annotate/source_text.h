/* The lines of a source file, as a terminal can show them. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

/* Zero is empty. */
struct source_text {
	struct buffer bytes;
	VEC(size_t) starts; /* of each line */
};

/* Divides `text->bytes` into lines, at LF, CRLF and CR. False if they hold a NUL, and so are not text. */
bool source_text_split(struct source_text *text);

/*
 * Appends the start of a line as clean text, with spaces for tabs. A line that is not UTF-8 is read as
 * Latin-1. The first line is 1; one that does not exist is empty.
 */
void source_text_append_line(const struct source_text *text, size_t line, struct buffer *shown);
void source_text_free(struct source_text *text);
