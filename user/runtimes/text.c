#include "runtimes/text.h"

#include "base/cursor.h"
#include "base/text.h"

char *runtime_text_decode(const struct runtime_text *text)
{
	if (text->size > sizeof(text->words))
		return NULL;
	if (!text->width || !text->size)
		return xstrndup((const char *)text->words, text->size);
	if (text->width != 1 && text->width != 2 && text->width != 4)
		return NULL;

	struct cursor characters = cursor_over(text->words, text->size);
	struct buffer utf8 = { 0 };

	while (cursor_left(&characters) >= text->width)
		text_append_code_point(&utf8, cursor_unsigned(&characters, text->width));
	return buffer_take(&utf8);
}
