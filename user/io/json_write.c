/* Escapes strings for JSON. */
#include "io/json_write.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

static bool needs_escape(uint32_t code_point)
{
	return code_point < 0x20 || (code_point >= 0x7f && code_point <= 0x9f) || code_point == 0x2028 ||
	       code_point == 0x2029 || code_point == '"' || code_point == '\\';
}

void json_write_string(struct output *out, const char *text)
{
	const char *run = text;

	output_putc(out, '"');
	while (*text) {
		uint32_t code_point;
		size_t len = text_decode(text, &code_point);

		if (len && !needs_escape(code_point)) {
			text += len;
			continue;
		}
		output_write(out, run, text - run);
		if (!len)
			output_printf(out, "\\\\x%02x", (uint8_t)*text);
		else if (*text == '"' || *text == '\\')
			output_printf(out, "\\%c", *text);
		else
			output_printf(out, "\\u%04x", code_point);
		run = text += MAX(len, 1);
	}
	output_write(out, run, text - run);
	output_putc(out, '"');
}

void json_write_text_member(struct output *out, const char *key, const char *text)
{
	output_printf(out, ",\"%s\":", key);
	json_write_string(out, text);
}

void json_write_number_member(struct output *out, const char *key, uint64_t number)
{
	output_printf(out, ",\"%s\":%" PRIu64, key, number);
}

void json_write_real_member(struct output *out, const char *key, double number)
{
	if (isfinite(number))
		output_printf(out, ",\"%s\":%.12g", key, number);
	else
		output_printf(out, ",\"%s\":null", key);
}

void json_write_repeated(struct output *out, const char *key, const char *value, size_t count)
{
	JSON_WRITE_ARRAY(out, key, i, count, output_puts(out, value));
}
