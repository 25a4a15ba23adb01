#include "runtimes/python/functions.h"

#include "object/elf_symbols.h"
#include "object/plt.h"
#include "unwind/cfi_entry.h"
#include "unwind/infer/instruction.h"

#define MAX_DECODED_BYTES (1U << 20) /* for one question */

typedef VEC(struct function_extent) range_list;
typedef VEC(uint64_t) address_list;

/* What a function calls, as ELF addresses. */
struct callees {
	address_list direct;
	address_list slots; /* of calls that go straight through the GOT, as with -fno-plt */
};

static void callees_free(struct callees *callees)
{
	VEC_FREE(&callees->direct);
	VEC_FREE(&callees->slots);
}

static range_list list_functions(struct object *object)
{
	struct cfi_section section = { 0 };
	range_list functions = { 0 };
	struct cie cie = { 0 };
	struct fde fde;

	if (!object_section(object, ".eh_frame", &section.data))
		return functions;
	for (uint64_t offset = 0, next; offset < section.data.size; offset = next) {
		if (cfi_read_fde(&section, offset, &cie, &fde, &next))
			VEC_PUSH(&functions, (struct function_extent){ fde.start, fde.size });
		if (next <= offset)
			break;
	}
	return functions;
}

static void find_callees(struct object *object, struct function_extent function, struct callees *callees)
{
	const struct machine *machine = machine_find(object_facts(object)->machine);

	if (!machine || !function.size || function.size > MAX_DECODED_BYTES)
		return;

	AUTO_FREE uint8_t *bytes = xmalloc(function.size);
	size_t size = object_read(object, function.elf_addr, bytes, function.size);
	struct instruction instruction;

	for (size_t at = 0; at < size && instruction_decode(machine, bytes + at, size - at, &instruction);
	     at += instruction.size) {
		uint64_t target = function.elf_addr + at + instruction.target;
		struct cursor code = cursor_over(bytes + at, instruction.size);

		if (instruction.has_target && instruction.flow == FLOW_CALL)
			VEC_PUSH(&callees->direct, target);
		else if (!machine->is_arm64 && cursor_u16(&code) == 0x15ff) /* call *slot(%rip) */
			VEC_PUSH(&callees->slots,
				 function.elf_addr + at + instruction.size + (int32_t)cursor_u32(&code));
	}
}

static bool has_name(struct object *object, uint64_t symbol_index, const char *name)
{
	struct object_section strings;
	Elf64_Sym symbol;

	if (!symbol_index || !elf_symbols_entry(object, ".dynsym", symbol_index, &symbol) ||
	    !object_section(object, ".dynstr", &strings))
		return false;

	struct cursor text = cursor_over(strings.bytes, strings.size);

	cursor_take(&text, symbol.st_name);
	return !strcmp(cursor_string(&text), name);
}

/* The GOT entry of an imported function, or 0. */
static uint64_t slot_of(struct object *object, const char *name)
{
	static const char *const tables[] = { ".rela.plt", ".rela.dyn" };

	for (size_t i = 0; i < ARRAY_LEN(tables); i++) {
		struct object_section table;

		if (!object_section(object, tables[i], &table) || table.size > MAX_DECODED_BYTES)
			continue;
		for (size_t at = 0; at + sizeof(Elf64_Rela) <= table.size; at += sizeof(Elf64_Rela)) {
			Elf64_Rela relocation;

			memcpy(&relocation, table.bytes + at, sizeof(relocation));
			if (has_name(object, ELF64_R_SYM(relocation.r_info), name))
				return relocation.r_offset;
		}
	}
	return 0;
}

static bool calls_through(struct object *object, struct plt *plt, struct function_extent function,
			  uint64_t slot)
{
	CLEANUP(callees_free) struct callees callees = { 0 };
	struct plt_stub stub;

	find_callees(object, function, &callees);
	VEC_EACH(target, &callees.direct)
		if (plt_find(plt, object, *target, &stub) && stub.slot_elf_addr == slot)
			return true;
	VEC_EACH(used, &callees.slots)
		if (*used == slot)
			return true;
	return false;
}

struct function_extent functions_only_caller(struct object *object, const char *imported_name)
{
	uint64_t slot = slot_of(object, imported_name);
	range_list functions = slot ? list_functions(object) : (range_list){ 0 };
	CLEANUP(plt_free) struct plt plt = { 0 };
	struct function_extent caller = { 0 };
	uint64_t budget = MAX_DECODED_BYTES;
	size_t callers = 0;

	VEC_EACH(function, &functions) {
		if (function->size > budget) {
			callers = 0;
			break;
		}
		budget -= function->size;
		if (calls_through(object, &plt, *function, slot)) {
			caller = *function;
			callers++;
		}
	}
	VEC_FREE(&functions);
	return callers == 1 ? caller : (struct function_extent){ 0 };
}
