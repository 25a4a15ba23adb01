/* Any bytes as the file of a LuaJIT, as the text of a function, and as damage to its frames and traces. */
#include "runtimes/luajit/file.h"
#include "tests/fuzz/lua_support.h"

#define LOOP 0x1000
#define ACTIVITY 0
#define CURRENT_THREAD 8
#define TRACES 24
#define DISPATCH 32

extern const struct runtime luajit_runtime;

static uint64_t new_object(struct image *image, size_t size, enum luajit_type type)
{
	uint64_t object = image_allocate(image, size);

	image_put(image, object + LUAJIT_OBJECT_TYPE, type);
	return object;
}

static uint64_t tagged(uint64_t object, enum luajit_type type)
{
	return object | ~(uint64_t)type << 47;
}

static uint64_t new_string(struct image *image, const char *text)
{
	uint64_t string = new_object(image, 40, LUAJIT_TYPE_STRING);

	image_put(image, string + LUAJIT_STRING_SIZE, strlen(text));
	image_put_text(image, string + LUAJIT_STRING_TEXT, text);
	return string;
}

/* It makes a closure of `child` as its local variable `inner`, and calls slot 1 at its third line. */
static uint64_t new_prototype(struct image *image, uint32_t first_line, uint64_t child)
{
	uint64_t prototype = new_object(image, LUAJIT_PROTOTYPE_SIZE, LUAJIT_TYPE_PROTOTYPE);
	uint64_t code = image_allocate(image, 16);
	uint64_t constant = image_word(image, child);
	uint64_t lines = image_word(image, 0x020201);
	uint64_t locals = image_allocate(image, 16);

	image_put(image, code, 89 | 51ULL << 32);
	image_put(image, code + 8, 66 | 1 << 8);
	image_put_text(image, locals, "inner");
	image_put(image, locals + 6, 0x0202);
	image_put(image, prototype + LUAJIT_PROTOTYPE_INSTRUCTION_COUNT, 4);
	image_put(image, prototype + LUAJIT_PROTOTYPE_CONSTANTS, constant + 8);
	image_put(image, prototype + LUAJIT_PROTOTYPE_CONSTANT_COUNT, 1);
	image_put(image, prototype + LUAJIT_PROTOTYPE_TOTAL_SIZE, locals + 16 - prototype);
	image_put(image, prototype + LUAJIT_PROTOTYPE_SOURCE, new_string(image, "@/a.lua"));
	image_put(image, prototype + LUAJIT_PROTOTYPE_FIRST_LINE, first_line);
	image_put(image, prototype + LUAJIT_PROTOTYPE_LINES, lines);
	image_put(image, prototype + LUAJIT_PROTOTYPE_UPVALUE_NAMES, locals);
	image_put(image, prototype + LUAJIT_PROTOTYPE_LOCALS, locals);
	return prototype;
}

/* Its upvalue is a table, whose field `outer` is the closure again. Returns that table. */
static uint64_t add_closure(struct image *image, uint64_t slot, uint64_t prototype)
{
	uint64_t closure = new_object(image, 48, LUAJIT_TYPE_FUNCTION);
	uint64_t table = new_object(image, 64, LUAJIT_TYPE_TABLE);
	uint64_t node = image_allocate(image, LUAJIT_NODE_SIZE);
	uint64_t value = image_word(image, tagged(table, LUAJIT_TYPE_TABLE));

	image_put(image, closure + LUAJIT_CLOSURE_INSTRUCTIONS, prototype + LUAJIT_PROTOTYPE_SIZE);
	image_put(image, closure + LUAJIT_CLOSURE_UPVALUE_COUNT, 1);
	image_put(image, closure + LUAJIT_CLOSURE_HANDLER, image_word(image, value) - LUAJIT_UPVALUE_VALUE);
	image_put(image, table + LUAJIT_TABLE_NODES, node);
	image_put(image, node, tagged(closure, LUAJIT_TYPE_FUNCTION));
	image_put(image, node + LUAJIT_NODE_KEY, tagged(new_string(image, "outer"), LUAJIT_TYPE_STRING));
	image_put(image, slot, tagged(closure, LUAJIT_TYPE_FUNCTION));
	return table;
}

