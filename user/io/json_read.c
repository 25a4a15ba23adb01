/* Builds the tree from the scanner's tokens. */
#include "io/json_read.h"

#include <inttypes.h>

#include "io/json_scan.h"
#include "io/protobuf.h"

/*
 * A cell is a varint. Its low bits are a tag: the number of decimal places of the digits in its high bits, or
 * one of these values.
 */
enum cell_tag {
	CELL_MAX_DECIMALS = 9,
	CELL_NULL,
	CELL_OTHER,
	CELL_WHOLE, /* eight bytes follow */
	CELL_REAL,  /* eight bytes follow */
};

#define TAG_BITS 4
#define EXACT_DIGITS 15 /* a double holds any number with this many digits exactly */

struct level {
	struct json *node;
	struct json *last_child;
};

struct builder {
	struct json_document *document;
	const char *const *skipped_keys;
	struct level levels[JSON_MAX_DEPTH];
	size_t depth;
	size_t skipped_depth; /* how far inside a skipped value */
	bool skips_next;
	const char *key;
	uint64_t tree_bytes;
	struct buffer scalar;
};

/* `text` is a number as JSON writes it. */
static void put_number(struct buffer *cells, const char *text, size_t len)
{
	uint64_t digits = 0;
	size_t at = 0, point = 0;
	bool overflows = false;

	for (; at < len; at++) {
		if (text[at] == '.')
			point = at + 1;
		else if (text[at] >= '0' && text[at] <= '9')
			overflows |= __builtin_mul_overflow(digits, 10, &digits) ||
				     __builtin_add_overflow(digits, text[at] - '0', &digits);
		else
			break;
	}

	size_t decimals = point ? len - point : 0;

	if (at == len && len - (point > 0) <= EXACT_DIGITS && decimals <= CELL_MAX_DECIMALS) {
		protobuf_put_varint(cells, digits << TAG_BITS | decimals);
	} else if (at == len && !point && !overflows) {
		protobuf_put_varint(cells, CELL_WHOLE);
		buffer_append(cells, &digits, sizeof(digits));
	} else {
		AUTO_FREE char *copy = xstrndup(text, len);
		double real = strtod(copy, NULL);

		protobuf_put_varint(cells, CELL_REAL);
		buffer_append(cells, &real, sizeof(real));
	}
}

static struct json_number from_real(double real)
{
	bool is_whole = real >= 0 && real < 0x1p64 && real == (double)(uint64_t)real;

	return (struct json_number){ real, is_whole ? (uint64_t)real : 0, true, is_whole, false };
}

struct json_number json_next(struct cursor *cells)
{
	static const double scales[] = { 1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9 };
	uint64_t cell = cursor_left(cells) ? cursor_uleb(cells) : CELL_NULL;
	uint64_t digits = cell >> TAG_BITS, tag = cell & ((1 << TAG_BITS) - 1);
	double real;

	if (tag == CELL_NULL || tag == CELL_OTHER)
		return (struct json_number){ .is_other = tag == CELL_OTHER };
	if (tag == CELL_WHOLE || tag == CELL_REAL)
		digits = cursor_u64(cells);
	if (tag == 0 || tag == CELL_WHOLE)
		return (struct json_number){ (double)digits, digits, true, true, false };
	if (tag <= CELL_MAX_DECIMALS)
		return from_real((double)digits / scales[tag]);
	memcpy(&real, &digits, sizeof(real));
	return from_real(real);
}

static bool skips_value(struct builder *builder)
{
	bool skips = builder->skipped_depth || builder->skips_next;

	builder->skips_next = false;
	return skips;
}

static struct json *open_array(const struct builder *builder)
{
	struct json *node = builder->depth ? builder->levels[builder->depth - 1].node : NULL;

	return node && node->type == JSON_ARRAY ? node : NULL;
}

static struct json *add_node(struct builder *builder, enum json_kind type)
{
	struct json *node = memset(arena_alloc(&builder->document->arena, sizeof(*node)), 0, sizeof(*node));
	struct json *array = open_array(builder);

	node->type = type;
	node->key = builder->key;
	builder->tree_bytes += sizeof(*node);
	if (!builder->depth) {
		builder->document->root = node;
		return node;
	}

	struct level *level = &builder->levels[builder->depth - 1];

	*(level->last_child ? &level->last_child->next : &level->node->first) = node;
	level->last_child = node;
	if (array) {
		protobuf_put_varint(&array->cells, CELL_OTHER);
		array->len++;
	}
	return node;
}

/* `text` is NULL for null. */
static void add_number(struct builder *builder, const char *text, size_t len)
{
	if (skips_value(builder))
		return;

	struct json *array = open_array(builder);
	struct buffer *cells = array ? &array->cells : &builder->scalar;
	size_t before = cells->len;

	if (text)
		put_number(cells, text, len);
	else
		protobuf_put_varint(cells, CELL_NULL);
	if (array) {
		array->len++;
		builder->tree_bytes += cells->len - before;
		return;
	}

	struct cursor cell = cursor_over(cells->data, cells->len);

	add_node(builder, JSON_SCALAR)->number = json_next(&cell);
	buffer_truncate(cells, 0);
}

static void add_string(struct builder *builder, const char *text, size_t len)
{
	if (skips_value(builder))
		return;
	add_node(builder, JSON_STRING)->text = arena_copy(&builder->document->arena, text, len);
	builder->tree_bytes += len;
}

static void add_key(struct builder *builder, const char *text, size_t len)
{
	struct interner *keys = &builder->document->keys;

	if (builder->skipped_depth)
		return;
	builder->key = interner_text(keys, interner_add_bytes(keys, text, len));
	for (const char *const *skipped = builder->skipped_keys; *skipped; skipped++)
		builder->skips_next |= !strcmp(*skipped, builder->key);
	builder->tree_bytes += len;
}

