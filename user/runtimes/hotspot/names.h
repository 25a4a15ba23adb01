/* The names and lines of a Java frame, read from the JVM's memory after the sample. */
#pragma once

#include "runtimes/hotspot/reader.h"
#include "runtimes/runtime.h"

/* As describe() and expand() in struct runtime. */
bool hotspot_describe(const struct jvm_reader *reader, const struct runtime_entry *entry,
		      struct runtime_code *code);
uint32_t hotspot_expand(const struct jvm_reader *reader, const struct runtime_entry *entry,
			const struct runtime_code *code, runtime_call_list *inlined);
