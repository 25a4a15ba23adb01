#include "runtimes/lua/members.h"

#include "runtimes/lua/bytecode.h"
#include "runtimes/lua/functions.h"

#define REGISTRY_GLOBALS 2 /* an index, from 5.2 on */

/* Byte offsets. The end of the free nodes follows the address of the nodes. */
struct table_layout {
	uint8_t size_bits;
	uint8_t array;
	uint8_t nodes;
	uint8_t metatable;
};

static const struct table_layout tables_5_1 = { 11, 24, 32, 16 };
static const struct table_layout tables_in_redis = { 16, 32, 40, 24 }; /* with a flag for read-only ones */
static const struct table_layout later_tables = { 11, 16, 24, 40 };

static uint8_t byte_at(runtime_host *host, uint64_t address)
{
	return target_memory_number(host->memory, address, 1);
}

static void add_table(runtime_host *host, uint64_t table, struct lua_name name, lua_member_list *members)
{
	if (table && byte_at(host, table + LUA_OBJECT_TYPE) == LUA_TYPE_TABLE)
		VEC_PUSH(members, (struct lua_member){ .name = name, .table = table });
}

static bool leads_on(runtime_host *host, uint64_t slot)
{
	uint8_t type = byte_at(host, slot + LUA_VALUE_TYPE) & LUA_TYPE_MASK;

	return type == LUA_TYPE_TABLE || type == LUA_TYPE_FUNCTION;
}

static void add_value(runtime_host *host, uint64_t slot, struct lua_name name, lua_member_list *members)
{
	if ((byte_at(host, slot + LUA_VALUE_TYPE) & LUA_TYPE_MASK) == LUA_TYPE_TABLE)
		add_table(host, runtime_word(host, slot), name, members);
	else if (lua_read_function(host, slot))
		VEC_PUSH(members, (struct lua_member){ .name = name, .function = lua_frames(host)->current });
}

/* Whether the table's free nodes end among its nodes. */
static bool has_layout(runtime_host *host, uint64_t table, const struct table_layout *layout)
{
	uint64_t nodes = runtime_word(host, table + layout->nodes);
	uint64_t free_bytes = runtime_word(host, table + layout->nodes + 8) - nodes;
	uint8_t size_bits = byte_at(host, table + layout->size_bits);
	uint64_t node_size = lua_layout(host)->node_size;

	return nodes && size_bits < 32 && free_bytes % node_size == 0 && free_bytes <= node_size << size_bits;
}

static const struct table_layout *layout_of(runtime_host *host, uint64_t table)
{
	if (lua_layout(host)->minor == 1)
		return has_layout(host, table, &tables_in_redis) ? &tables_in_redis : &tables_5_1;
	return lua_layout(host)->has_5_1_tables ? &tables_5_1 : &later_tables;
}

static void list_fields(runtime_host *host, uint64_t table, lua_member_list *members)
{
	const struct lua_layout *layout = lua_layout(host);
	const struct table_layout *offsets = layout_of(host, table);
	uint64_t node = runtime_word(host, table + offsets->nodes);
	uint64_t count = 1ULL << byte_at(host, table + offsets->size_bits) % 32;

	add_table(host, runtime_word(host, table + offsets->metatable), (struct lua_name){ 0 }, members);
	for (uint64_t i = 0; count <= LUA_MAX_NODES && i < count; i++, node += layout->node_size)
		if (leads_on(host, node) &&
		    (byte_at(host, node + layout->node_key_type) & LUA_TYPE_MASK) == LUA_TYPE_STRING)
			add_value(
				host, node,
				lua_string_name(host, runtime_word(host, node + layout->node_key), LUA_FIELD),
				members);
}

static void list_roots(runtime_host *host, uint64_t thread, lua_member_list *members)
{
	const struct lua_layout *layout = lua_layout(host);
	uint64_t registry = runtime_word(host, thread + layout->thread_shared) + layout->shared_registry;
	uint64_t table = runtime_word(host, registry);
	uint64_t globals = layout->minor == 1 ? thread + LUA_51_THREAD_GLOBALS
					      : runtime_word(host, table + layout_of(host, table)->array) +
							(REGISTRY_GLOBALS - 1ULL) * LUA_VALUE_SIZE;

	add_value(host, globals, (struct lua_name){ .origin = LUA_FIELD }, members);
	add_value(host, registry, (struct lua_name){ 0 }, members);
}

static void list_inner(runtime_host *host, const struct lua_function *function, lua_member_list *members)
{
	const struct lua_layout *layout = lua_layout(host);
	uint64_t code = function->closure + layout->closure_code;

	lua_list_definitions(host, function->prototype, members);
	if (!function->closure || runtime_word(host, code) != function->prototype)
		return;

	unsigned int count = byte_at(host, function->closure + layout->closure_upvalue_count);

	for (unsigned int i = 0; i < count; i++) {
		uint64_t slot =
			runtime_word(host, runtime_word(host, code + (i + 1) * 8ULL) + layout->upvalue_value);

		if (leads_on(host, slot))
			add_value(host, slot, lua_upvalue_name(host, function->prototype, i), members);
	}
}

static bool read_prototype(runtime_host *host, uint64_t prototype)
{
	return lua_read_prototype(host, prototype);
}

const struct lua_dialect lua_dialect = {
	.read_prototype = read_prototype,
	.read_lines = lua_read_lines,
	.name_call = lua_name_call,
	.list_roots = list_roots,
	.list_fields = list_fields,
	.list_inner = list_inner,
};
