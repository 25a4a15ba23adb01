/*
 * json-c decodes the escapes in strings. The grammar is followed here, because json-c can only build a whole
 * tree, which for a profile takes many times the memory of its text.
 */
#include "io/json_scan.h"

#include <json-c/json_object.h>
#include <json-c/json_tokener.h>
#include <limits.h>

#include "base/alloc.h"

/* What the grammar allows next. */
enum expected {
	EXPECT_VALUE,
	EXPECT_VALUE_OR_CLOSE,
	EXPECT_KEY,
	EXPECT_KEY_OR_CLOSE,
	EXPECT_COLON,
	EXPECT_COMMA_OR_CLOSE, /* at depth 0, the end */
};

void json_scanner_feed(struct json_scanner *scanner, const char *text, size_t len, bool is_last_piece)
{
	scanner->at = text;
	scanner->end = text + len;
	scanner->is_last_piece = is_last_piece;
}

/* The byte at `at` does not fit. That is no fault if it is only the zero byte after the piece. */
static enum json_token stop_at(struct json_scanner *scanner, const char *at, const char *problem)
{
	if (at == scanner->end)
		return JSON_TOKEN_INCOMPLETE;
	scanner->at = at;
	scanner->problem = problem;
	return JSON_TOKEN_BROKEN;
}

static enum json_token accept_token(struct json_scanner *scanner, enum json_token token, const char *after)
{
	scanner->at = after;
	scanner->expected = token == JSON_TOKEN_KEY ? EXPECT_COLON : EXPECT_COMMA_OR_CLOSE;
	return token;
}

/* `quoted` is a whole string, with its quotation marks. */
static bool decode_escapes(struct json_scanner *scanner, const char *quoted, size_t len)
{
	if (!scanner->decoder)
		scanner->decoder = json_tokener_new();
	if (!scanner->decoder || len > INT_MAX)
		return false;
	json_object_put(scanner->decoded);
	scanner->decoded = json_tokener_parse_ex(scanner->decoder, quoted, (int)len);
	scanner->text = json_object_get_string(scanner->decoded);
	scanner->len = json_object_get_string_len(scanner->decoded);
	return scanner->decoded != NULL;
}

static enum json_token scan_string(struct json_scanner *scanner, enum json_token token)
{
	const char *start = scanner->at, *at = start + 1;
	bool has_escapes = false;

	for (; *at != '"'; at++) {
		if (*at == '\\') {
			has_escapes = true;
			at++;
		}
		if ((unsigned char)*at < ' ')
			return stop_at(scanner, at,
				       "a string holds a line break or another control character");
	}
	scanner->text = start + 1;
	scanner->len = at - scanner->text;
	if (has_escapes && !decode_escapes(scanner, start, at + 1 - start))
		return stop_at(scanner, start, "a string holds an invalid escape");
	return accept_token(scanner, token, at + 1);
}

/* Returns whether there were any. */
static bool skip_digits(const char **at)
{
	const char *start = *at;

	while (**at >= '0' && **at <= '9')
		++*at;
	return *at > start;
}

static enum json_token scan_number(struct json_scanner *scanner)
{
	const char *at = scanner->at + (*scanner->at == '-');

	if (*at == '0')
		at++;
	else if (!skip_digits(&at))
		return stop_at(scanner, at, "a value is expected");
	if (*at == '.') {
		at++;
		if (!skip_digits(&at))
			return stop_at(scanner, at, "a number has no digit after its point");
	}
	if (*at == 'e' || *at == 'E') {
		at += at[1] == '+' || at[1] == '-' ? 2 : 1;
		if (!skip_digits(&at))
			return stop_at(scanner, at, "a number has no digit in its exponent");
	}
	if (at == scanner->end && !scanner->is_last_piece)
		return JSON_TOKEN_INCOMPLETE;
	scanner->text = scanner->at;
	scanner->len = at - scanner->at;
	return accept_token(scanner, JSON_TOKEN_NUMBER, at);
}

