#include "export/http/encoding.h"

#include <ctype.h>

char *percent_decode(const char *text, size_t len)
{
	struct buffer plain = { 0 };

	for (size_t i = 0; i < len; i++) {
		bool is_escape = text[i] == '%' && i + 2 < len && isxdigit((unsigned char)text[i + 1]) &&
				 isxdigit((unsigned char)text[i + 2]);
		long byte = is_escape ? strtol((char[]){ text[i + 1], text[i + 2], 0 }, NULL, 16) : 0;

		buffer_putc(&plain, (char)(byte ? byte : text[i]));
		i += byte ? 2 : 0;
	}
	return buffer_take(&plain);
}

void base64_append(struct buffer *text, const void *bytes, size_t size)
{
	static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	const uint8_t *from = bytes;
	char *to = buffer_extend(text, (size + 2) / 3 * 4);

	for (size_t at = 0; at < size; at += 3) {
		size_t len = MIN(size - at, 3);
		uint32_t bits = 0;

		for (size_t i = 0; i < len; i++)
			bits |= (uint32_t)from[at + i] << (16 - 8 * i);
		for (size_t i = 0; i < 4; i++)
			*to++ = (char)(i <= len ? digits[bits >> (18 - 6 * i) & 63] : '=');
	}
}
