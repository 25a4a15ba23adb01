#include "runtimes/hotspot/reader.h"

#define MAX_SYMBOL_BYTES 512
#define UNSIGNED5_CONTINUES 192
#define UNSIGNED5_MAX_BYTES 5

static uint32_t read_version(struct vm_structs *vm, struct target_memory *memory)
{
	/* Java 8 states the version of HotSpot itself, which is 25. */
	if (vm_structs_has(vm, "CodeCache::_heap"))
		return 8;
	return vm_structs_word(vm, memory, 0, "Abstract_VM_Version::_vm_major_version");
}

static void read_line_layout(struct vm_structs *vm, struct jvm_layout *layout)
{
	layout->is_source_index_in_pool = vm_structs_has(vm, "ConstantPool::_source_file_name_index");
	layout->source_index = vm_structs_get(
		vm, "ConstantPool::_source_file_name_index|InstanceKlass::_source_file_name_index");
	layout->const_method_words = vm_structs_get(vm, "ConstMethod::_constMethod_size");
	layout->const_method_flags = vm_structs_get(vm, "ConstMethod::_flags._flags|ConstMethod::_flags");
	layout->const_method_code_size = vm_structs_get(vm, "ConstMethod::_code_size");
}

/* A field that only some versions have; else 0. */
static uint16_t optional(struct vm_structs *vm, const char *name)
{
	return vm_structs_has(vm, name) ? vm_structs_get(vm, name) : 0;
}

static struct nmethod_table at_pointer_or_offset(struct vm_structs *vm, const char *pointer,
						 uint16_t base_field, const char *offset)
{
	if (vm_structs_has(vm, pointer))
		return (struct nmethod_table){ .base_field = vm_structs_get(vm, pointer) };
	return (struct nmethod_table){ base_field, vm_structs_get(vm, offset), 0 };
}

/* Java 23 moved the PcDescs and the scopes out of the code cache, and Java 25 the metadata. */
static void read_scope_layout(struct vm_structs *vm, struct jvm_layout *layout)
{
	uint16_t immutable = optional(vm, "nmethod::_immutable_data");
	uint16_t mutable = optional(vm, "CodeBlob::_mutable_data");

	layout->blob_frame_complete = vm_structs_get(vm, "CodeBlob::_frame_complete_offset");
	layout->pc_desc_size = vm_structs_get(vm, "PcDesc");
	layout->pc_desc_pc = vm_structs_get(vm, "PcDesc::_pc_offset");
	layout->pc_desc_scope = vm_structs_get(vm, "PcDesc::_scope_decode_offset");
	layout->code = at_pointer_or_offset(vm, "CodeBlob::_code_begin", 0, "CodeBlob::_code_offset");
	layout->scopes = at_pointer_or_offset(vm, "CompiledMethod::_scopes_data_begin", immutable,
					      "nmethod::_scopes_data_offset");
	layout->pc_descs =
		(struct nmethod_table){ immutable, vm_structs_get(vm, "nmethod::_scopes_pcs_offset"), 0 };
	layout->pc_descs_end =
		immutable ? layout->scopes
			  : (struct nmethod_table){ .offset_field = vm_structs_get(
							    vm, "nmethod::_dependencies_offset") };
	if (mutable)
		layout->metadata =
			(struct nmethod_table){ mutable, vm_structs_get(vm, "CodeBlob::_relocation_size"),
						0 };
	else if (immutable)
		layout->metadata = (struct nmethod_table){ 0, vm_structs_get(vm, "CodeBlob::_data_offset"),
							   vm_structs_get(vm, "nmethod::_metadata_offset") };
	else
		layout->metadata = (struct nmethod_table){ .offset_field = vm_structs_get(
								   vm, "nmethod::_metadata_offset") };
}

void jvm_layout_read(struct vm_structs *vm, struct target_memory *memory, const struct hotspot_facts *facts,
		     struct jvm_layout *layout)
{
	vm->has_missed = false;
	layout->symbol_length = vm_structs_get(vm, "Symbol::_length");
	layout->symbol_body = vm_structs_get(vm, "Symbol::_body");
	layout->version = read_version(vm, memory);
	layout->numbers_avoid_zero = layout->version >= 20;
	read_line_layout(vm, layout);
	layout->has_lines = facts->is_steppable && !vm->has_missed;
	vm->has_missed = !layout->version;
	read_scope_layout(vm, layout);
	layout->has_scopes = facts->is_steppable && !vm->has_missed && layout->pc_desc_size;
}

bool jvm_read(const struct jvm_reader *reader, uint64_t runtime_addr, void *bytes, size_t size)
{
	if (reader->is_fresh && size)
		target_memory_expire(reader->memory, runtime_addr, size);
	return target_memory_read(reader->memory, runtime_addr, bytes, size);
}

uint64_t jvm_number(const struct jvm_reader *reader, uint64_t runtime_addr, size_t size)
{
	uint64_t number = 0;

	jvm_read(reader, runtime_addr, &number, MIN(size, sizeof(number)));
	return number;
}

/* Java's form of UTF-8 has no NUL byte. */
char *jvm_symbol(const struct jvm_reader *reader, uint64_t symbol)
{
	size_t length = jvm_number(reader, symbol + reader->layout->symbol_length, sizeof(uint16_t));
	char text[MAX_SYMBOL_BYTES];

	length = MIN(length, sizeof(text));
	if (!length || !jvm_read(reader, symbol + reader->layout->symbol_body, text, length) ||
	    memchr(text, '\0', length))
		return NULL;
	return xstrndup(text, length);
}

uint64_t jvm_pool_symbol(const struct jvm_reader *reader, uint64_t pool, uint16_t index)
{
	return jvm_word(reader, pool + reader->facts->pool_entries + index * sizeof(uint64_t));
}

uint32_t jvm_unsigned5(const struct jvm_layout *layout, struct cursor *cursor)
{
	uint32_t sum = 0;

	for (unsigned int i = 0; i < UNSIGNED5_MAX_BYTES; i++) {
		uint32_t byte = cursor_u8(cursor);

		if (byte < layout->numbers_avoid_zero) {
			cursor_fail(cursor);
			return 0;
		}
		sum += (byte - layout->numbers_avoid_zero) << 6 * i;
		if (byte < UNSIGNED5_CONTINUES)
			break;
	}
	return sum;
}
