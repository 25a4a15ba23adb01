#include "runtimes/lua/bytecode.h"

#include "runtimes/lua/functions.h"

#define OP_MOVE 0
#define LOCAL_SIZE 16
#define MAX_LOCALS 4096
#define ABSOLUTE_LINE (-128) /* in place of a difference */

struct array {
	uint64_t items;
	uint32_t count;
};

struct operation {
	unsigned int code;
	unsigned int a, b, c;
	unsigned int wide; /* B and C as one number */
	int jump;
	bool has_constant; /* in 5.4, C is a constant's index */
};

static struct array array_of(runtime_host *host, uint64_t prototype, struct lua_array offsets)
{
	return (struct array){ runtime_word(host, prototype + offsets.items),
			       target_memory_number(host->memory, prototype + offsets.count, 4) };
}

/* Past the end, an operation that is none of those that matter. */
static struct operation decode(runtime_host *host, struct array code, uint64_t index)
{
	if (index >= code.count)
		return (struct operation){ .code = LUA_NO_OP - 1 };

	uint32_t word = target_memory_number(host->memory, code.items + index * sizeof(word), sizeof(word));

	if (lua_layout(host)->minor >= 4)
		return (struct operation){ word & 0x7f,   word >> 7 & 0xff, word >> 16 & 0xff,
					   word >> 24,    word >> 15,       (int)(word >> 7) - 0xffffff,
					   word >> 15 & 1 };
	return (struct operation){ word & 0x3f, word >> 6 & 0xff,
				   word >> 23,  word >> 14 & 0x1ff,
				   word >> 14,  (int)(word >> 14) - 0x1ffff,
				   false };
}

struct lua_name lua_string_name(runtime_host *host, uint64_t string, enum lua_origin origin)
{
	return lua_read_name(host, string + LUA_STRING_TEXT, lua_read_string_head(host, string), origin);
}

static struct lua_name constant_name(runtime_host *host, uint64_t prototype, uint64_t index)
{
	struct array constants = array_of(host, prototype, lua_layout(host)->constants);
	uint64_t value = constants.items + index * LUA_VALUE_SIZE;

	if (index >= constants.count || (target_memory_number(host->memory, value + LUA_VALUE_TYPE, 1) &
					 LUA_TYPE_MASK) != LUA_TYPE_STRING)
		return (struct lua_name){ 0 };
	return lua_string_name(host, runtime_word(host, value), LUA_FIELD);
}

/* Before 5.4 a key may also be a register, which is an operand under 256. */
static struct lua_name key_name(runtime_host *host, uint64_t prototype, unsigned int operand)
{
	return constant_name(host, prototype, lua_layout(host)->minor >= 4 ? operand : operand - 256ULL);
}

struct lua_name lua_upvalue_name(runtime_host *host, uint64_t prototype, unsigned int index)
{
	struct array upvalues = array_of(host, prototype, lua_layout(host)->upvalues);
	uint64_t size = lua_layout(host)->minor == 1 ? 8 : 16;

	if (index >= upvalues.count)
		return (struct lua_name){ 0 };
	return lua_string_name(host, runtime_word(host, upvalues.items + index * size), LUA_VARIABLE);
}

/* The Nth variable that is alive at an instruction is in register N. */
static struct lua_name local_name(runtime_host *host, uint64_t prototype, unsigned int reg, uint32_t index)
{
	const struct lua_layout *layout = lua_layout(host);
	struct array locals = array_of(host, prototype, layout->locals);
	bool is_parameter =
		reg < target_memory_number(host->memory, prototype + layout->prototype_parameter_count, 1);
	struct {
		uint64_t name;
		uint32_t start, end;
	} local;

	for (uint64_t i = 0; i < MIN(locals.count, MAX_LOCALS); i++) {
		if (!host_read(host, &local, sizeof(local), locals.items + i * LOCAL_SIZE) ||
		    local.start > index)
			break;
		if (index < local.end && !reg--)
			return lua_string_name(host, local.name, is_parameter ? LUA_PARAMETER : LUA_VARIABLE);
	}
	return (struct lua_name){ 0 };
}

/* In 5.1, what looks like moves to register 0 after a closure lists its upvalues. */
static uint32_t listed_upvalues(runtime_host *host, uint64_t prototype, struct operation operation)
{
	const struct lua_layout *layout = lua_layout(host);

	if (layout->minor != 1 || operation.code != lua_facts(host)->opcodes.closure)
		return 0;

	uint64_t child =
		runtime_word(host, array_of(host, prototype, layout->children).items + operation.wide * 8ULL);

	return target_memory_number(host->memory, child + LUA_51_PROTOTYPE_UPVALUE_COUNT, 1);
}

static bool uses_register(const struct lua_opcodes *opcodes, struct operation operation, unsigned int reg)
{
	return operation.a == reg && operation.code - opcodes->jump > opcodes->comparisons &&
	       operation.code != opcodes->set_upvalue_field && operation.code != opcodes->extra_argument;
}

/*
 * Arguments lie above their function, so the last use of its register before the call has loaded it. Returns
 * that instruction's index; or `code.count` if a jump may have passed it, as in (f or g)().
 */
