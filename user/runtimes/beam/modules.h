/*
 * Copies of the modules that samples have run in. A copy is made once, and only while the module has the hash
 * that the walk saw. So it names that walk's frames rightly, also after the module has been purged.
 */
#pragma once

#include "runtimes/beam/frame_sizes.h"
#include "runtimes/beam/layout.h"

struct beam_function {
	uint32_t offset; /* of its header, in the module */
	bool is_analysed;
	char *name; /* NULL for the one that marks the end of the last, or if it could not be read */
	beam_frame_size_list frame_sizes;
};

struct beam_module {
	struct beam_image image;
	uint32_t hash;
	VEC(struct beam_function) functions; /* none if it could not be copied */
	VEC(char *) files;
};

/* Set the first two; the rest starts as zero. */
struct beam_modules {
	const struct beam_layout *layout;
	struct memory_budget *budget;
	struct hashmap by_identity;
	size_t size;
	struct runtime_host *walk;
};

/* A place in a function. */
struct beam_place {
	struct beam_module *module;
	size_t function;
	uint32_t offset; /* in the module */
};

struct beam_location {
	uint8_t file;  /* an index in the module's files */
	uint32_t line; /* or 0 */
};

/* The JIT writes its code through another mapping, and BPF can read only pages that have been touched. */
void beam_modules_touch_all(struct beam_modules *modules, struct target_memory *memory);

/* The module of an entry for an address. NULL if there is no copy, and none can be made. */
struct beam_module *beam_modules_find(struct beam_modules *modules, const struct runtime_entry *entry,
				      struct target_memory *memory);

/* If the copies have grown too large, frees them all. */
void beam_modules_prune(struct beam_modules *modules);
void beam_modules_free(struct beam_modules *modules);

/* False if the offset is in no function's code. */
bool beam_place_find(struct beam_module *module, uint32_t offset, struct beam_place *place);
struct beam_location beam_place_location(struct beam_place place);

/*
 * Whether the instruction there only passes a call or a jump on to shared code, perhaps another function's.
 */
bool beam_place_is_stub(struct beam_place place);

/* NULL if the function's code cannot be decoded. */
const struct beam_frame_size *beam_place_frame_size(struct beam_place place);
