/*
 * Any bytes as an ELF file: its table must agree with single lookups, and its Go table must be safe to read.
 */
#include <assert.h>

#include "object/go_table.h"
#include "unwind/table.h"
#include "unwind/unwinder.h"

#define PROBED_BYTES 256

static void probe(struct object *object, uint64_t first_addr)
{
	CLEANUP(buffer_free) struct buffer table = { 0 };
	struct unwinder *unwinder = unwinder_new(object);
	struct go_table *go = go_table_open(object);

	unwinder_build_table(unwinder, &table);
	for (uint64_t at = first_addr; at - first_addr < PROBED_BYTES; at += 3) {
		struct go_frame frames[4];
		struct unwind_rule rule;
		struct go_function function;
		uint64_t start;

		unwinder_rule(unwinder, at, &rule);
		assert(table_find(&table, at)->kind == UNWIND_DEFERRED ||
		       !memcmp(&rule, table_find(&table, at), sizeof(rule)));
		if (unwinder_function_start(unwinder, at, &start))
			assert(start <= at);
		for (size_t i = go ? go_table_frames(go, at, frames, ARRAY_LEN(frames), &function) : 0; i--;)
			assert(function.start <= at &&
			       strlen(frames[i].function) + strlen(frames[i].file) < INT32_MAX);
	}
	go_table_free(go);
	unwinder_free(unwinder);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct object *object;
	struct error *error = object_open_image(bytes, size, &object);

	if (error) {
		error_free(error);
		return 0;
	}
	probe(object, object_facts(object)->entry_elf_addr);
	object_free(object);
	return 0;
}
