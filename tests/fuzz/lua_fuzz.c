/* Any bytes as the file of a Lua, as the text of a function, and as damage to a Lua's calls and objects. */
#include "runtimes/lua/file.h"
#include "tests/fuzz/lua_support.h"

#define LOOP 0x1000
#define PROTECTED_CALL 0x2000
#define HANDLER 0x3000

extern const struct runtime lua_runtime;

struct builder {
	struct image image;
	struct lua_version version;
};

static uint64_t new_object(struct builder *builder, size_t size, uint8_t type)
{
	uint64_t object = image_allocate(&builder->image, size);

	image_put(&builder->image, object + LUA_OBJECT_TYPE, type);
	return object;
}

static uint64_t new_string(struct builder *builder, const char *text)
{
	uint64_t string = new_object(builder, 40, LUA_TYPE_STRING);

	image_put(&builder->image, string + LUA_STRING_SHORT_SIZE, strlen(text));
	image_put(&builder->image, string + LUA_STRING_SIZE, strlen(text));
	image_put_text(&builder->image, string + LUA_STRING_TEXT, text);
	return string;
}

static uint64_t new_value(struct builder *builder, uint64_t object, uint8_t type)
{
	uint64_t value = new_object(builder, LUA_VALUE_SIZE, type);

	image_put(&builder->image, value, object);
	return value;
}

static void put_array(struct builder *builder, uint64_t prototype, struct lua_array array, uint64_t items,
		      uint32_t count)
{
	image_put(&builder->image, prototype + array.items, items);
	image_put(&builder->image, prototype + array.count, count);
}

/* It makes a closure of `child`, and calls that as its local variable `inner`. Both are at line 9. */
static uint64_t new_prototype(struct builder *builder, uint32_t first_line, uint64_t child)
{
	const struct lua_layout *layout = &builder->version.layout;
	const struct lua_opcodes *opcodes = &builder->version.opcodes;
	struct image *image = &builder->image;
	uint64_t prototype = new_object(builder, 128, layout->prototype_type);
	uint64_t code = image_allocate(image, 16);
	uint64_t lines = image_allocate(image, 16);
	uint64_t local = image_allocate(image, 16);
	uint32_t register_1 = layout->minor < 4 ? 1 << 6 : 1 << 7;

	image_put(image, code, opcodes->closure | (uint64_t)register_1 << 32);
	image_put(image, code + 8, opcodes->call | register_1);
	image_put(image, lines + (layout->minor < 4 ? 8 : 2), layout->minor < 4 ? 9 : 0x80);
	image_put(image, local, new_string(builder, "inner"));
	image_put(image, local + 8, 1 | 4ULL << 32);
	image_put(image, prototype + layout->prototype_first_line, first_line);
	image_put(image, prototype + layout->prototype_source, new_string(builder, "@/a.lua"));
	put_array(builder, prototype, layout->instructions, code, 4);
	put_array(builder, prototype, layout->lines, lines, 4);
	put_array(builder, prototype, layout->locals, local, 1);
	put_array(builder, prototype, layout->children, image_word(image, child), !!child);
	put_array(builder, prototype, layout->upvalues, local, 1);
	put_array(builder, prototype, layout->constants,
		  new_value(builder, new_string(builder, "key"), LUA_TYPE_STRING), 1);
	if (layout->minor >= 4)
		put_array(builder, prototype, layout->absolute_lines, image_word(image, 2 | 9ULL << 32), 1);
	return prototype;
}

static uint64_t word_at(const struct image *image, uint64_t address)
{
	uint64_t word = 0;

	image_read(&image->host, 0, address, &word, sizeof(word));
	return word;
}

/* Of a prototype, or else of the C function. Its upvalue is itself. Returns the value. */
static uint64_t new_closure(struct builder *builder, uint64_t prototype)
{
	const struct lua_layout *layout = &builder->version.layout;
	uint8_t type = prototype || layout->minor == 1 ? LUA_TYPE_FUNCTION : LUA_TYPE_NATIVE_CLOSURE;
	uint64_t closure = new_object(builder, 48, type);
	uint64_t value = new_value(builder, closure, type);

	image_put(&builder->image, closure + layout->closure_code, prototype ?: HANDLER);
	image_put(&builder->image, closure + layout->closure_code + 8,
		  image_word(&builder->image, value) - layout->upvalue_value);
	image_put(&builder->image, closure + layout->closure_upvalue_count, 1);
	if (layout->minor == 1)
		image_put(&builder->image, closure + LUA_51_CLOSURE_IS_NATIVE, !prototype);
	return value;
}

