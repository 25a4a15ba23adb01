/*
 * Splits JSON text into tokens and checks its grammar, in constant memory. The text may come in pieces.
 * Strings need not be valid UTF-8.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define JSON_SCAN_MAX_DEPTH 256

enum json_token {
	JSON_TOKEN_INCOMPLETE, /* the text ends before the next token does, or before the document does */
	JSON_TOKEN_BROKEN,     /* see `problem` */
	JSON_TOKEN_END,        /* the document is complete, and only white space follows in this piece */

	/* The rest are parts of the document. */
	JSON_TOKEN_NULL,
	JSON_TOKEN_FALSE,
	JSON_TOKEN_TRUE,
	JSON_TOKEN_NUMBER,
	JSON_TOKEN_STRING,
	JSON_TOKEN_KEY,
	JSON_TOKEN_OPEN_OBJECT,
	JSON_TOKEN_OPEN_ARRAY,
	JSON_TOKEN_CLOSE,
};

/* Zero is the start of a document. */
struct json_scanner {
	/* The last number as it is written, or the last string or key, decoded. Valid until the next call. */
	const char *text;
	size_t len;
	size_t depth; /* how many objects and arrays are open */
	const char *problem;

	const char *at; /* the first byte that is not yet consumed */
	const char *end;
	bool is_last_piece;
	uint8_t expected;
	bool is_object[JSON_SCAN_MAX_DEPTH + 1]; /* by depth */
	struct json_tokener *decoder;
	struct json_object *decoded;
};

/* A later piece starts with the bytes from `at` of the one before. `text[len]` must be a zero byte. */
void json_scanner_feed(struct json_scanner *scanner, const char *text, size_t len, bool is_last_piece);

enum json_token json_scan(struct json_scanner *scanner);
void json_scanner_free(struct json_scanner *scanner);

static inline bool json_token_is_part(enum json_token token)
{
	return token > JSON_TOKEN_END;
}
