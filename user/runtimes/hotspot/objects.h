/* Reads Java objects: their fields, references and strings. A collector may move them at any time. */
#pragma once

#include "runtimes/hotspot/reader.h"

struct heap_layout {
	/* Addresses of the JVM's variables. */
	uint64_t heap;
	uint64_t reference_base;
	uint64_t reference_shift;

	uint16_t heap_is_collecting;
	uint16_t class_pool;
	uint16_t class_fields;
	uint16_t field_array_data;
	bool has_field_stream; /* fields are UNSIGNED5 numbers, and not rows of a fixed size */

	uint8_t array_length;
	uint8_t array_data;
	bool has_compressed_references;
	bool has_shifted_references; /* generational ZGC keeps its colours in the low bits */
	bool has_stale_references;   /* ZGC reuses memory that some references still point to */

	/* In a String. 0 until java_strings_find_fields() has found them; Java 8 has no coder. */
	uint32_t string_value;
	uint32_t string_coder;
};

/* `vm` must have the flags. */
void heap_layout_read(struct vm_structs *vm, struct target_memory *memory, const struct jvm_layout *layout,
		      struct heap_layout *heap);

/* The offset of a field that this class itself declares, or 0. */
uint32_t java_field_offset(const struct jvm_reader *reader, const struct heap_layout *heap, uint64_t klass,
			   const char *name, const char *signature);
void java_strings_find_fields(const struct jvm_reader *reader, struct heap_layout *heap,
			      uint64_t string_class);

/* Whether the world is stopped for a collection. */
bool java_heap_is_collecting(const struct jvm_reader *reader, const struct heap_layout *heap);

/* The object that a field refers to, and the one that a variable outside the heap refers to. */
uint64_t java_object_in_field(const struct jvm_reader *reader, const struct heap_layout *heap,
			      uint64_t field_addr);
uint64_t java_object_in_root(const struct jvm_reader *reader, const struct heap_layout *heap,
			     uint64_t root_addr);

/* A String as UTF-8, cut after 128 characters. NULL if it is empty or cannot be read. */
char *java_string(const struct jvm_reader *reader, const struct heap_layout *heap, uint64_t string);
