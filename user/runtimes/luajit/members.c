#include "runtimes/luajit/members.h"

#include <string.h>

#include "runtimes/luajit/functions.h"

#define MAX_PROTOTYPE_BYTES (1U << 20)
#define OP_NEW_CLOSURE 51
#define OP_SET_GLOBAL 55
#define OP_SET_FIELD 61
#define FIRST_NAME_BYTE 7 /* a lower one stands for a hidden variable, or ends the list */

/* A prototype is one block, with its instructions, constants and debug information. */
struct prototype {
	uint64_t address;
	uint8_t *bytes;
	size_t size;
};

static void prototype_free(struct prototype *prototype)
{
	free(prototype->bytes);
}

/* Empty if it cannot be read. */
static struct prototype copy_prototype(runtime_host *host, uint64_t address)
{
	size_t size = target_memory_number(host->memory, address + LUAJIT_PROTOTYPE_TOTAL_SIZE, 4);

	if (size < LUAJIT_PROTOTYPE_SIZE || size > MAX_PROTOTYPE_BYTES)
		return (struct prototype){ 0 };

	uint8_t *bytes = xmalloc(size);

	return (struct prototype){ address, bytes, host_read(host, bytes, size, address) ? size : 0 };
}

static struct cursor from_offset(const struct prototype *prototype, uint64_t offset)
{
	return offset < prototype->size ? cursor_over(prototype->bytes + offset, prototype->size - offset)
					: cursor_over(NULL, 0);
}

static uint64_t field(const struct prototype *prototype, uint64_t offset, size_t size)
{
	struct cursor cursor = from_offset(prototype, offset);

	return cursor_unsigned(&cursor, size);
}

/* From where the pointer at `offset` points. Empty for bytecode that was stripped. */
static struct cursor part(const struct prototype *prototype, uint64_t offset)
{
	return from_offset(prototype, field(prototype, offset, 8) - prototype->address);
}

static uint32_t instruction(const struct prototype *prototype, uint64_t index)
{
	return field(prototype, LUAJIT_PROTOTYPE_SIZE + index * sizeof(uint32_t), sizeof(uint32_t));
}

/* Objects lie below the pointer to the constants, and numbers above. */
static uint64_t constant(const struct prototype *prototype, uint64_t index)
{
	if (index >= field(prototype, LUAJIT_PROTOTYPE_CONSTANT_COUNT, 4))
		return 0;
	return field(prototype,
		     field(prototype, LUAJIT_PROTOTYPE_CONSTANTS, 8) - prototype->address - (index + 1) * 8,
		     8);
}

static struct lua_name string_name(runtime_host *host, uint64_t string, enum lua_origin origin)
{
	__u64 *block = luajit_state(host)->block;

	if (!luajit_read_object(host, block, LUAJIT_STRING_TEXT, string, LUAJIT_TYPE_STRING))
		return (struct lua_name){ 0 };
	return lua_read_name(host, string + LUAJIT_STRING_TEXT, luajit_field(block, LUAJIT_STRING_SIZE),
			     origin);
}

/* Takes a name from the debug information. */
static struct lua_name take_name(runtime_host *host, const struct prototype *prototype, struct cursor *names,
				 enum lua_origin origin)
{
	if (!cursor_left(names))
		return (struct lua_name){ 0 };

	uint64_t address = prototype->address + (names->at - prototype->bytes);
	const char *text = cursor_string(names);

	return lua_read_name(host, address, strlen(text), origin);
}

/* The Nth variable that is alive at an instruction is in slot N. */
static struct lua_name local_name(runtime_host *host, const struct prototype *prototype, unsigned int slot,
				  uint64_t index)
{
	struct cursor locals = part(prototype, LUAJIT_PROTOTYPE_LOCALS);

	target_memory_charge(host->memory, cursor_left(&locals));
	for (uint64_t start = 0; cursor_left(&locals) && *locals.at;) {
		struct cursor name = locals;

		if (*locals.at < FIRST_NAME_BYTE)
			cursor_u8(&locals);
		else
			cursor_string(&locals);
		start += cursor_uleb(&locals);
		if (start > index)
			break;
		if (index - start < cursor_uleb(&locals) && !slot--)
			return take_name(host, prototype, &name, LUA_DEFINITION);
	}
	return (struct lua_name){ 0 };
}

/* The instruction at `index` follows one that has put a new closure in `slot`. */
static struct lua_name name_definition(runtime_host *host, const struct prototype *prototype, uint64_t index,
				       uint8_t slot)
{
	struct lua_name name = local_name(host, prototype, slot, index);
	uint32_t next = instruction(prototype, index);

	if (name.origin || (uint8_t)(next >> 8) != slot)
		return name;
	if ((uint8_t)next == OP_SET_GLOBAL)
		return string_name(host, constant(prototype, next >> 16), LUA_DEFINITION);
	if ((uint8_t)next == OP_SET_FIELD)
		return string_name(host, constant(prototype, (uint8_t)(next >> 16)), LUA_DEFINITION);
	return name;
}

static void list_definitions(runtime_host *host, const struct prototype *prototype, lua_member_list *members)
{
	uint64_t count = MIN(field(prototype, LUAJIT_PROTOTYPE_INSTRUCTION_COUNT, 4), LUA_MAX_INSTRUCTIONS);

	for (uint64_t i = 0; i < count && members->len < LUA_MAX_NODES; i++) {
		uint32_t word = instruction(prototype, i);

		if ((uint8_t)word != OP_NEW_CLOSURE)
			continue;
		lua_frames(host)->current = (struct lua_function){ 0 };
		if (luajit_read_prototype(host, constant(prototype, word >> 16)))
			VEC_PUSH(members,
				 (struct lua_member){ name_definition(host, prototype, i + 1, word >> 8),
						      .function = lua_frames(host)->current });
	}
}

