#include "runtimes/v8/scripts.h"

#include "base/search.h"

#define MAX_NAME_LENGTH 1024
#define MAX_SOURCE_LENGTH (64U << 20)
#define MAX_LINES (1U << 20)
#define MAX_KEPT_BYTES (8U << 20)
#define PIECE_LENGTH 16384

enum {
	SCRIPT_NAME = 16,
	SCRIPT_LINE_OFFSET = 24,
};

struct v8_script {
	struct buffer name;
	int32_t line_offset;
	VEC(uint32_t) line_starts; /* empty if unknown */
};

static void script_free(struct v8_script *script)
{
	buffer_free(&script->name);
	VEC_FREE(&script->line_starts);
	free(script);
}

void v8_scripts_free(struct v8_scripts *scripts)
{
	HASHMAP_EACH(entry, &scripts->by_key)
		script_free(entry->pointer);
	hashmap_free(&scripts->by_key);
	scripts->bytes = 0;
}

/* False if the source cannot be read. */
static bool find_lines(struct v8_heap heap, uint64_t source, uint32_t length, struct v8_script *script)
{
	AUTO_FREE uint16_t *units = xcalloc(PIECE_LENGTH, sizeof(*units));
	uint16_t previous = 0;

	heap.rereads = false;
	VEC_PUSH(&script->line_starts, 0);
	for (uint32_t done = 0; done < length && !heap.failed && script->line_starts.len <= MAX_LINES;
	     done += PIECE_LENGTH) {
		uint32_t count = MIN(length - done, PIECE_LENGTH);

		v8_heap_string(&heap, source, done, count, units);
		for (uint32_t i = 0; i < count; previous = units[i++]) {
			script->line_starts.len -= previous == '\r' && units[i] == '\n';
			if (units[i] == '\n' || units[i] == '\r' || (units[i] & ~1) == 0x2028)
				VEC_PUSH(&script->line_starts, done + i + 1);
		}
	}
	return !heap.failed;
}

/* Lines count only if the source is still in the same place afterwards. */
static void read_lines(struct v8_heap *heap, uint64_t object, struct v8_script *script)
{
	CLEANUP(v8_heap_free) struct v8_heap later = { heap->layout, heap->memory, .rereads = true };
	uint64_t id = v8_heap_field(heap, object, V8_SCRIPT_ID);
	uint64_t source = v8_heap_field(heap, object, V8_SCRIPT_SOURCE);
	uint32_t length = v8_heap_string_length(heap, source);

	if (length && length <= MAX_SOURCE_LENGTH)
		heap->failed |= !find_lines(*heap, source, length, script);
	if (script->line_starts.len > MAX_LINES)
		VEC_FREE(&script->line_starts);
	heap->failed |= v8_heap_field(&later, object, V8_SCRIPT_SOURCE) != source ||
			v8_heap_field(&later, object, V8_SCRIPT_ID) != id ||
			v8_heap_string_length(&later, source) != length || later.failed;
}

const struct v8_script *v8_scripts_get(struct v8_scripts *scripts, struct v8_heap *heap, uint64_t object)
{
	struct v8_script *script = NEW(struct v8_script);
	uint64_t name = v8_heap_field(heap, object, SCRIPT_NAME);
	uint32_t name_length = v8_heap_string_length(heap, name);
	uint32_t first = name_length - MIN(name_length, MAX_NAME_LENGTH);

	v8_heap_text(heap, name, first, name_length - first, &script->name);
	script->line_offset = v8_smi(v8_heap_field(heap, object, SCRIPT_LINE_OFFSET));

	/* Each worker thread numbers its scripts anew, so the id alone is no key. */
	uint64_t parts[] = { object, v8_heap_field(heap, object, V8_SCRIPT_ID), script->line_offset,
			     v8_heap_string_length(heap, v8_heap_field(heap, object, V8_SCRIPT_SOURCE)) };
	uint64_t key =
		hash_bytes(buffer_text(&script->name), script->name.len, hash_bytes(parts, sizeof(parts), 0));
	const struct v8_script *known = hashmap_get_pointer(&scripts->by_key, key);

	if (!known)
		read_lines(heap, object, script);
	if (known || heap->failed) {
		script_free(script);
		return heap->failed ? NULL : known;
	}
	if (scripts->bytes > MAX_KEPT_BYTES)
		v8_scripts_free(scripts);
	scripts->bytes +=
		sizeof(*script) + script->name.capacity + script->line_starts.capacity * sizeof(uint32_t);
	hashmap_put_pointer(&scripts->by_key, key, script);
	return script;
}

const char *v8_script_name(const struct v8_script *script)
{
	return buffer_text(&script->name);
}

uint32_t v8_script_line(const struct v8_script *script, uint32_t offset)
{
	int64_t line = BINARY_SEARCH(i, 0, script->line_starts.len, script->line_starts.items[i] <= offset);

	return line ? MAX(line + script->line_offset, 0) : 0;
}
