/*
 * Proves that a structure of many parts stood still while it was read. The reader notes each word that it
 * depends on, and at the end all of them are read from the target again.
 */
#pragma once

#include "base/vec.h"
#include "host/target_memory.h"

struct witnessed {
	uint64_t runtime_addr;
	uint64_t value;
	size_t size;
};

typedef VEC(struct witnessed) witness_list;

/* As target_memory_number(), and notes the result. `witness` may be NULL. */
uint64_t witness_number(witness_list *witness, struct target_memory *memory, uint64_t runtime_addr,
			size_t size);

/* Whether the words from position `first` on are unchanged. If not, the next reads of them are fresh. */
bool witness_holds(const witness_list *witness, struct target_memory *memory, size_t first);
