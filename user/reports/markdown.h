/* Puts names from a profile into Markdown as text: never as markup, a link or a mention. */
#pragma once

#include "base/buffer.h"

/* Appends a name as code, shortened if it is very long. It may stand in a table's cell. */
void markdown_append_name(struct buffer *out, const char *name);

/* Appends lines of clean text as an indented block, which nothing in the text can end. */
void markdown_append_block(struct buffer *out, const char *lines);
