/* What the emulator's file says: its version, and where its variables and functions are. */
#pragma once

#include "runtimes/runtime.h"

#define BEAM_PERF_MAP_FIX "To name its functions, start it with +JPperf true"

enum beam_symbol {
	BEAM_SYMBOL_CODE_INDEX,
	BEAM_SYMBOL_ATOM_TABLE,
	BEAM_SYMBOL_NORMAL_EXIT,
	BEAM_SYMBOL_EXIT,
	BEAM_SYMBOL_CODE_PURGER,
	BEAM_SYMBOL_SCHEDULERS,
	BEAM_SYMBOL_DIRTY_CPU_SCHEDULERS,
	BEAM_SYMBOL_DIRTY_IO_SCHEDULERS,
	BEAM_SYMBOL_DIRTY_CPU_COUNT,
	BEAM_SYMBOL_DIRTY_IO_COUNT,
	BEAM_SYMBOL_PROCESS_MAIN,
	BEAM_SYMBOL_DIRTY_MAIN,
	BEAM_SYMBOL_CALL_NIF,
	BEAM_SYMBOL_CALL_DIRTY_NIF,
	BEAM_SYMBOL_CALL_DIRTY_BIF,
	BEAM_SYMBOL_DIRTY_TASK,
	BEAM_SYMBOL_FRAME_LAYOUT, /* from here on, a build may lack them */
	BEAM_SYMBOL_RECEIVE,
	BEAM_SYMBOL_COUNT,
};

struct beam_extent {
	uint64_t elf_addr;
	uint64_t size;
};

static inline bool beam_extent_holds(struct beam_extent extent, uint64_t elf_addr)
{
	return elf_addr - extent.elf_addr < extent.size;
}

/* runtime_file.facts */
struct beam_file {
	unsigned int release; /* of OTP */
	struct beam_extent symbols[BEAM_SYMBOL_COUNT];
	struct beam_extent bss;
	struct embedded_function idle_loop;
	char problem[192]; /* a hint with its fix, if it cannot be read; or empty */
};

bool beam_recognise(struct object *object, const char *file_name, struct runtime_file *found);
