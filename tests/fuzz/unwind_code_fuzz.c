/* Any bytes as code that nothing describes, for either machine. */
#include <assert.h>

#include "unwind/infer/code.h"
#include "unwind/table.h"

#define START 0x1ff0

static void analyse(const struct machine *machine, const uint8_t *bytes, size_t size)
{
	CLEANUP(code_rules_free) struct code_rules rules = { 0 };
	struct address_range range = { START, START + size };
	uint64_t entry = START + bytes[size - 1];

	code_analyse(&(struct code_input){ machine, range, range, range, bytes, &entry, 1, START }, &rules);
	assert(table_find(&rules.table, range.start - 1)->kind == UNWIND_NONE);
	assert(table_find(&rules.table, range.end)->kind == UNWIND_NONE);
	for (uint64_t at = range.start; at < range.end; at++)
		assert(table_find(&rules.table, at)->cfa_register < machine->register_count);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	if (size) {
		analyse(machine_find(EM_X86_64), bytes, size);
		analyse(machine_find(EM_AARCH64), bytes, size);
	}
	return 0;
}
