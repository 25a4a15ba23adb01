/*
 * Reads a stream of JSON into a compact tree. The text is never held whole, unwanted members are skipped, and
 * the numbers of an array, which are nearly all of a profile, take one to four bytes each.
 */
#pragma once

#include "base/cursor.h"
#include "base/interner.h"
#include "io/input.h"

#define JSON_MAX_DEPTH 64
#define JSON_MAX_TOKEN_BYTES (8 << 20)
#define JSON_MAX_TREE_BYTES (1ULL << 30)

enum json_kind {
	JSON_SCALAR,
	JSON_STRING,
	JSON_ARRAY,
	JSON_OBJECT,
};

/* A number, or true and false as 1 and 0. */
struct json_number {
	double real;
	uint64_t whole; /* exact, if `is_whole` */
	bool is_known;  /* not null, nor missing */
	bool is_whole;  /* an integer, not negative */
	bool is_other;  /* a string, array or object stood here */
};

struct json {
	enum json_kind type;
	const char *key;
	struct json *next;
	union {
		struct json_number number;
		const char *text;
		struct {
			struct json *first; /* members; of an array, the items that are not scalars */
			size_t len;         /* of an array: all its items */
			struct buffer cells;
		};
	};
};

struct json_document {
	struct json *root;
	struct arena arena;
	struct interner keys;
	VEC(struct json *) arrays;
};

/* Whether a text that starts with `head` seems to be a JSON object. */
bool json_starts_object(const char *head, size_t len);

/* `skipped_keys` ends with NULL. Free the document whatever the result. */
struct error *json_read(struct input *in, const char *const *skipped_keys, struct json_document *document);
void json_document_free(struct json_document *document);

/* All of these take NULL, or a value of another type, as absent or empty. */
const struct json *json_member(const struct json *object, const char *key);
const char *json_text(const struct json *value); /* NULL if absent */
struct json_number json_number(const struct json *value);
size_t json_length(const struct json *array);
const struct json *json_first_item(const struct json *array);

/* The items of an array, for json_next(). */
struct cursor json_cells(const struct json *array);

/* The next item. Past the end, items are not known. */
struct json_number json_next(struct cursor *cells);
