#include "runtimes/dotnet/layout.h"

#include <json-c/json.h>

#define CONTRACT_MAGIC 0x0043414443434e44
#define MAX_CONTRACT_BYTES (256 << 10)
#define RANGE_MAP_GLOBAL "ExecutionManagerCodeRangeMapAddress"
#define VERSIONS (DOTNET_LAST_VERSION - DOTNET_FIRST_VERSION + 1)

/* The contract descriptor must state this one. */
#define STATED UINT16_MAX

struct contract_descriptor {
	uint64_t magic;
	uint32_t flags;
	uint32_t text_size;
	uint64_t text;
	uint32_t pointer_count;
	uint32_t unused;
	uint64_t pointers;
};

#define FIELD(member, type, name, ...)                              \
	{                                                           \
		offsetof(struct dotnet_layout, member), type, name, \
		{                                                   \
			__VA_ARGS__                                 \
		}                                                   \
	}

/*
 * The values are for .NET 8, 9 and 10. No package has the runtime's headers or debug information, so they
 * were written by hand. tests/e2e/dotnet.bats needs each of them to name its frames. .NET 9 states a few,
 * but not in a single-file program.
 */
static const struct field {
	size_t member;
	const char *type; /* in the contract descriptor; NULL for a global */
	const char *name;
	uint16_t values[VERSIONS];
} fields[] = {
	FIELD(walk.fragment_next, "RangeSectionFragment", "Next", 0, 0, STATED),
	FIELD(walk.fragment_begin, "RangeSectionFragment", "RangeBegin", 8, 8, STATED),
	FIELD(walk.fragment_end, "RangeSectionFragment", "RangeEndOpen", 16, 16, STATED),
	FIELD(walk.fragment_section, "RangeSectionFragment", "RangeSection", 24, 24, STATED),
	FIELD(walk.section_flags, "RangeSection", "Flags", 16, 16, STATED),
	FIELD(walk.section_module, "RangeSection", "R2RModule", 32, 32, STATED),
	FIELD(walk.section_heap, "RangeSection", "HeapList", 40, 40, STATED),
	FIELD(walk.heap_base, "CodeHeapListNode", "MapBase", 32, 32, STATED),
	FIELD(walk.heap_map, "CodeHeapListNode", "HeaderMap", 40, 40, STATED),
	FIELD(walk.header_method, "RealCodeHeader", "MethodDesc", 24, 24, STATED),
	FIELD(walk.header_function_count, "RealCodeHeader", "NumUnwindInfos", 32, 32, STATED),
	FIELD(walk.header_functions, "RealCodeHeader", "UnwindInfos", 36, 36, STATED),
	FIELD(walk.method_flags, "MethodDesc", "Flags", 6, 6, STATED),
	FIELD(walk.method_name, "DynamicMethodDesc", "MethodName", 24, 32, STATED),
	FIELD(header_debug_info, "RealCodeHeader", "DebugInfo", 0, 0, 0),
	FIELD(method_token, "MethodDesc", "Flags3AndTokenRemainder", 0, 0, STATED),
	FIELD(method_index, "MethodDesc", "ChunkIndex", 2, 2, STATED),
	FIELD(token_bits, NULL, "MethodDescTokenRemainderBitCount", 12, 12, STATED),
	FIELD(chunk_size, "MethodDescChunk", "!", 24, 24, STATED),
	FIELD(chunk_type, "MethodDescChunk", "MethodTable", 0, 0, STATED),
	FIELD(chunk_token, "MethodDescChunk", "FlagsAndTokenRange", 18, 18, STATED),
	FIELD(type_module, "MethodTable", "Module", 24, 24, STATED),
	FIELD(module_assembly, "Module", "PEAssembly", 272, 280, STATED),
	FIELD(module_precompiled, "Module", "ReadyToRunInfo", 1152, 984, STATED),
	FIELD(assembly_image, "PEAssembly", "PEImage", 8, 8, STATED),
	FIELD(image_path, "PEImage", "Path", 16, 16, 16),
	FIELD(image_layout, "PEImage", "LoadedImageLayout", 120, 120, STATED),
	FIELD(layout_base, "PEImageLayout", "Base", 8, 8, STATED),
	FIELD(layout_size, "PEImageLayout", "Size", 16, 16, STATED),
	FIELD(layout_flags, "PEImageLayout", "Flags", 20, 20, STATED),
	FIELD(precompiled_header, "ReadyToRunInfo", "ReadyToRunHeader", 16, 16, STATED),
	FIELD(precompiled_composite, "ReadyToRunInfo", "CompositeInfo", 40, 40, STATED),
	FIELD(precompiled_methods, "ReadyToRunInfo", "EntryPointToMethodDescMap", 432, 432, STATED),
	FIELD(map_buckets, "HashMap", "Buckets", 16, 16, STATED),
};