static uint32_t find_load(runtime_host *host, uint64_t prototype, struct array code, uint32_t call)
{
	const struct lua_opcodes *opcodes = &lua_facts(host)->opcodes;
	unsigned int reg = decode(host, code, call).a;
	uint32_t load = code.count;
	int64_t jump_target = 0;

	for (uint32_t i = call - MIN(call, LUA_MAX_ARGUMENT_INSTRUCTIONS); i < call; i++) {
		struct operation operation = decode(host, code, i);
		int64_t target = i + 1LL + operation.jump;

		if (operation.code == opcodes->jump && target <= call)
			jump_target = MAX(jump_target, target);
		else if (uses_register(opcodes, operation, reg))
			load = i < jump_target ? code.count : i;
		i += listed_upvalues(host, prototype, operation);
	}
	return load;
}

struct lua_name lua_name_call(runtime_host *host, const struct lua_function *caller)
{
	const struct lua_opcodes *opcodes = &lua_facts(host)->opcodes;
	uint64_t prototype = caller->prototype;
	struct array code = array_of(host, prototype, lua_layout(host)->instructions);

	if (decode(host, code, caller->position - 1).code - opcodes->call > 1)
		return (struct lua_name){ 0 };

	uint32_t index = find_load(host, prototype, code, caller->position - 1);
	struct operation load = decode(host, code, index);

	if (load.code == OP_MOVE)
		return local_name(host, prototype, load.b, index);
	if (load.code == opcodes->get_upvalue)
		return lua_upvalue_name(host, prototype, load.b);
	if (load.code == opcodes->get_global)
		return constant_name(host, prototype, load.wide);
	if (load.code == opcodes->get_field || load.code == opcodes->get_upvalue_field ||
	    (load.code == opcodes->get_method && (lua_layout(host)->minor < 4 || load.has_constant)))
		return key_name(host, prototype, load.c);
	return (struct lua_name){ 0 };
}

/* The instruction at `index` follows one that has put a new closure in `reg`. */
static struct lua_name name_definition(runtime_host *host, uint64_t prototype, struct array code,
				       uint32_t index, unsigned int reg)
{
	const struct lua_opcodes *opcodes = &lua_facts(host)->opcodes;
	struct operation next = decode(host, code, index);
	struct lua_name name = local_name(host, prototype, reg, index);

	if (name.origin)
		return name;
	if (next.code == opcodes->set_global && next.a == reg)
		return constant_name(host, prototype, next.wide);
	if ((next.code == opcodes->set_field || next.code == opcodes->set_upvalue_field) && next.c == reg &&
	    !next.has_constant)
		return key_name(host, prototype, next.b);
	return name;
}

void lua_list_definitions(runtime_host *host, uint64_t prototype, lua_member_list *members)
{
	struct array code = array_of(host, prototype, lua_layout(host)->instructions);
	struct array children = array_of(host, prototype, lua_layout(host)->children);
	uint32_t left = MIN(children.count, LUA_MAX_NODES);

	for (uint32_t i = 0; left && i < MIN(code.count, LUA_MAX_INSTRUCTIONS); i++) {
		struct operation operation = decode(host, code, i);

		if (operation.code != lua_facts(host)->opcodes.closure || operation.wide >= children.count)
			continue;
		left--;
		i += listed_upvalues(host, prototype, operation);

		struct lua_member member = { .name = name_definition(host, prototype, code, i + 1,
								     operation.a) };

		lua_frames(host)->current = (struct lua_function){ 0 };
		if (!lua_read_prototype(host, runtime_word(host, children.items + operation.wide * 8ULL)))
			continue;
		member.name.origin = member.name.origin ? LUA_DEFINITION : LUA_NO_NAME;
		member.function = lua_frames(host)->current;
		VEC_PUSH(members, member);
	}
}

/* Each byte is the difference from the line before, or says that the next absolute line applies. */
static void read_differences(runtime_host *host, uint64_t prototype, struct array table, number_list *lines)
{
	const struct lua_layout *layout = lua_layout(host);
	AUTO_FREE int8_t *differences = xmalloc(table.count);
	uint64_t absolute = array_of(host, prototype, layout->absolute_lines).items;
	uint32_t line = target_memory_number(host->memory, prototype + layout->prototype_first_line, 4);

	if (!host_read(host, differences, table.count, table.items))
		return;
	for (uint32_t i = 0; i < table.count; i++) {
		line += differences[i];
		if (differences[i] == ABSOLUTE_LINE) {
			uint64_t pair = runtime_word(host, absolute);

			if ((uint32_t)pair != i)
				return;
			line = pair >> 32;
			absolute += sizeof(pair);
		}
		VEC_PUSH(lines, line);
	}
}

void lua_read_lines(runtime_host *host, uint64_t prototype, number_list *lines)
{
	struct array table = array_of(host, prototype, lua_layout(host)->lines);

	table.count = MIN(table.count, LUA_MAX_INSTRUCTIONS);
	if (!table.count)
		return;
	if (lua_layout(host)->minor >= 4) {
		read_differences(host, prototype, table, lines);
		return;
	}
	VEC_RESIZE(lines, table.count);
	host_read(host, lines->items, table.count * sizeof(*lines->items), table.items);
}