static void add_table(runtime_host *host, uint64_t table, struct lua_name name, lua_member_list *members)
{
	if (table && target_memory_number(host->memory, table + LUAJIT_OBJECT_TYPE, 1) == LUAJIT_TYPE_TABLE)
		VEC_PUSH(members, (struct lua_member){ .name = name, .table = table });
}

static bool leads_on(uint64_t value)
{
	return luajit_value_is(value, LUAJIT_TYPE_TABLE) || luajit_value_is(value, LUAJIT_TYPE_FUNCTION);
}

static void add_value(runtime_host *host, uint64_t value, struct lua_name name, lua_member_list *members)
{
	const struct lua_function *function = &lua_frames(host)->current;

	if (luajit_value_is(value, LUAJIT_TYPE_TABLE))
		add_table(host, luajit_pointer(value), name, members);
	else if (luajit_value_is(value, LUAJIT_TYPE_FUNCTION) &&
		 luajit_read_closure(host, luajit_pointer(value)) &&
		 (function->kind || luajit_read_prototype(host, function->prototype)))
		VEC_PUSH(members, (struct lua_member){ .name = name, .function = *function });
}

static void list_fields(runtime_host *host, uint64_t table, lua_member_list *members)
{
	uint64_t node = runtime_word(host, table + LUAJIT_TABLE_NODES);
	uint64_t last = target_memory_number(host->memory, table + LUAJIT_TABLE_LAST_NODE, 4);

	add_table(host, runtime_word(host, table + LUAJIT_TABLE_METATABLE), (struct lua_name){ 0 }, members);
	for (uint64_t i = 0; last < LUA_MAX_NODES && i <= last; i++, node += LUAJIT_NODE_SIZE) {
		uint64_t value = runtime_word(host, node);
		uint64_t key = leads_on(value) ? runtime_word(host, node + LUAJIT_NODE_KEY) : 0;

		if (luajit_value_is(key, LUAJIT_TYPE_STRING))
			add_value(host, value, string_name(host, luajit_pointer(key), LUA_FIELD), members);
	}
}

static void list_roots(runtime_host *host, uint64_t thread, lua_member_list *members)
{
	uint64_t shared = runtime_word(host, thread + LUAJIT_THREAD_SHARED);

	add_table(host, runtime_word(host, thread + LUAJIT_THREAD_GLOBALS),
		  (struct lua_name){ .origin = LUA_FIELD }, members);
	add_value(host, runtime_word(host, shared + LUAJIT_SHARED_REGISTRY), (struct lua_name){ 0 }, members);
}

static void list_inner(runtime_host *host, const struct lua_function *function, lua_member_list *members)
{
	CLEANUP(prototype_free) struct prototype prototype = copy_prototype(host, function->prototype);
	struct cursor names = part(&prototype, LUAJIT_PROTOTYPE_UPVALUE_NAMES);
	uint64_t closure = function->closure;

	list_definitions(host, &prototype, members);
	if (!closure || runtime_word(host, closure + LUAJIT_CLOSURE_INSTRUCTIONS) !=
				function->prototype + LUAJIT_PROTOTYPE_SIZE)
		return;

	uint64_t count = target_memory_number(host->memory, closure + LUAJIT_CLOSURE_UPVALUE_COUNT, 1);

	for (uint64_t i = 0; i < count; i++) {
		uint64_t upvalue = runtime_word(host, closure + LUAJIT_CLOSURE_HANDLER + i * 8);

		add_value(host, runtime_word(host, runtime_word(host, upvalue + LUAJIT_UPVALUE_VALUE)),
			  take_name(host, &prototype, &names, LUA_VARIABLE), members);
	}
}

/* Each is counted from the first line, in as few bytes as the function allows. Its header has none. */
static void read_lines(runtime_host *host, uint64_t address, number_list *lines)
{
	CLEANUP(prototype_free) struct prototype prototype = copy_prototype(host, address);
	struct cursor table = part(&prototype, LUAJIT_PROTOTYPE_LINES);
	uint64_t count = MIN(field(&prototype, LUAJIT_PROTOTYPE_INSTRUCTION_COUNT, 4), LUA_MAX_INSTRUCTIONS);
	uint32_t first = field(&prototype, LUAJIT_PROTOTYPE_FIRST_LINE, 4);
	uint32_t span = field(&prototype, LUAJIT_PROTOTYPE_LINE_COUNT, 4);
	size_t size = span <= UINT8_MAX ? 1 : span <= UINT16_MAX ? 2 : 4;

	for (uint64_t i = 0; i < count && cursor_left(&table) >= size; i++)
		VEC_PUSH(lines, first + (i ? cursor_unsigned(&table, size) : 0));
}

static bool read_prototype(runtime_host *host, uint64_t prototype)
{
	return luajit_read_prototype(host, prototype);
}

const struct lua_dialect luajit_dialect = {
	.read_prototype = read_prototype,
	.read_lines = read_lines,
	.list_roots = list_roots,
	.list_fields = list_fields,
	.list_inner = list_inner,
};
