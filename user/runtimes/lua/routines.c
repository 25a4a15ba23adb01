#include "runtimes/lua/routines.h"

#include "object/exports.h"
#include "unwind/infer/instruction.h"

#define MAX_FUNCTION_BYTES 65536

bool lua_routine_calls(const struct lua_routine *function, uint64_t elf_addr)
{
	for (size_t i = 0; i < function->callee_count; i++)
		if (function->callees[i] == elf_addr)
			return true;
	return false;
}

static void note_instruction(const struct lua_reader *reader, const struct instruction *instruction,
			     uint64_t elf_addr, struct lua_routine *function)
{
	uint64_t target = elf_addr + instruction->target;

	function->jumps_through_table |= instruction->flow == FLOW_INDIRECT_JUMP;
	if (instruction->has_target && !lua_holds(&function->range, target) &&
	    !lua_routine_calls(function, target) && function->callee_count < LUA_MAX_CALLEES)
		function->callees[function->callee_count++] = target;
	for (size_t i = 0; i < instruction->effect_count; i++) {
		const struct effect *effect = &instruction->effects[i];

		if (effect->kind == EFFECT_ADD && effect->reg == reader->machine->sp && effect->number < 0)
			function->frame_size = MAX(function->frame_size, -(uint32_t)effect->number);
	}
}

struct lua_routine lua_routine_at(const struct lua_reader *reader, uint64_t elf_addr)
{
	uint64_t start;

	if (!unwinder_function_start(reader->unwinder, elf_addr, &start) || start != elf_addr)
		return (struct lua_routine){ 0 };

	struct lua_routine function = { .range = { start, unwinder_function_size(reader->unwinder, start) } };
	size_t size = MIN(function.range.size, MAX_FUNCTION_BYTES);
	AUTO_FREE uint8_t *bytes = xmalloc(size);
	struct instruction instruction;

	size = object_read(reader->object, start, bytes, size);
	for (size_t at = 0;
	     at < size && instruction_decode(reader->machine, bytes + at, size - at, &instruction);
	     at += instruction.size)
		note_instruction(reader, &instruction, start + at, &function);
	return function;
}

struct lua_routine lua_routine_named(const struct lua_reader *reader, const char *name, const char *old_name)
{
	struct elf_symbol symbol;

	if (!exports_find(reader->object, name, &symbol) &&
	    !(old_name && exports_find(reader->object, old_name, &symbol)))
		return (struct lua_routine){ 0 };
	return lua_routine_at(reader, symbol.elf_addr);
}
