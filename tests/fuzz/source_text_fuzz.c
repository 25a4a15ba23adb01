/* Any bytes as a source file: no line of it may reach the screen with a control character. */
#include "base/text.h"
#include "reports/annotate/source_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(source_text_free) struct source_text text = { 0 };

	buffer_append(&text.bytes, size ? (const char *)data : "", size);
	source_text_split(&text);
	for (size_t line = 0; line <= text.starts.len + 1; line++) {
		CLEANUP(buffer_free) struct buffer shown = { 0 };
		uint32_t point;

		source_text_append_line(&text, line, &shown);
		for (const char *at = buffer_text(&shown); *at;) {
			size_t length = text_decode(at, &point);

			if (!length || point < ' ' || (point >= 0x7f && point < 0xa0))
				abort();
			at += length;
		}
	}
	return 0;
}
