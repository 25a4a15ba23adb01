/*
 * Where the runtime keeps its goroutines, and their fields. No table of versions is needed, and no symbol:
 * the runtime's code refers to the list and to the type of a goroutine, and a type has its fields' names.
 */
#pragma once

#include "host/target_memory.h"
#include "object/go_table.h"

#define MAX_GOROUTINE_BYTES 1024
#define MAX_GOROUTINES (1U << 28)

#ifdef __aarch64__
#define GO_IS_ARM64 true
#else
#define GO_IS_ARM64 false
#endif

/* Offsets in runtime.g. Each is that of a word within `size`, or of the 32-bit status. */
struct goroutine_layout {
	uint32_t size;
	uint32_t stack_low;
	uint32_t stack_high;
	uint32_t sp; /* these four are in `sched` */
	uint32_t pc;
	uint32_t link;
	uint32_t self;
	uint32_t system_call_sp;
	uint32_t system_call_pc;
	uint32_t top_sp;
	uint32_t status;
	uint32_t creator_pc;
	uint32_t start_pc;
	uint32_t labels;
	uint32_t machine;
	uint32_t current; /* in runtime.m, the goroutine that a thread runs; 0 if unknown */
};

struct go_image {
	const struct go_table *table;
	uint64_t bias;
	struct target_memory *memory;
};

bool go_find_layout(const struct go_image *image, struct goroutine_layout *layout);

/* The runtime address of the slice runtime.allgs. 0 also if the program has no goroutine yet. */
uint64_t go_find_goroutines(const struct go_image *image, const struct goroutine_layout *layout);

/* On x86-64, the distance from the thread pointer to the word that holds the current goroutine. */
bool go_find_thread_offset(const struct go_image *image, uint64_t *offset);

struct go_slice {
	uint64_t items;
	uint64_t len;
	uint64_t capacity;
};
