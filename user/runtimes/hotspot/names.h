/* The name of a Java frame, read from the JVM's memory after the sample. */
#pragma once

#include "runtimes/hotspot/layout.h"
#include "runtimes/hotspot/vm_structs.h"
#include "runtimes/runtime.h"

/* The offsets that lead from a method to its name and its class's name. */
struct name_layout {
	uint64_t const_method_constants;
	uint64_t pool_holder;
	uint64_t pool_entries;
	uint64_t class_name;
	uint64_t symbol_length;
	uint64_t symbol_body;
};

struct name_layout hotspot_name_layout(struct vm_structs *vm);

/* As describe() in struct runtime. */
bool hotspot_describe(const struct hotspot_facts *facts, const struct name_layout *layout,
		      const struct runtime_entry *entry, struct target_memory *memory,
		      struct runtime_code *code);
