/* A .NET process with damaged memory. Its offsets are read, and a frame of each kind is stepped and named. */
#include <assert.h>

#include "tests/fuzz/target_support.h"
#include "tests/unit/dotnet_process.h"

#define AT(member) offsetof(struct dotnet_process, member)

static const size_t starts[] = {
	AT(dac_table),   AT(contract_text), AT(fragments),   AT(sections),
	AT(nibble_map),  AT(header),        AT(debug_info),  AT(chunk),
	AT(type),        AT(file),          AT(buckets),     AT(code[TOTAL_AT]),
	AT(unwind_data), AT(image),         AT(image[3072]), AT(image[3200]),
};

static void step_and_name(struct dotnet_target *target, uint64_t pc, bool is_interrupted)
{
	struct runtime_entry entry;
	struct unwind_rule rule;

	if (!dotnet_target_step(target, pc, is_interrupted, &rule, &entry))
		assert(rule.kind == UNWIND_CFA && rule.return_place == PLACE_AT_CFA);

	AUTO_FREE char *name = dotnet_target_describe(target, &entry);

	assert(!name || name[0]);
}

static struct dotnet_target *new_target(void)
{
	struct dotnet_target *target = dotnet_target_new();
	struct dotnet_process *process = &target->process;

	strcpy(process->contract_text,
	       "{\"types\":{\"Module\":{\"PEAssembly\":[272]},\"HashMap\":{\"Buckets\":16}},"
	       "\"globals\":{\"ExecutionManagerCodeRangeMapAddress\":[[0]]}}");
	process->stack[1] = DOTNET_ADDR(code[TOTAL_AT + 20]);
	process->code[TOTAL_AT + 15] = 0xe8;
	return target;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static struct dotnet_target *target;
	struct dotnet_exports exports = { DOTNET_ADDR(dac_table), DOTNET_ADDR(contract) };

	target = target ?: new_target();
	damage(&target->process, sizeof(target->process), starts, ARRAY_LEN(starts), bytes, size);
	if (dotnet_layout_read(8, exports, &target->memory, &target->layout) == LAYOUT_FOUND) {
		target->layout.has_packed_il_offsets = size & 1;
		step_and_name(target, DOTNET_ADDR(code[TOTAL_AT + 2]), true);
		step_and_name(target, DOTNET_ADDR(code[TOTAL_AT + TOTAL_SIZE]), false);
		step_and_name(target, DOTNET_ADDR(code[STUBS_AT]), true);
		step_and_name(target, DOTNET_ADDR(image[PRECOMPILED_FUNCLET_AT]), true);
	}
	damage(&target->process, sizeof(target->process), starts, ARRAY_LEN(starts), bytes, size);
	dotnet_target_forget(target);
	return 0;
}