/* A value may stand alone, or first in an array with its type. */
static struct json_object *without_type(struct json_object *value)
{
	return json_object_is_type(value, json_type_array) ? json_object_array_get_idx(value, 0) : value;
}

static struct json_object *find_value(struct json_object *contract, const char *type, const char *name)
{
	struct json_object *group =
		type ? json_object_object_get(json_object_object_get(contract, "types"), type)
		     : json_object_object_get(contract, "globals");

	return without_type(json_object_object_get(group, name));
}

/* Globals are in strings, in hexadecimal. */
static uint64_t number_of(struct json_object *value)
{
	return strtoull(json_object_get_string(value), NULL, 0);
}

static struct json_object *read_contract(struct target_memory *memory,
					 const struct contract_descriptor *descriptor)
{
	if (descriptor->magic != CONTRACT_MAGIC || descriptor->text_size > MAX_CONTRACT_BYTES)
		return NULL;

	AUTO_FREE char *text = xcalloc(descriptor->text_size + 1, 1);

	target_memory_read(memory, descriptor->text, text, descriptor->text_size);
	return json_tokener_parse(text);
}

static bool set_fields(struct dotnet_layout *layout, unsigned int version, struct json_object *contract)
{
	for (const struct field *field = fields; field < fields + ARRAY_LEN(fields); field++) {
		struct json_object *stated = find_value(contract, field->type, field->name);
		uint64_t value = stated ? number_of(stated) : field->values[version - DOTNET_FIRST_VERSION];

		if (value >= (field->member < sizeof(layout->walk) ? DOTNET_BLOCK_BYTES : STATED))
			return false;
		memcpy((char *)layout + field->member, &(uint16_t){ value }, sizeof(uint16_t));
	}
	layout->has_module_override = version < 9;
	layout->has_packed_il_offsets = version >= 10;
	return layout->token_bits >= 8 && layout->token_bits <= 16;
}

enum dotnet_layout_result dotnet_layout_read(unsigned int version, struct dotnet_exports exports,
					     struct target_memory *memory, struct dotnet_layout *layout)
{
	struct contract_descriptor descriptor = { 0 };
	uint64_t range_map;

	*layout = (struct dotnet_layout){ 0 };
	if (version < DOTNET_FIRST_VERSION || version > DOTNET_LAST_VERSION)
		return LAYOUT_UNKNOWN;
	/* It is the first entry of the debugger's table, which the runtime fills in as it starts. */
	if (!target_memory_read(memory, exports.dac_table, &range_map, sizeof(range_map)) ||
	    (exports.contract &&
	     !target_memory_read(memory, exports.contract, &descriptor, sizeof(descriptor))))
		return LAYOUT_UNREADABLE;
	if (!range_map)
		return LAYOUT_NOT_STARTED;

	struct json_object *contract = read_contract(memory, &descriptor);
	struct json_object *slot = without_type(find_value(contract, NULL, RANGE_MAP_GLOBAL));

	if (slot && number_of(slot) < descriptor.pointer_count)
		range_map = target_memory_word(memory, descriptor.pointers + 8 * number_of(slot));

	bool is_known = set_fields(layout, version, contract) && range_map;

	json_object_put(contract);
	layout->walk.range_map = is_known ? range_map : 0;
	return is_known ? LAYOUT_FOUND : LAYOUT_UNKNOWN;
}