/* Has the value as its field `sleep`, and is its own entry for the globals. */
static uint64_t new_registry(struct builder *builder, uint64_t value)
{
	const struct lua_layout *layout = &builder->version.layout;
	struct image *image = &builder->image;
	uint64_t table = new_object(builder, 56, LUA_TYPE_TABLE);
	uint64_t node = image_allocate(image, 40);

	image_put(image, node, word_at(image, value));
	image_put(image, node + LUA_VALUE_TYPE, word_at(image, value + LUA_VALUE_TYPE));
	image_put(image, node + layout->node_key, new_string(builder, "sleep"));
	image_put(image, node + layout->node_key_type, LUA_TYPE_STRING);
	image_put(image, table + (layout->minor == 1 ? 32 : 24), node);
	if (layout->minor > 1)
		image_put(image, table + 16, new_value(builder, table, LUA_TYPE_TABLE) - LUA_VALUE_SIZE);
	return table;
}

/* A chunk calls `inner`, which calls the C function. Returns the thread. */
static uint64_t new_thread(struct builder *builder)
{
	const struct lua_layout *layout = &builder->version.layout;
	struct image *image = &builder->image;
	uint64_t inner = new_prototype(builder, 7, 0);
	uint64_t prototypes[] = { new_prototype(builder, 0, inner), inner, 0 };
	uint64_t thread = new_object(builder, LUA_THREAD_SIZE, LUA_TYPE_THREAD);
	uint64_t values[] = { new_closure(builder, prototypes[0]), new_closure(builder, inner),
			      new_closure(builder, 0) };
	uint64_t registry = new_registry(builder, values[2]);
	uint64_t call = image_allocate(image, layout->call_size);

	if (layout->minor == 1) {
		image_put(image, thread + LUA_51_THREAD_FIRST_CALL, call);
		image_put(image, thread + LUA_51_THREAD_GLOBALS, registry);
		image_put(image, thread + LUA_51_THREAD_GLOBALS + LUA_VALUE_TYPE, LUA_TYPE_TABLE);
	}
	for (size_t i = 0; i < ARRAY_LEN(values); i++) {
		call = image_allocate(image, layout->call_size);
		image_put(image, call + layout->call_function, values[i]);
		image_put(image, call + LUA_CALL_PREVIOUS, call - layout->call_size);
		if (prototypes[i])
			image_put(image, call + layout->call_instruction,
				  word_at(image, prototypes[i] + layout->instructions.items) + 12);
	}
	image_put(image, thread + layout->thread_call, call);
	image_put(image, thread + layout->thread_shared,
		  new_value(builder, registry, LUA_TYPE_TABLE) - layout->shared_registry);
	return thread;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct builder builder = { .image = EMPTY_IMAGE };

	lua_find_version(size % 4 + 1, 5, &builder.version);

	uint64_t thread = new_thread(&builder);
	uint64_t stack = image_allocate(&builder.image, 64);
	struct lua_file facts = { .facts = { { LOOP, 16 },
					     { PROTECTED_CALL, 16 },
					     .layout = builder.version.layout,
					     .opcodes = builder.version.opcodes } };
	struct lua_target target = { { { HANDLER, stack - 32 },
				       { LOOP, stack - 16 },
				       { PROTECTED_CALL, stack },
				       { 1, stack + 64 } },
				     .frame_count = 4 };

	image_put(&builder.image, stack + 8, thread);
	image_put(&builder.image, thread + builder.version.layout.thread_jump_buffer, stack + 16);
	recognise_bytes(&lua_runtime, bytes, size);
	image_damage(&builder.image, bytes, size);
	walk_lua(&builder.image, &(struct runtime_file){ &lua_runtime, .facts = &facts }, &target,
		 cursor_over(bytes, size), size < 4 ? "a.lua@9;inner a.lua:7@9;sleep@0;" : NULL);
	return 0;
}
