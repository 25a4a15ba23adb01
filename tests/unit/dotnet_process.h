/* The memory of a made-up .NET 8 process on x86-64, for tests and fuzzers that have no .NET. */
#pragma once

#include "runtimes/dotnet/methods.h"

#define DOTNET_PROCESS_ADDR 0x7f1234500000
#define DOTNET_ADDR(member) (DOTNET_PROCESS_ADDR + offsetof(struct dotnet_process, member))

/*
 * The assembly /app/Shop.dll has the methods Shop.Cart.Add, Shop.Cart.Total and Shop.Cart.Item.Price, in rows
 * 1 to 3. Its PDB puts Total in /src/Cart.cs: line 300 from IL offset 0, 302 from 6 and 301 from 20.
 */
void dotnet_write_assembly(struct buffer *file, struct buffer *pdb);

enum {
	/* Offsets in `code`. Total is compiled, and has line 300 from its offset 0, 302 from 16 and 301
	 * from 40. */
	TOTAL_AT = 40,
	TOTAL_SIZE = 9000,
	STUBS_AT = 9088,
	/*
	 * Offsets in `image`. Total is precompiled too, with the same lines, and has a funclet 32 bytes in.
	 */
	PRECOMPILED_ADD_AT = 3840,
	PRECOMPILED_TOTAL_AT = 3872,
	PRECOMPILED_FUNCLET_AT = 3904,
	PRECOMPILED_END = 3936,
};

struct dotnet_process {
	uint64_t dac_table[8];
	uint64_t contract[5];
	char contract_text[256];
	uint64_t fragments[2][6];
	uint64_t sections[2][6];
	uint64_t heap[6];
	uint32_t nibble_map[64];
	uint64_t header[6];
	uint8_t debug_info[32];
	uint64_t chunk[3];
	uint64_t methods[2][6]; /* Add and Total */
	char dynamic_name[64];
	uint64_t type[8];
	uint64_t module[160];
	uint64_t assembly[2];
	uint64_t file[16];
	uint64_t loaded[3];
	uint16_t path[16];
	uint64_t precompiled[60];
	uint64_t buckets[4][8];
	uint64_t range_map[5][256];
	_Alignas(4096) uint8_t code[12288 - 64];
	uint8_t unwind_data[64]; /* of the compiled method */
	uint8_t image[4096];
	uint64_t stack[512];
};

struct dotnet_target {
	struct host host;
	struct dotnet_process process;
	size_t reads_left; /* then the process has ended */
	struct target_memory memory;
	struct dotnet_layout layout;
	struct assemblies assemblies;
};

struct dotnet_target *dotnet_target_new(void);
/* Drops what was read of the process. */
void dotnet_target_forget(struct dotnet_target *target);
void dotnet_target_free(struct dotnet_target **target);

/* Finds the rule for a frame whose stack pointer is at `stack[1]`, and its frame pointer at `stack[64]`. */
enum walk_stop dotnet_target_step(struct dotnet_target *target, uint64_t pc, bool is_interrupted,
				  struct unwind_rule *rule, struct runtime_entry *entry);

/* "NAME FILE:LINE", or as much of it as is known; NULL if there is no name. The caller frees it. */
char *dotnet_target_describe(struct dotnet_target *target, const struct runtime_entry *entry);
