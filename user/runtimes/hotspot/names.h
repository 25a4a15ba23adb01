/* The name of a Java frame, read from the JVM's memory after the sample. */
#pragma once

#include "runtimes/hotspot/layout.h"

#include "runtimes/runtime.h"

/* As describe() in struct runtime. */
bool hotspot_describe(const struct hotspot_facts *facts, const struct runtime_entry *entry,
		      struct target_memory *memory, struct runtime_code *code);
