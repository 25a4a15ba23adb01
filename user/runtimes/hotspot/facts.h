/* Learns what the walk needs to know of one JVM, from that JVM's own tables. */
#pragma once

#include "runtimes/hotspot/layout.h"
#include "runtimes/hotspot/vm_structs.h"

/* False until the JVM has generated all of its interpreter. */
bool hotspot_facts_read_interpreter(struct vm_structs *vm, struct target_memory *memory,
				    struct hotspot_facts *facts);

/* The other facts, but for `preserves_frame_pointer`. */
void hotspot_facts_read(struct vm_structs *vm, struct target_memory *memory, bool has_interpreter,
			struct hotspot_facts *facts);
