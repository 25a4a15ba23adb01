#include "runtimes/witness.h"

uint64_t witness_number(witness_list *witness, struct target_memory *memory, uint64_t runtime_addr,
			size_t size)
{
	uint64_t value = target_memory_number(memory, runtime_addr, size);

	if (witness)
		VEC_PUSH(witness, (struct witnessed){ runtime_addr, value, size });
	return value;
}

bool witness_holds(const witness_list *witness, struct target_memory *memory, size_t first)
{
	for (size_t i = first; i < witness->len; i++)
		target_memory_expire(memory, witness->items[i].runtime_addr, witness->items[i].size);
	for (size_t i = first; i < witness->len; i++) {
		const struct witnessed *seen = &witness->items[i];

		if (target_memory_number(memory, seen->runtime_addr, seen->size) != seen->value)
			return false;
	}
	return true;
}
