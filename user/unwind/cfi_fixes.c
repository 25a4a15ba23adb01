#include "unwind/cfi_fixes.h"

#include "base/search.h"
#include "unwind/infer/frame_state.h"
#include "unwind/infer/stack_switch.h"
#include "unwind/table.h"

#define MAX_THROW_SIZE 8192
#define MAX_FRAMELESS_SIZE 1024
#define MAX_CLONE_SIZE 256
#define MAX_FIBER_EXIT_SIZE 64
#define MAX_EMPTY_FUNCTION_SIZE 16

enum fix {
	FIX_NONE,
	FIX_JUMP,
	FIX_ROOT,
	FIX_AFTER_CLONE,
};

struct function {
	const struct machine *machine;
	uint64_t start;
	uint32_t size;
	const uint8_t *bytes;
	uint8_t *fixes; /* for each byte; NULL until there is one */
};

/* NULL if the range cannot be read. Valid until the next call. */
static const uint8_t *read_code(struct code_reader *code, uint64_t elf_addr, size_t size)
{
	if (elf_addr < code->elf_addr || elf_addr + size > code->elf_addr + code->bytes.len) {
		size_t wanted = size + code->read_ahead;

		buffer_truncate(&code->bytes, 0);
		code->elf_addr = elf_addr;
		buffer_truncate(&code->bytes, object_read(code->object, elf_addr,
							  buffer_extend(&code->bytes, wanted), wanted));
		if (code->bytes.len < size)
			return NULL;
	}
	return (const uint8_t *)code->bytes.data + (elf_addr - code->elf_addr);
}

static struct function read_function(struct code_reader *code, struct address_range range)
{
	uint32_t size = range.end - range.start;

	return (struct function){ code->machine, range.start, size, read_code(code, range.start, size),
				  NULL };
}

static bool decode_at(const struct function *function, uint64_t offset, struct instruction *instruction)
{
	return offset < function->size && instruction_decode(function->machine, function->bytes + offset,
							     function->size - offset, instruction);
}

static void set_fix(struct function *function, uint32_t offset, uint32_t size, enum fix fix)
{
	if (!function->fixes)
		function->fixes = xcalloc(function->size, 1);
	memset(function->fixes + offset, fix, size);
}

/* Marks the code from `start` on, along every path, until it leaves the function. */
static void mark_jump(struct function *function, uint32_t start)
{
	VEC(uint64_t) pending = { 0 };
	struct instruction instruction;

	VEC_PUSH(&pending, start);
	while (pending.len) {
		uint64_t at = pending.items[--pending.len];

		if (!decode_at(function, at, &instruction) || (function->fixes && function->fixes[at]))
			continue;
		set_fix(function, at, instruction.size, FIX_JUMP);
		if (instruction.has_target && instruction.flow != FLOW_CALL)
			VEC_PUSH(&pending, at + instruction.target);
		if (!flow_ends_block(instruction.flow))
			VEC_PUSH(&pending, at + instruction.size);
	}
	VEC_FREE(&pending);
}

static const struct unwind_rule *rule_at(const struct unwind_rows *rows, uint64_t elf_addr)
{
	return &rows->items[MAX(COUNT_UP_TO(rows, elf_addr), 1) - 1].rule;
}

static enum cfi_verdict apply_fixes(struct function *function, struct unwind_rows *rows)
{
	AUTO_FREE uint8_t *fixes = TAKE(function->fixes);
	struct unwind_rows fixed = { 0 };

	if (!fixes)
		return CFI_SOUND;
	for (uint32_t at = 0; at < function->size; at++) {
		struct unwind_rule rule = *rule_at(rows, function->start + at);

		if (fixes[at] == FIX_JUMP || fixes[at] == FIX_ROOT)
			rule = (struct unwind_rule){ .kind = fixes[at] == FIX_JUMP ? UNWIND_JUMP
										   : UNWIND_ROOT };
		else if (fixes[at] == FIX_AFTER_CLONE && rule.kind == UNWIND_CFA)
			rule.flags |= RULE_AFTER_CLONE;
		if (!at || memcmp(&rule, &VEC_LAST(&fixed).rule, sizeof(rule)) != 0)
			rows_add(&fixed, function->start + at, &rule);
	}
	rows_free(rows);
	*rows = fixed;
	return CFI_FIXED;
}

static bool is_empty_function(const struct code_reader *code, uint64_t elf_addr)
{
	uint8_t bytes[MAX_EMPTY_FUNCTION_SIZE];
	size_t size = object_read(code->object, elf_addr, bytes, sizeof(bytes));
	struct instruction instruction;

	for (size_t at = 0; instruction_decode(code->machine, bytes + at, size - at, &instruction);
	     at += instruction.size)
		if (instruction.flow > FLOW_PADDING || instruction.effect_count || instruction.clobbered)
			return instruction.flow == FLOW_RETURN;
	return false;
}

/*
 * uw_install_context_1 overwrites this frame's saved registers and return address with those of the frame
 * that catches. It has no symbol in a stripped library, but the next call is always of the empty
 * _Unwind_DebugHook.
 */
enum cfi_verdict cfi_fix_throw(struct code_reader *code, struct address_range range, struct unwind_rows *rows)
{
	if (range.end - range.start > MAX_THROW_SIZE)
		return CFI_SOUND;

	struct function function = read_function(code, range);
	struct instruction instruction;
	uint32_t last_call = 0;

