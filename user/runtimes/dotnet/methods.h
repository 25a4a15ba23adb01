/* From a walk's entry to the method's name, file and lines. */
#pragma once

#include "runtimes/dotnet/assemblies.h"
#include "runtimes/runtime.h"

struct method_reader {
	const struct dotnet_layout *layout;
	struct assemblies *assemblies;
	struct target_memory *memory;
};

/* As describe() in runtimes/runtime.h. `code->lines` is an array of struct step. */
bool dotnet_describe_method(const struct method_reader *reader, const struct runtime_entry *entry,
			    struct runtime_code *code);
