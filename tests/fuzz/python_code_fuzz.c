/* Any bytes as a Python code object's description: a target controls its names and its line table. */
#include <string.h>

#include "base/text.h"
#include "runtimes/python/code.h"
#include "runtimes/python/layout.h"

static void check_text(const char *text)
{
	uint32_t point;

	for (size_t len; *text; text += len) {
		len = text_decode(text, &point);
		if (!len)
			abort();
	}
}

static void parse(const void *attachment, size_t size)
{
	struct runtime_code code;

	if (!python_parse_code(attachment, size, &code))
		return;
	check_text(code.name);
	check_text(code.file);
	for (uint32_t position = 0; position < 4096; position = position * 2 + 1)
		python_line_at(&code, position);
	free(code.name);
	free(code.file);
	free(code.lines);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct python_code sound = { .name = { .size = MIN(size, PYTHON_TEXT_SIZE), .width = 1U << size % 3 },
				     .lines_size = MIN(size, PYTHON_LINES_SIZE) };

	parse(data, size);
	if (!size)
		return 0;
	memcpy(sound.name.words, data, sound.name.size);
	memcpy(sound.lines, data, sound.lines_size);
	parse(&sound, sizeof(sound));
	return 0;
}