static enum json_token scan_word(struct json_scanner *scanner, const char *word, enum json_token token)
{
	const char *at = scanner->at;

	for (; *word; word++, at++)
		if (*at != *word)
			return stop_at(scanner, at, "a value is expected");
	return accept_token(scanner, token, at);
}

static enum json_token open_level(struct json_scanner *scanner, bool is_object)
{
	if (scanner->depth == JSON_SCAN_MAX_DEPTH)
		return stop_at(scanner, scanner->at, "it nests too deeply");
	scanner->at++;
	scanner->is_object[++scanner->depth] = is_object;
	scanner->expected = is_object ? EXPECT_KEY_OR_CLOSE : EXPECT_VALUE_OR_CLOSE;
	return is_object ? JSON_TOKEN_OPEN_OBJECT : JSON_TOKEN_OPEN_ARRAY;
}

static enum json_token close_level(struct json_scanner *scanner)
{
	bool is_object = scanner->is_object[scanner->depth];

	if (!scanner->depth && scanner->at == scanner->end)
		return JSON_TOKEN_END;
	if (!scanner->depth)
		return stop_at(scanner, scanner->at, "more text follows the end of the document");
	if (*scanner->at != (is_object ? '}' : ']'))
		return stop_at(scanner, scanner->at,
			       is_object ? "',' or '}' is expected" : "',' or ']' is expected");
	scanner->depth--;
	return accept_token(scanner, JSON_TOKEN_CLOSE, scanner->at + 1);
}

static enum json_token scan_value(struct json_scanner *scanner)
{
	switch (*scanner->at) {
	case '"':
		return scan_string(scanner, JSON_TOKEN_STRING);
	case '{':
	case '[':
		return open_level(scanner, *scanner->at == '{');
	case 'n':
		return scan_word(scanner, "null", JSON_TOKEN_NULL);
	case 't':
		return scan_word(scanner, "true", JSON_TOKEN_TRUE);
	case 'f':
		return scan_word(scanner, "false", JSON_TOKEN_FALSE);
	default:
		return scan_number(scanner);
	}
}

/* Returns the byte after the white space. */
static char skip_space(struct json_scanner *scanner)
{
	const char *at = scanner->at;

	while (*at == ' ' || (*at >= '\t' && *at <= '\r'))
		at++;
	scanner->at = at;
	return *at;
}

enum json_token json_scan(struct json_scanner *scanner)
{
	char next = skip_space(scanner);

	if (scanner->expected == EXPECT_COMMA_OR_CLOSE || scanner->expected == EXPECT_COLON) {
		bool is_after_key = scanner->expected == EXPECT_COLON;

		if (is_after_key && next != ':')
			return stop_at(scanner, scanner->at, "':' is expected after a key");
		if (!is_after_key && (next != ',' || !scanner->depth))
			return close_level(scanner);
		scanner->expected =
			!is_after_key && scanner->is_object[scanner->depth] ? EXPECT_KEY : EXPECT_VALUE;
		scanner->at++;
		next = skip_space(scanner);
	}
	if ((scanner->expected == EXPECT_VALUE_OR_CLOSE && next == ']') ||
	    (scanner->expected == EXPECT_KEY_OR_CLOSE && next == '}'))
		return close_level(scanner);
	if (scanner->expected == EXPECT_VALUE || scanner->expected == EXPECT_VALUE_OR_CLOSE)
		return scan_value(scanner);
	if (next != '"')
		return stop_at(scanner, scanner->at, "a key in double quotes is expected");
	return scan_string(scanner, JSON_TOKEN_KEY);
}

void json_scanner_free(struct json_scanner *scanner)
{
	json_object_put(TAKE(scanner->decoded));
	if (scanner->decoder)
		json_tokener_free(TAKE(scanner->decoder));
}
