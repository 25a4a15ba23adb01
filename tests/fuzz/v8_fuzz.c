/* Any bytes as V8's heap and stack, and as a builtin. Every page shows the same bytes, so most pointers lead
 * somewhere. */
#include <assert.h>

#include "runtimes/v8/builtin_rules.h"
#include "runtimes/v8/functions.h"
#include "runtimes/v8/walk.h"
#include "tests/fuzz/target_support.h"

#define PAGE_BYTES 4096
#define UNREADABLE (1ULL << 40)

struct fuzzed_host {
	struct host host;
	uint8_t page[PAGE_BYTES];
};

/* The seeds are written for this one. */
static const struct v8_layout layout = {
	.function_shared = 24,
	.shared_name = 16,
	.shared_script = 32,
	.shared_literal_id = 52,
	.scope_locals = 32,
	.stream_size = 32,
	.stream_code = 8,
	.code_data = 16,
	.code_positions = 24,
	.code_flags = 48,
	.code_size = 56,
	.baseline_kind = 11,
	.deopt_literals = 24,
	.deopt_id = 32,
	.deopt_shared = 40,
	.deopt_inlinings = 48,
	.bytecode_positions = 16,
	.bytecode_data = 24,
	.operand_counts = "533331",
	.stream_type = 128,
	.code_type = 129,
	.shared_type = 130,
	.oddball_type = 131,
	.scope_type = 132,
	.script_type = 133,
	.debug_info_type = 134,
	.bytecode_type = 135,
	.positions_type = 136,
	.interpreter_data_type = 137,
};

static size_t read_input(const struct host *host, uint32_t tid __attribute__((unused)), uint64_t runtime_addr,
			 void *bytes, size_t size)
{
	if (runtime_addr & UNREADABLE)
		return 0;
	memcpy(bytes, ((const struct fuzzed_host *)host)->page, MIN(size, PAGE_BYTES));
	return size;
}

static void name(const struct runtime_entry *entry, struct target_memory *memory)
{
	static const v8_bytecode_sizes sizes = { { 1, 1, 1, 1, 1, 2, 3 }, { [5] = 3 }, { [5] = 5 } };
	CLEANUP(v8_scripts_free) struct v8_scripts scripts = { 0 };
	struct v8_reader reader = { &layout, &sizes, &scripts, memory };
	runtime_call_list inlined = { 0 };
	struct runtime_code code = { 0 };

	if (entry->code_kind > V8_OPTIMIZED || !v8_describe(&reader, entry, &code))
		return;
	assert(code.name[0]);
	v8_expand(&code, entry->position, &inlined);
	VEC_EACH(call, &inlined)
		assert(call->name[0]);
	free_names(&code, &inlined);
}

/* The input starts with pc, the stack pointer, the frame pointer, and a word of flags. */
static void step(struct target_memory *memory)
{
	AUTO_FREE runtime_host *host = NEW(runtime_host);
	struct stack_memory stack = { .live = memory };
	uint64_t flags = target_memory_word(memory, 24);

	memcpy(host->runtime.description.facts, &layout, sizeof(layout));
	host->state.pc = target_memory_word(memory, 0);
	host->state.registers[REGISTER_SP] = target_memory_word(memory, 8);
	host->state.registers[REGISTER_FP] = target_memory_word(memory, 16);
	host->state.known = UINT32_MAX;
	host->state.interrupted = flags & 1;
	host->runtime.rule = (struct unwind_rule){ .kind = UNWIND_CFA,
						   .runtime = flags & 2,
						   .cfa_addend = (uint8_t)flags >> 2 };
	host->runtime.time_ns = 1;
	host->memory = memory;
	host->stack = &stack;

	enum walk_stop stop = v8_find_rule(host);

	assert(stop || host->runtime.rule.kind == UNWIND_CFA);
	assert(host->runtime.entry_count <= 1);
	if (host->runtime.entry_count)
		name(host->runtime.entries, memory);
}

static void analyse(uint16_t elf_machine, const uint8_t *bytes, size_t size)
{
	struct embedded_function builtin = { PAGE_BYTES, size,
					     bytes[0] % 2 ? "Builtins_InterpreterEnterAtBytecode" : NULL };
	CLEANUP(rows_free) struct unwind_rows rows = { 0 };

	v8_builtin_rows(machine_find(elf_machine), &builtin, bytes, &rows);
	VEC_EACH(row, &rows) {
		assert(row->elf_addr - builtin.elf_addr < size);
		assert(row == rows.items || row->elf_addr > row[-1].elf_addr);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct fuzzed_host input = { .host = { .clock_ns = stopped_clock, .read_memory = read_input } };
	struct target_memory memory = { .host = &input.host };

	if (size < 2)
		return 0;
	memcpy(input.page, bytes, MIN(size, PAGE_BYTES));
	step(&memory);
	target_memory_free(&memory);
	analyse(EM_X86_64, bytes, size);
	analyse(EM_AARCH64, bytes, size);
	return 0;
}
