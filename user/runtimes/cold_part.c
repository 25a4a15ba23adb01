#include "runtimes/cold_part.h"

#include "unwind/infer/instruction.h"

#define MAX_LOOP_BYTES (1U << 20)

/* A tail call leads to code that has no frame yet. Only a part of the same function has one. */
static bool continues_a_frame(const struct machine *machine, struct unwinder *unwinder, uint64_t elf_addr)
{
	struct unwind_rule rule;

	return unwinder_rule(unwinder, elf_addr, &rule) && rule.kind == UNWIND_CFA && !rule.flags &&
	       !rule_is_frameless(machine, &rule);
}

void cold_part_find(struct object *object, struct unwinder *unwinder, struct runtime_file *file)
{
	const struct machine *machine = machine_find(object_facts(object)->machine);

	if (!machine || !file->loop_size || file->loop_size > MAX_LOOP_BYTES)
		return;

	AUTO_FREE uint8_t *bytes = xmalloc(file->loop_size);
	size_t size = object_read(object, file->loop_elf_addr, bytes, file->loop_size);
	struct instruction instruction;

	for (size_t at = 0; at < size && instruction_decode(machine, bytes + at, size - at, &instruction);
	     at += instruction.size) {
		uint64_t target = file->loop_elf_addr + at + instruction.target;

		if (instruction.has_target && instruction.flow != FLOW_CALL &&
		    !runtime_file_is_loop(file, target) && continues_a_frame(machine, unwinder, target) &&
		    unwinder_function_start(unwinder, target, &file->cold_elf_addr)) {
			file->cold_size = unwinder_function_size(unwinder, file->cold_elf_addr);
			return;
		}
	}
}
