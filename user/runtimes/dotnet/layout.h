/* Where each version of the runtime keeps what ebprof reads. */
#pragma once

#include "host/target_memory.h"
#include "runtimes/dotnet/facts.h"

#define DOTNET_FIRST_VERSION 8
#define DOTNET_LAST_VERSION 10

/* Offsets, unless they say otherwise. */
struct dotnet_layout {
	struct dotnet_facts walk;

	uint16_t header_debug_info; /* RealCodeHeader */
	uint16_t method_token;      /* MethodDesc */
	uint16_t method_index;
	uint16_t token_bits; /* how many of a token's bits are there; its chunk has the rest */
	uint16_t chunk_size; /* MethodDescChunk */
	uint16_t chunk_type;
	uint16_t chunk_token;
	uint16_t type_module; /* MethodTable */
	uint16_t module_assembly;
	uint16_t module_precompiled;
	uint16_t assembly_image; /* PEAssembly */
	uint16_t image_path;     /* PEImage */
	uint16_t image_layout;
	uint16_t layout_base; /* PEImageLayout */
	uint16_t layout_size;
	uint16_t layout_flags;
	uint16_t precompiled_header; /* ReadyToRunInfo */
	uint16_t precompiled_composite;
	uint16_t precompiled_methods;
	uint16_t map_buckets; /* HashMap */

	bool has_module_override; /* type_module is only where a generic type was loaded */
	bool has_packed_il_offsets;
};

/* The file's exported addresses, in a process. */
struct dotnet_exports {
	uint64_t dac_table;
	uint64_t contract; /* 0 if it has none */
};

enum dotnet_layout_result {
	LAYOUT_FOUND,
	LAYOUT_NOT_STARTED, /* the runtime has yet to publish its addresses */
	LAYOUT_UNREADABLE,
	LAYOUT_UNKNOWN,
};

/* Takes each value from the runtime's contract descriptor if that states it, and else from a built-in table.
 */
enum dotnet_layout_result dotnet_layout_read(unsigned int version, struct dotnet_exports exports,
					     struct target_memory *memory, struct dotnet_layout *layout);