static void open_level(struct builder *builder, enum json_kind type)
{
	if (skips_value(builder)) {
		builder->skipped_depth++;
		return;
	}

	struct json *node = add_node(builder, type);

	if (type == JSON_ARRAY) {
		VEC_PUSH(&builder->document->arrays, node);
		builder->tree_bytes += sizeof(*node);
	}
	builder->levels[builder->depth++] = (struct level){ .node = node };
}

static void close_level(struct builder *builder)
{
	if (builder->skipped_depth)
		builder->skipped_depth--;
	else
		builder->depth--;
}

static struct error *add_token(struct builder *builder, const struct json_scanner *scanner,
			       enum json_token token)
{
	if (scanner->depth > JSON_MAX_DEPTH)
		return error_new("its JSON nests deeper than the limit of %d levels", JSON_MAX_DEPTH);
	if (token == JSON_TOKEN_NUMBER)
		add_number(builder, scanner->text, scanner->len);
	else if (token == JSON_TOKEN_NULL)
		add_number(builder, NULL, 0);
	else if (token == JSON_TOKEN_TRUE || token == JSON_TOKEN_FALSE)
		add_number(builder, token == JSON_TOKEN_TRUE ? "1" : "0", 1);
	else if (token == JSON_TOKEN_STRING)
		add_string(builder, scanner->text, scanner->len);
	else if (token == JSON_TOKEN_KEY)
		add_key(builder, scanner->text, scanner->len);
	else if (token == JSON_TOKEN_CLOSE)
		close_level(builder);
	else
		open_level(builder, token == JSON_TOKEN_OPEN_OBJECT ? JSON_OBJECT : JSON_ARRAY);
	if (builder->tree_bytes > JSON_MAX_TREE_BYTES)
		return error_new("its tables pass the limit of %llu GiB", JSON_MAX_TREE_BYTES >> 30);
	return NULL;
}

static size_t count_lines(const char *text, size_t len)
{
	size_t lines = 0;

	for (const char *end = text + len; (text = memchr(text, '\n', end - text)); text++)
		lines++;
	return lines;
}

/* `in->text` is an incomplete token. It is scanned again from its start, so it must grow by a factor. */
static struct error *read_more(struct input *in)
{
	size_t wanted = MIN(2 * in->text.len, JSON_MAX_TOKEN_BYTES);

	if (in->text.len > JSON_MAX_TOKEN_BYTES)
		return error_new("it holds a string or number longer than the limit of %d MiB",
				 JSON_MAX_TOKEN_BYTES >> 20);
	do
		TRY(input_fill(in));
	while (in->text.len < wanted && !in->has_ended);
	return NULL;
}

static struct error *build(struct builder *builder, struct input *in)
{
	CLEANUP(json_scanner_free) struct json_scanner scanner = { 0 };
	enum json_token token;
	size_t line = 1;

	for (;;) {
		json_scanner_feed(&scanner, in->text.data, in->text.len, in->has_ended);
		while (json_token_is_part(token = json_scan(&scanner)))
			TRY(add_token(builder, &scanner, token));

		size_t consumed = scanner.at - in->text.data;

		line += count_lines(in->text.data, consumed);
		input_consume(in, consumed);
		if (token == JSON_TOKEN_BROKEN || in->has_ended)
			break;
		TRY(input_check_growth(in, builder->tree_bytes));
		TRY(read_more(in));
	}
	if (token == JSON_TOKEN_END)
		return NULL;
	in->failed_line = line;
	if (token == JSON_TOKEN_INCOMPLETE)
		return error_hint(error_new("its JSON is cut short"), "copy or record it again");
	return error_new("broken JSON near byte %" PRIu64 ": %s", in->total - in->text.len + 1,
			 scanner.problem);
}

bool json_starts_object(const char *head, size_t len)
{
	static const char blanks[] = " \t\r\n";
	const char *at = head + input_bom_len(head, len);

	at += strspn(at, blanks);
	if (*at != '{')
		return false;
	/* PHP's folded stacks start with {main}. */
	at += 1 + strspn(at + 1, blanks);
	return *at == '"' || *at == '}' || !*at;
}

struct error *json_read(struct input *in, const char *const *skipped_keys, struct json_document *document)
{
	struct builder builder = { .document = document, .skipped_keys = skipped_keys };

	*document = (struct json_document){ 0 };

	struct error *error = build(&builder, in);

	buffer_free(&builder.scalar);
	return error;
}

void json_document_free(struct json_document *document)
{
	VEC_EACH(array, &document->arrays)
		buffer_free(&(*array)->cells);
	VEC_FREE(&document->arrays);
	interner_free(&document->keys);
	arena_free(&document->arena);
}

static bool has_type(const struct json *value, enum json_kind type)
{
	return value && value->type == type;
}

const struct json *json_member(const struct json *object, const char *key)
{
	const struct json *member = has_type(object, JSON_OBJECT) ? object->first : NULL;

	while (member && strcmp(member->key, key) != 0)
		member = member->next;
	return member;
}

const char *json_text(const struct json *value)
{
	return has_type(value, JSON_STRING) ? value->text : NULL;
}

struct json_number json_number(const struct json *value)
{
	return has_type(value, JSON_SCALAR) ? value->number : (struct json_number){ 0 };
}

size_t json_length(const struct json *array)
{
	return has_type(array, JSON_ARRAY) ? array->len : 0;
}

const struct json *json_first_item(const struct json *array)
{
	return has_type(array, JSON_ARRAY) ? array->first : NULL;
}

struct cursor json_cells(const struct json *array)
{
	return has_type(array, JSON_ARRAY) ? cursor_over(array->cells.data, array->cells.len)
					   : cursor_over(NULL, 0);
}
