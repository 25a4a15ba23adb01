#include "reports/markdown.h"

#include <ctype.h>

#include "reports/readable.h"

#define MAX_NAME_COLUMNS 100

void markdown_append_name(struct buffer *out, const char *name)
{
	CLEANUP(buffer_free) struct buffer clean = { 0 };

	readable_append_name(&clean, name, MAX_NAME_COLUMNS);
	if (!clean.len)
		return;
	if (!strpbrk(clean.data, "`|\\")) {
		buffer_printf(out, "`%s`", clean.data);
		return;
	}
	buffer_puts(out, "<code>");
	for (const char *at = clean.data; *at; at++) {
		if (ispunct((unsigned char)*at))
			buffer_printf(out, "&#%d;", *at);
		else
			buffer_putc(out, *at);
	}
	buffer_puts(out, "</code>");
}

void markdown_append_block(struct buffer *out, const char *lines)
{
	while (*lines) {
		int len = (int)strcspn(lines, "\n");

		buffer_printf(out, "%s%.*s\n", len ? "    " : "", len, lines);
		lines += len + (lines[len] == '\n');
	}
}
