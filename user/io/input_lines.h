/* Reads text line by line, as tools and editors save it: with LF, CRLF or CR, and with byte order marks. */
#pragma once

#include "io/input.h"

#define INPUT_MAX_LINE_BYTES (16 << 20)

/*
 * Gets a line as a string that it may change, without the blanks at its end. `in->failed_line` is the line's
 * number meanwhile.
 */
typedef struct error *line_reader(void *context, char *line, size_t len);

/* Reads the rest of `in`, up to the first error. A NUL byte is one. */
struct error *input_read_lines(struct input *in, line_reader *read, void *context);

/* The same for the first lines of `head`, to tell what a file is. It stops quietly at an error. */
void input_peek_lines(const char *head, size_t len, line_reader *read, void *context);

/* The length of the blank that `text` ends in, or 0. Text copied from a web page has no-break spaces. */
size_t input_trailing_blank(const char *text, size_t len);

/* The length without the blanks at the end. */
size_t input_trimmed_len(const char *text, size_t len);