	if (!function.bytes) {
		rows->len = 0;
		rows_add_kind(rows, range.start, UNWIND_NONE);
		return CFI_UNCHECKED;
	}
	for (uint32_t at = 0; decode_at(&function, at, &instruction); at += instruction.size) {
		if (instruction.flow != FLOW_CALL)
			continue;
		if (last_call && instruction.has_target &&
		    is_empty_function(code, range.start + at + instruction.target))
			mark_jump(&function, last_call);
		last_call = at;
	}
	return apply_fixes(&function, rows);
}

/* Finds the loads of the stack pointer that the rules take no notice of, as in swapcontext. */
static void fix_context_switches(struct function *function, const struct unwind_rows *rows)
{
	const struct machine *machine = function->machine;
	struct instruction instruction;

	for (uint32_t at = 0, block = 0; decode_at(function, at, &instruction); at += instruction.size) {
		if (instruction.flow > FLOW_PADDING)
			block = at + instruction.size;
		/* On arm64, swapcontext first puts an address of its own in the link register. */
		if (machine->is_arm64 && instruction.clobbered >> machine->return_register & 1 &&
		    rows->len == 1)
			mark_jump(function, at + instruction.size);
		if (!loads_stack_pointer(machine, &instruction))
			continue;

		const struct unwind_rule *before = rule_at(rows, function->start + at);
		const struct unwind_rule *after = rule_at(rows, function->start + at + instruction.size);

		if (before == after && before->kind == UNWIND_CFA && before->cfa_register == machine->sp &&
		    !before->flags)
			mark_jump(function, block + find_start_of_jump(machine, function->bytes + block,
								       at + instruction.size - block));
	}
}

static bool may_clone(const struct function *function)
{
	bool is_arm64 = function->machine->is_arm64;
	struct instruction instruction;

	if (function->size > MAX_CLONE_SIZE ||
	    !memmem(function->bytes, function->size, is_arm64 ? "\x01\0\0\xd4" : "\x0f\x05",
		    is_arm64 ? 4 : 2))
		return false;
	for (uint32_t at = 0; decode_at(function, at, &instruction); at += instruction.size)
		if (instruction.effect_count && instruction.effects[0].kind == EFFECT_CONSTANT &&
		    is_clone_number(function->machine, instruction.effects[0].reg,
				    instruction.effects[0].number))
			return true;
	return false;
}

/*
 * The rules of a wrapper of clone often describe only the parent. A child that calls a function through a
 * pointer is on a stack of its own; one that does not may have been forked, and has its parent's callers.
 */
static void fix_clone(struct function *function)
{
	struct address_range range = { function->start, function->start + function->size };
	struct code_input input = { function->machine, range,        range, range,
				    function->bytes,   &range.start, 1,     0 };
	CLEANUP(code_rules_free) struct code_rules inferred = { 0 };
	struct instruction instruction;
	bool starts_thread = false;

	code_analyse(&input, &inferred);
	for (uint32_t at = 0; decode_at(function, at, &instruction); at += instruction.size) {
		const struct unwind_rule *rule = table_find(&inferred.table, range.start + at);

		if (instruction.flow == FLOW_CALL && !instruction.has_target)
			starts_thread |= rule->kind == UNWIND_ROOT;
		/* glibc on arm64 has the child's side in the next function. */
		else if (instruction.flow == FLOW_BRANCH_IF_ZERO && at + instruction.target >= function->size)
			starts_thread |= (rule->flags & RULE_AFTER_CLONE) != 0;
	}
	for (uint32_t at = 0; starts_thread && at < function->size; at++) {
		const struct unwind_rule *rule = table_find(&inferred.table, range.start + at);

		if (rule->kind == UNWIND_ROOT || (rule->flags & RULE_AFTER_CLONE))
			set_fix(function, at, 1, rule->kind == UNWIND_ROOT ? FIX_ROOT : FIX_AFTER_CLONE);
	}
}

static bool is_frameless(const struct machine *machine, const struct unwind_rows *rows)
{
	VEC_EACH(row, rows)
		if (row->rule.kind == UNWIND_CFA && !rule_is_frameless(machine, &row->rule))
			return false;
	return true;
}

enum cfi_verdict cfi_fix_assembly(struct code_reader *code, struct address_range range,
				  struct unwind_rows *rows)
{
	uint64_t size = range.end - range.start;
	bool lacks_frame = size <= MAX_FRAMELESS_SIZE && is_frameless(code->machine, rows);

	if (size > MAX_CLONE_SIZE && !lacks_frame)
		return CFI_SOUND;

	bool is_exit = lacks_frame && cfi_is_fiber_exit(code, range);
	struct function function = read_function(code, range);

	if (!function.bytes)
		return CFI_UNCHECKED;
	if (is_exit || (lacks_frame && fiber_entry_size(code->machine, function.bytes, function.size)))
		set_fix(&function, 0, function.size, FIX_ROOT);
	else if (lacks_frame && may_load_stack_pointer(code->machine, function.bytes, function.size))
		fix_context_switches(&function, rows);
	if (may_clone(&function))
		fix_clone(&function);
	return apply_fixes(&function, rows);
}

bool cfi_is_fiber_exit(struct code_reader *code, struct address_range range)
{
	size_t size = range.end - range.start + FIBER_EXIT_REACH;
	const uint8_t *bytes =
		range.end - range.start <= MAX_FIBER_EXIT_SIZE && range.start > FIBER_EXIT_REACH
			? read_code(code, range.start - FIBER_EXIT_REACH, size)
			: NULL;

	return bytes && is_fiber_exit(code->machine, bytes, size, FIBER_EXIT_REACH);
}