/* Trace 1, whose snapshot has `outer` calling some closure of `inner`. Returns an address in its code. */
static uint64_t add_trace(struct image *image, uint64_t shared, uint64_t outer, uint64_t inner)
{
	uint64_t trace = new_object(image, LUAJIT_TRACE_SIZE, LUAJIT_TYPE_TRACE);
	uint64_t code = image_allocate(image, 128);
	uint64_t snapshots = image_allocate(image, 24);
	uint64_t map = image_allocate(image, 16);

	image_put(image, code, (uint64_t)(uint32_t)(ACTIVITY - DISPATCH) << 24 | 0x86c741 | 1ULL << 56);
	image_put(image, snapshots + 12 + 6, 32);
	image_put(image, snapshots + 12 + 10, 2);
	image_put(image, map, 3 << 24 | 0x8001);
	image_put(image, map + 4, 4 << 24);
	image_put(image, map + 8, (inner + LUAJIT_PROTOTYPE_SIZE + 8) << 8 | 3);
	image_put(image, trace + LUAJIT_TRACE_IR, image_word(image, outer + LUAJIT_PROTOTYPE_SIZE + 12) - 8);
	image_put(image, trace + LUAJIT_TRACE_SNAPSHOT_COUNT, 2);
	image_put(image, trace + LUAJIT_TRACE_SNAPSHOTS, snapshots);
	image_put(image, trace + LUAJIT_TRACE_SNAPSHOT_MAP, map);
	image_put(image, trace + LUAJIT_TRACE_CODE, code);
	image_put(image, trace + LUAJIT_TRACE_CODE_SIZE, 128);
	image_put(image, shared + TRACES, image_word(image, trace) - 8);
	image_put(image, shared + ACTIVITY, 1);
	return code + 100;
}

/* The rules for the interpreter are made from its bytes once more. */
static void read_file(const uint8_t *bytes, size_t size)
{
	struct object *object = NULL;
	struct runtime_file file = { 0 };

	error_free(object_open_image(bytes, size, &object));
	if (object && luajit_recognise(object, "luajit", &file) && file.embedded.len) {
		AUTO_FREE uint8_t *code = xmalloc(file.embedded.items->size);
		struct unwind_rows rows = { 0 };

		object_read(object, file.embedded.items->elf_addr, code, file.embedded.items->size);
		file.embedded.add_rows(NULL, file.embedded.items, code, &rows);
		for (size_t i = 1; i < rows.len; i++)
			assert(rows.items[i - 1].elf_addr < rows.items[i].elf_addr);
		rows_free(&rows);
	}
	free(file.facts);
	if (object)
		object_free(object);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct image image = EMPTY_IMAGE;
	uint64_t shared = image_allocate(&image, LUAJIT_SHARED_REGISTRY + 8);
	uint64_t thread = new_object(&image, LUAJIT_THREAD_SIZE, LUAJIT_TYPE_THREAD);
	uint64_t stack = image_allocate(&image, 128);
	uint64_t c_frame = image_allocate(&image, LUAJIT_C_FRAME_SIZE);
	uint64_t inner = new_prototype(&image, 7, 0);
	uint64_t outer = new_prototype(&image, 3, inner);
	uint64_t base = stack + 32;
	uint64_t in_trace = add_trace(&image, shared, outer, inner);
	bool is_interpreted = size % 2 && size > 4;
	struct luajit_file facts = { .facts = { .loop = { LOOP, 16 },
						.dispatch = DISPATCH,
						.activity = ACTIVITY,
						.current_thread = CURRENT_THREAD,
						.traces = TRACES } };
	struct lua_target target = {
		{ { is_interpreted ? LOOP : in_trace, c_frame - LUAJIT_TRACE_FRAME_SIZE },
		  { 1, c_frame + LUAJIT_C_FRAME_SIZE } },
		.frame_count = 2,
		.watched = { .pc = is_interpreted ? LOOP : in_trace,
			     .known = UINT32_MAX,
			     .interrupted = true,
			     .registers = { [LUAJIT_BASE_REGISTER] = base,
					    [LUAJIT_INSTRUCTION_REGISTER] =
						    outer + LUAJIT_PROTOTYPE_SIZE + 12,
					    [LUAJIT_STACK_REGISTER] = c_frame - LUAJIT_TRACE_FRAME_SIZE,
					    [LUAJIT_DISPATCH_REGISTER] = shared + DISPATCH } },
	};

	image_put(&image, thread + LUAJIT_THREAD_GLOBALS,
		  add_closure(&image, base - LUAJIT_BELOW_FUNCTION, outer));
	image_put(&image, base - LUAJIT_BELOW_LINK, 16 | LUAJIT_LINK_C);
	image_put(&image, thread + LUAJIT_THREAD_SHARED, shared);
	image_put(&image, thread + LUAJIT_THREAD_BASE, base);
	image_put(&image, thread + LUAJIT_THREAD_STACK, stack);
	image_put(&image, thread + LUAJIT_THREAD_STACK_END, stack + 128);
	image_put(&image, thread + LUAJIT_THREAD_C_FRAME, c_frame);
	image_put(&image, c_frame + LUAJIT_C_FRAME_THREAD, thread);
	image_put(&image, shared + CURRENT_THREAD, thread);
	image_put(&image, shared + CURRENT_THREAD + 8, base);
	read_file(bytes, size);
	image_damage(&image, bytes, size);
	walk_lua(&image, &(struct runtime_file){ &luajit_runtime, .facts = &facts }, &target,
		 cursor_over(bytes, size), size < 4 ? "outer a.lua:3@5;inner a.lua:7@9;" : NULL);
	return 0;
}
