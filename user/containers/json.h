/* The short strings of a JSON document, each under the path of keys that leads to it. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

struct json_string {
	const char *path; /* keys and array indexes, each after a slash: "/0/names/0", "/annotations/a.b" */
	const char *value;
};

/* Zero is empty. */
struct json_strings {
	VEC(struct json_string) strings;
	struct arena arena;
};

/* Adds what comes before any error: a runtime may be half-way through writing the file. Strings that are
 * long, deep or past a cap on their total are left out. `text[len]` must be a zero byte. */
void json_strings_parse(struct json_strings *document, const char *text, size_t len);

/* The first string at that path, or NULL. */
PRINTF_LIKE(2, 3)
const char *json_strings_find(const struct json_strings *document, const char *path_format, ...);
void json_strings_free(struct json_strings *document);
