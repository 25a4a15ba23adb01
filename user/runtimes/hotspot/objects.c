#include "runtimes/hotspot/objects.h"

#include "base/text.h"

#define MAX_FIELD_TABLE_BYTES 4096
#define MAX_STRING_UNITS 128

/* In the flags of a field in a stream: each of these says that one more number follows. */
#define FIELD_HAS_VALUE 1
#define FIELD_IS_GENERIC 4
#define FIELD_IS_CONTENDED 16
#define FIELD_OFFSET_TAG_BITS 2

/* Generational ZGC. On x86-64 the address starts just above the one bit of these four that is set. */
#define Z_REMAPPED_BITS 0xf000
#define Z_COLOUR_BITS 16

struct field {
	uint16_t name; /* in the constant pool */
	uint16_t signature;
	uint32_t offset;
};

void heap_layout_read(struct vm_structs *vm, struct target_memory *memory, const struct jvm_layout *layout,
		      struct heap_layout *heap)
{
	bool is_zgc = vm_structs_flag(vm, memory, "-XX:UseZGC");

	*heap = (struct heap_layout){
		.heap = vm_structs_get(vm, "Universe::_collectedHeap"),
		.reference_base = vm_structs_get(
			vm,
			"CompressedOops::_base|CompressedOops::_narrow_oop._base|Universe::_narrow_oop._base"),
		.reference_shift = vm_structs_get(
			vm,
			"CompressedOops::_shift|CompressedOops::_narrow_oop._shift|Universe::_narrow_oop._shift"),
		.heap_is_collecting =
			vm_structs_get(vm, "CollectedHeap::_is_stw_gc_active|CollectedHeap::_is_gc_active"),
		.class_pool = vm_structs_get(vm, "InstanceKlass::_constants"),
		.class_fields = vm_structs_get(vm, "InstanceKlass::_fieldinfo_stream|InstanceKlass::_fields"),
		.field_array_data = vm_structs_get(vm, "Array<u1>::_data"),
		.has_field_stream = vm_structs_has(vm, "InstanceKlass::_fieldinfo_stream"),
		.array_length = 16,
		.has_compressed_references = vm_structs_flag(vm, memory, "-XX:UseCompressedOops"),
		.has_stale_references = is_zgc,
	};
	if (is_zgc && vm_structs_has(vm, "ZGlobalsForVMStructs::_ZPointerLoadShift"))
		heap->has_shifted_references = !vm_structs_has(vm, "-XX:ZGenerational") ||
					       vm_structs_flag(vm, memory, "-XX:ZGenerational");
	if (vm_structs_flag(vm, memory, "-XX:UseCompactObjectHeaders"))
		heap->array_length = 8;
	else if (!vm_structs_has(vm, "-XX:UseCompressedClassPointers") ||
		 vm_structs_flag(vm, memory, "-XX:UseCompressedClassPointers"))
		heap->array_length = 12;
	/* Before Java 23, the elements start at a whole word. */
	heap->array_data = heap->array_length == 16 && layout->version < 23 ? 24 : heap->array_length + 4;
}

static struct field next_streamed_field(const struct jvm_layout *layout, struct cursor *fields)
{
	struct field field;

	field.name = jvm_unsigned5(layout, fields);
	field.signature = jvm_unsigned5(layout, fields);
	field.offset = jvm_unsigned5(layout, fields);
	jvm_unsigned5(layout, fields); /* its access flags */

	uint32_t optional =
		jvm_unsigned5(layout, fields) & (FIELD_HAS_VALUE | FIELD_IS_GENERIC | FIELD_IS_CONTENDED);

	for (; optional; optional &= optional - 1)
		jvm_unsigned5(layout, fields);
	return field;
}

static struct field next_field_row(struct cursor *fields)
{
	struct field field;

	cursor_u16(fields); /* its access flags */
	field.name = cursor_u16(fields);
	field.signature = cursor_u16(fields);
	cursor_u16(fields); /* its initial value */
	field.offset = cursor_u32(fields) >> FIELD_OFFSET_TAG_BITS;
	return field;
}

