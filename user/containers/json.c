/* Flattens a runtime's state file with yajl, in bounded memory. */
#include "containers/json.h"

#include <yajl/yajl_parse.h>

#include "base/buffer.h"

#define MAX_KEPT_DEPTH 3 /* "/Config/Labels/KEY" is the deepest that names anything */
#define MAX_DEPTH 256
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
	size_t depth;
	size_t kept_bytes;
};

/* Completes the path of an array's next element; an object's member got its path from its key. */
static int on_value(void *context)
{
	struct flattener *flattener = context;

	if (flattener->depth > MAX_KEPT_DEPTH)
		return true;

	struct level *level = &flattener->levels[flattener->depth];

	if (level->is_array) {
		buffer_truncate(&flattener->path, level->path_len);
		buffer_printf(&flattener->path, "/%zu", level->next_index++);
	}
	return true;
}

static int on_boolean(void *context, int value)
{
	(void)value;
	return on_value(context);
}

static int on_number(void *context, const char *text, size_t len)
{
	(void)text;
	(void)len;
	return on_value(context);
}

static int on_string(void *context, const unsigned char *text, size_t len)
{
	struct flattener *flattener = context;
	struct json_strings *document = flattener->document;

	on_value(flattener);
	if (flattener->depth > MAX_KEPT_DEPTH || len > MAX_STRING_BYTES)
		return true;
	VEC_PUSH(&document->strings,
		 (struct json_string){
			 arena_copy(&document->arena, buffer_text(&flattener->path), flattener->path.len),
			 arena_copy(&document->arena, text, len) });
	flattener->kept_bytes += sizeof(struct json_string) + flattener->path.len + len;
	return flattener->kept_bytes < MAX_KEPT_BYTES;
}

static int on_key(void *context, const unsigned char *text, size_t len)
{
	struct flattener *flattener = context;

	if (flattener->depth <= MAX_KEPT_DEPTH) {
		buffer_truncate(&flattener->path, flattener->levels[flattener->depth].path_len);
		buffer_putc(&flattener->path, '/');
		buffer_append(&flattener->path, text, MIN(len, MAX_STRING_BYTES));
	}
	return true;
}

static int enter(struct flattener *flattener, bool is_array)
{
	on_value(flattener);
	if (++flattener->depth <= MAX_KEPT_DEPTH)
		flattener->levels[flattener->depth] = (struct level){ flattener->path.len, 0, is_array };
	return flattener->depth < MAX_DEPTH;
}

static int on_object(void *context)
{
	return enter(context, false);
}

static int on_array(void *context)
{
	return enter(context, true);
}

static int on_end(void *context)
{
	struct flattener *flattener = context;

	flattener->depth--;
	return true;
}

void json_strings_parse(struct json_strings *document, const char *text, size_t len)
{
	static const yajl_callbacks callbacks = {
		.yajl_null = on_value,
		.yajl_boolean = on_boolean,
		.yajl_number = on_number,
		.yajl_string = on_string,
		.yajl_start_map = on_object,
		.yajl_map_key = on_key,
		.yajl_end_map = on_end,
		.yajl_start_array = on_array,
		.yajl_end_array = on_end,
	};
	static const char byte_order_mark[] = { '\xef', '\xbb', '\xbf' };
	struct flattener flattener = { .document = document };
	yajl_handle parser = yajl_alloc(&callbacks, NULL, &flattener);
	size_t skipped = 0;

	if (len >= sizeof(byte_order_mark) && memcmp(text, byte_order_mark, sizeof(byte_order_mark)) == 0)
		skipped = sizeof(byte_order_mark);
	yajl_config(parser, yajl_dont_validate_strings, 1);
	yajl_parse(parser, (const unsigned char *)text + skipped, len - skipped);
	yajl_free(parser);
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
