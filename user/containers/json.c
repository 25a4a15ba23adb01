/* Flattens a runtime's state file, in bounded memory. */
#include "containers/json.h"

#include "io/input.h"
#include "io/json_scan.h"

#define MAX_KEPT_DEPTH 3 /* "/Config/Labels/KEY" is the deepest that names anything */
#define MAX_STRING_BYTES 1024
#define MAX_KEPT_BYTES (8 << 20)

struct level {
	size_t path_len; /* of the object or array itself */
	size_t next_index;
	bool is_array;
};

struct flattener {
	struct json_strings *document;
	struct buffer path;
	struct level levels[MAX_KEPT_DEPTH + 1]; /* by depth */
	size_t kept_bytes;
};

static void keep_string(struct flattener *flattener, const char *text, size_t len)
{
	struct json_strings *document = flattener->document;

	VEC_PUSH(&document->strings,
		 (struct json_string){
			 arena_copy(&document->arena, buffer_text(&flattener->path), flattener->path.len),
			 arena_copy(&document->arena, text, len) });
	flattener->kept_bytes += sizeof(struct json_string) + flattener->path.len + len;
}

static void add_token(struct flattener *flattener, const struct json_scanner *scanner, enum json_token token)
{
	bool opens = token == JSON_TOKEN_OPEN_OBJECT || token == JSON_TOKEN_OPEN_ARRAY;
	size_t depth = scanner->depth - opens;

	if (token == JSON_TOKEN_CLOSE || depth > MAX_KEPT_DEPTH)
		return;

	struct level *level = &flattener->levels[depth];

	/* An object's member gets its path from its key, and an array's element from its index. */
	if (token == JSON_TOKEN_KEY) {
		buffer_truncate(&flattener->path, level->path_len);
		buffer_putc(&flattener->path, '/');
		buffer_append(&flattener->path, scanner->text, MIN(scanner->len, MAX_STRING_BYTES));
	} else if (level->is_array) {
		buffer_truncate(&flattener->path, level->path_len);
		buffer_printf(&flattener->path, "/%zu", level->next_index++);
	}
	if (opens && depth < MAX_KEPT_DEPTH)
		level[1] = (struct level){ flattener->path.len, 0, token == JSON_TOKEN_OPEN_ARRAY };
	else if (token == JSON_TOKEN_STRING && scanner->len <= MAX_STRING_BYTES)
		keep_string(flattener, scanner->text, scanner->len);
}

void json_strings_parse(struct json_strings *document, const char *text, size_t len)
{
	CLEANUP(json_scanner_free) struct json_scanner scanner = { 0 };
	struct flattener flattener = { .document = document };
	size_t skipped = input_bom_len(text, len);
	enum json_token token;

	json_scanner_feed(&scanner, text + skipped, len - skipped, true);
	while (flattener.kept_bytes < MAX_KEPT_BYTES && json_token_is_part(token = json_scan(&scanner)))
		add_token(&flattener, &scanner, token);
	buffer_free(&flattener.path);
}

const char *json_strings_find(const struct json_strings *document, const char *path_format, ...)
{
	CLEANUP(buffer_free) struct buffer path = { 0 };
	va_list args;

	va_start(args, path_format);
	buffer_vprintf(&path, path_format, args);
	va_end(args);
	VEC_EACH(string, &document->strings) {
		if (strcmp(string->path, buffer_text(&path)) == 0)
			return string->value;
	}
	return NULL;
}

void json_strings_free(struct json_strings *document)
{
	VEC_FREE(&document->strings);
	arena_free(&document->arena);
}