static bool pool_has(const struct jvm_reader *reader, uint64_t pool, uint16_t index, const char *text)
{
	AUTO_FREE char *found = jvm_symbol(reader, jvm_pool_symbol(reader, pool, index));

	return found && !strcmp(found, text);
}

uint32_t java_field_offset(const struct jvm_reader *reader, const struct heap_layout *heap, uint64_t klass,
			   const char *name, const char *signature)
{
	uint64_t pool = jvm_word(reader, klass + heap->class_pool);
	uint64_t array = jvm_word(reader, klass + heap->class_fields);
	uint64_t size = jvm_number(reader, array, sizeof(uint32_t)) * (heap->has_field_stream ? 1 : 2);
	uint8_t bytes[MAX_FIELD_TABLE_BYTES];

	size = MIN(size, sizeof(bytes));
	if (!jvm_read(reader, array + heap->field_array_data, bytes, size))
		return 0;

	struct cursor fields = cursor_over(bytes, size);

	/* A stream starts with the numbers of declared and of injected fields. */
	for (int i = 0; heap->has_field_stream && i < 2; i++)
		jvm_unsigned5(reader->layout, &fields);
	while (cursor_left(&fields)) {
		struct field field = heap->has_field_stream ? next_streamed_field(reader->layout, &fields)
							    : next_field_row(&fields);

		if (!fields.failed && pool_has(reader, pool, field.name, name) &&
		    pool_has(reader, pool, field.signature, signature))
			return field.offset;
	}
	return 0;
}

void java_strings_find_fields(const struct jvm_reader *reader, struct heap_layout *heap,
			      uint64_t string_class)
{
	heap->string_coder = java_field_offset(reader, heap, string_class, "coder", "B");
	heap->string_value =
		java_field_offset(reader, heap, string_class, "value", heap->string_coder ? "[B" : "[C");
}

bool java_heap_is_collecting(const struct jvm_reader *reader, const struct heap_layout *heap)
{
	return jvm_number(reader, jvm_word(reader, heap->heap) + heap->heap_is_collecting, 1);
}

uint64_t java_object_in_root(const struct jvm_reader *reader, const struct heap_layout *heap,
			     uint64_t root_addr)
{
	uint64_t reference = jvm_word(reader, root_addr);

	if (!heap->has_shifted_references)
		return reference;
#ifdef __x86_64__
	return reference >> __builtin_ffsll((long long)(reference & Z_REMAPPED_BITS));
#else
	return reference >> Z_COLOUR_BITS;
#endif
}

uint64_t java_object_in_field(const struct jvm_reader *reader, const struct heap_layout *heap,
			      uint64_t field_addr)
{
	if (!heap->has_compressed_references)
		return java_object_in_root(reader, heap, field_addr);

	uint64_t narrow = jvm_number(reader, field_addr, sizeof(uint32_t));

	return narrow ? jvm_word(reader, heap->reference_base) +
				(narrow << jvm_number(reader, heap->reference_shift, 1) % 32)
		      : 0;
}

char *java_string(const struct jvm_reader *reader, const struct heap_layout *heap, uint64_t string)
{
	uint64_t array = java_object_in_field(reader, heap, string + heap->string_value);
	bool is_latin1 = heap->string_coder && !jvm_number(reader, string + heap->string_coder, 1);
	size_t unit_size = is_latin1 ? 1 : 2;
	size_t count = jvm_number(reader, array + heap->array_length, sizeof(uint32_t)) /
		       (heap->string_coder ? unit_size : 1);
	uint8_t bytes[2 * MAX_STRING_UNITS];
	struct buffer text = { 0 };

	count = MIN(count, MAX_STRING_UNITS);
	if (!string || !array || !count ||
	    !jvm_read(reader, array + heap->array_data, bytes, count * unit_size))
		return NULL;

	struct cursor cursor = cursor_over(bytes, count * unit_size);
	uint16_t units[MAX_STRING_UNITS];

	for (size_t i = 0; i < count; i++)
		units[i] = cursor_unsigned(&cursor, unit_size);
	text_append_utf16(&text, units, count);
	return buffer_take(&text);
}
