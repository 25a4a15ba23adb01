/* Learns what the walk needs to know of one JVM, from that JVM's own tables. */
#pragma once

#include "runtimes/hotspot/layout.h"
#include "runtimes/hotspot/vm_structs.h"

/* What is found in a JVM's library. */
struct jvm_file {
	struct vm_exports exports;
	uint32_t variables[HOTSPOT_VARIABLE_COUNT]; /* ELF addresses, or 0 */
};

void hotspot_facts_find_variables(struct object *library, struct jvm_file *file);

/* False until the JVM has generated all of its interpreter. */
bool hotspot_facts_read_interpreter(struct vm_structs *vm, struct target_memory *memory,
				    struct hotspot_facts *facts);

/* The other facts, but for `preserves_frame_pointer` and `continuations`. */
void hotspot_facts_read(struct vm_structs *vm, struct target_memory *memory, bool has_interpreter,
			struct hotspot_facts *facts);

/* Call it once the other facts and the flags have been read. */
void hotspot_facts_read_continuations(struct vm_structs *vm, struct target_memory *memory,
				      const struct jvm_file *file, uint64_t bias,
				      struct hotspot_facts *facts);
