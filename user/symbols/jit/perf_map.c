#include "symbols/jit/perf_map.h"

#include "symbols/fields.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static void add_line(struct jit_codes *codes, struct cursor line)
{
	struct jit_code code = { .until_ns = UINT64_MAX };
	uint64_t size;

	if (field_starts_with(line, BYTE_ORDER_MARK))
		cursor_take(&line, strlen(BYTE_ORDER_MARK));
	if (!field_parse_hex(field_next_word(&line), &code.runtime_addr) ||
	    !field_parse_hex(field_next_word(&line), &size) || size > UINT32_MAX)
		return;
	field_skip_blanks(&line);
	while (cursor_left(&line) && (line.end[-1] == ' ' || line.end[-1] == '\t'))
		line.end--;
	if (!cursor_left(&line) || !*line.at)
		return;
	code.size = size;
	code.name = jit_codes_keep_string(codes, line.at, cursor_left(&line));
	if (!jit_codes_renew(codes, &code))
		jit_codes_add(codes, code);
}

size_t perf_map_parse(struct jit_codes *codes, struct cursor in)
{
	const uint8_t *start = in.at;
	struct cursor line;

	while (field_next_line(&in, &line))
		add_line(codes, line);
	return in.at - start;
}
