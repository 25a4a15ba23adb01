/* The JSON scanner: against json-c's own parser, with the text split at every place, and on broken text. */
#include "seeded.h"

#include <json-c/json.h>

#include "io/json_read.h"
#include "io/json_scan.h"

/* The tokens as one line, and how the scan ended. The text arrives `step` bytes at a time. */
static char *scan_in_steps(const char *text, size_t step)
{
	static const char marks[] = {
		[JSON_TOKEN_INCOMPLETE] = '?',  [JSON_TOKEN_BROKEN] = '!',     [JSON_TOKEN_END] = '$',
		[JSON_TOKEN_NULL] = 'n',        [JSON_TOKEN_FALSE] = 'f',      [JSON_TOKEN_TRUE] = 't',
		[JSON_TOKEN_NUMBER] = '#',      [JSON_TOKEN_STRING] = 's',     [JSON_TOKEN_KEY] = 'k',
		[JSON_TOKEN_OPEN_OBJECT] = '{', [JSON_TOKEN_OPEN_ARRAY] = '[', [JSON_TOKEN_CLOSE] = ')',
	};
	CLEANUP(json_scanner_free) struct json_scanner scanner = { 0 };
	struct buffer line = { 0 };
	size_t len = strlen(text), from = 0, to = 0;
	enum json_token token;

	do {
		to += MIN(step, len - to);

		AUTO_FREE char *piece = xstrndup(text + from, to - from);

		json_scanner_feed(&scanner, piece, to - from, to == len);
		while (json_token_is_part(token = json_scan(&scanner))) {
			buffer_putc(&line, marks[token]);
			if (strchr("#sk", marks[token]))
				buffer_printf(&line, "<%.*s>", (int)scanner.len, scanner.text);
		}
		from += scanner.at - piece;
	} while (token != JSON_TOKEN_BROKEN && to < len);
	buffer_putc(&line, marks[token]);
	return buffer_take(&line);
}

static void known_texts_give_their_tokens_wherever_they_are_split(void **state)
{
	static const char *const cases[][2] = {
		{ " {\"a\" : [1, -0.50e+3,null],\r\n\t\"\":{}} ", "{k<a>[#<1>#<-0.50e+3>n)k<>{))$" },
		{ "[true,false,[],18446744073709551616]", "[tf[)#<18446744073709551616>)$" },
		{ "\"\\u00e9\\ud83d\\ude00\\\"\\\\\\/\\n\"", "s<\xc3\xa9\xf0\x9f\x98\x80\"\\/\n>$" },
		{ "[\"\xff\",\"\xff\\t\",\"\\ud83d\"]", "[s<\xff>s<\xff\t>s<\xef\xbf\xbd>)$" },
		{ "12", "#<12>$" },
		{ "", "?" },
		{ "[1", "[#<1>?" },
		{ "[1.", "[?" },
		{ "{\"a\":tru", "{k<a>?" },
		{ "\"a\\", "?" },
		{ "[1,]", "[#<1>!" },
		{ "[,1]", "[!" },
		{ "[1 2]", "[#<1>!" },
		{ "[1}", "[#<1>!" },
		{ "{\"a\":1,}", "{k<a>#<1>!" },
		{ "{\"a\",1}", "{k<a>!" },
		{ "{\"a\":}", "{k<a>!" },
		{ "{1:2}", "{!" },
		{ "[01]", "[#<0>!" },
		{ "[1.e1]", "[!" },
		{ "[1e]", "[!" },
		{ "[-]", "[!" },
		{ "[NaN]", "[!" },
		{ "['a']", "[!" },
		{ "\"a\nb\"", "!" },
		{ "\"\\x41\"", "!" },
		{ "\"\\u12\"", "!" },
		{ "{},{}", "{)!" },
		{ "[]]", "[)!" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		for (size_t step = 1; step <= strlen(cases[i][0]) + 1; step++) {
			AUTO_FREE char *line = scan_in_steps(cases[i][0], step);

			assert_string_equal(line, cases[i][1]);
		}
	}
}

static void random_texts_are_judged_as_json_c_judges_them(void **state)
{
	static const char *const parts[] = {
		"[", "]", "[",       "]",   "{",       "}",     "{\"k\":", ",",
		",", ":", "\"\\n\"", " 7 ", "-1.5e2 ", "null ", "\"k\":",  "{}"
	};
	uint64_t seed = 1;
	size_t accepted = 0;

	(void)state;
	for (int round = 0; round < 30000; round++) {
		CLEANUP(buffer_free) struct buffer text = { 0 };
		struct json_tokener *parser = json_tokener_new();

		buffer_putc(&text, '[');
		for (uint64_t left = seeded_below(&seed, 7); left; left--)
			buffer_puts(&text, parts[seeded_below(&seed, ARRAY_LEN(parts))]);
		buffer_putc(&text, ']');
		json_tokener_set_flags(parser, JSON_TOKENER_STRICT);

		struct json_object *tree = json_tokener_parse_ex(parser, text.data, (int)text.len + 1);
		AUTO_FREE char *line = scan_in_steps(text.data, 1 + seeded_below(&seed, 8));

		if ((line[strlen(line) - 1] == '$') != (tree != NULL))
			fail_msg("%s gave %s", text.data, line);
		accepted += tree != NULL;
		json_object_put(tree);
		json_tokener_free(parser);
	}
	assert_in_range(accepted, 3000, 15000);
}

/* Reads an array of one string of `len` letters. Returns the error's message, or NULL. */
static char *read_long_string(size_t len)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	CLEANUP(input_close) struct input in;
	CLEANUP(json_document_free) struct json_document document;

	buffer_puts(&text, "[\"\\t");
	memset(buffer_extend(&text, len - 1), 'x', len - 1);
	buffer_puts(&text, "\"]");
	assert_null(input_open_memory(&in, text.data, text.len));

	struct error *error = json_read(&in, (const char *const[]){ NULL }, &document);
	char *message = error ? TAKE(error->message) : NULL;

	if (!error)
		assert_int_equal(strlen(json_text(json_first_item(document.root))), len);
	error_free(error);
	return message;
}

static void a_string_may_span_reads_up_to_the_limit(void **state)
{
	AUTO_FREE char *below = read_long_string(JSON_MAX_TOKEN_BYTES - 8);
	AUTO_FREE char *above = read_long_string(JSON_MAX_TOKEN_BYTES + (1 << 20));

	(void)state;
	assert_null(below);
	assert_string_equal(above, "it holds a string or number longer than the limit of 8 MiB");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(known_texts_give_their_tokens_wherever_they_are_split),
		cmocka_unit_test(random_texts_are_judged_as_json_c_judges_them),
		cmocka_unit_test(a_string_may_span_reads_up_to_the_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
