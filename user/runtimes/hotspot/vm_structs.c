#include "runtimes/hotspot/vm_structs.h"

#include <stdio.h>

#include "object/elf_symbols.h"
#include "object/object.h"

#define MAX_ROWS 4096
#define MAX_NAME_SIZE 64
#define FLAG_PREFIX "-XX:"

static const char *const export_names[VM_EXPORT_COUNT] = {
	[VM_FIELDS] = "gHotSpotVMStructs",
	[VM_FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
	[VM_FIELD_TYPE_NAME] = "gHotSpotVMStructEntryTypeNameOffset",
	[VM_FIELD_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
	[VM_FIELD_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
	[VM_FIELD_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
	[VM_TYPES] = "gHotSpotVMTypes",
	[VM_TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
	[VM_TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
	[VM_TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
};

struct export_search {
	struct lazy_section *symbol_names;
	struct vm_exports *exports;
};

static void note_export(void *context, const Elf64_Sym *symbol)
{
	struct export_search *search = context;
	const char *name = lazy_section_string(search->symbol_names, symbol->st_name);

	for (size_t i = 0; name && symbol->st_shndx != SHN_UNDEF && i < VM_EXPORT_COUNT; i++)
		if (!strcmp(name, export_names[i]))
			search->exports->elf_addrs[i] = symbol->st_value;
}

bool vm_exports_find(struct object *library, struct vm_exports *exports)
{
	struct export_search search = { object_open_section(library, ".dynstr"), exports };

	*exports = (struct vm_exports){ 0 };
	if (search.symbol_names)
		elf_symbols_each_entry(library, ".dynsym", note_export, &search);
	lazy_section_free(search.symbol_names);
	return exports->elf_addrs[VM_FIELDS];
}

static uint64_t key_of(const char *name, size_t len)
{
	return hash_bytes(name, len, 0);
}

static void add(struct vm_structs *vm, const char *name, uint64_t value)
{
	hashmap_put(&vm->by_name, key_of(name, strlen(name)), value + 1);
}

/* Reads the string that the word at `runtime_addr` points to. False at the row that ends a table. */
static bool read_name(struct target_memory *memory, uint64_t runtime_addr, char name[MAX_NAME_SIZE])
{
	uint64_t string = target_memory_word(memory, runtime_addr);

	if (string)
		target_memory_string(memory, string, name, MAX_NAME_SIZE);
	return string;
}

bool vm_structs_read(struct vm_structs *vm, const struct vm_exports *exports, uint64_t bias,
		     struct target_memory *memory)
{
	uint64_t values[VM_EXPORT_COUNT];
	char type[MAX_NAME_SIZE];
	char field[MAX_NAME_SIZE];

	if (!target_memory_read(memory, exports->elf_addrs[VM_FIELDS] + bias, values, sizeof(*values)))
		return false;
	if (vm->by_name.len)
		return true;
	for (size_t i = 0; i < VM_EXPORT_COUNT; i++)
		values[i] = target_memory_word(memory, exports->elf_addrs[i] + bias);
	for (size_t i = 0; i < MAX_ROWS; i++) {
		uint64_t row = values[VM_FIELDS] + i * values[VM_FIELD_STRIDE];
		char name[2 * MAX_NAME_SIZE + 1];

		if (!read_name(memory, row + values[VM_FIELD_TYPE_NAME], type) ||
		    !read_name(memory, row + values[VM_FIELD_NAME], field))
			break;
		snprintf(name, sizeof(name), "%s::%s", type, field);
		add(vm, name,
		    target_memory_word(memory, row + values[VM_FIELD_ADDRESS])
			    ?: target_memory_word(memory, row + values[VM_FIELD_OFFSET]));
	}
	for (size_t i = 0; i < MAX_ROWS; i++) {
		uint64_t row = values[VM_TYPES] + i * values[VM_TYPE_STRIDE];

		if (!read_name(memory, row + values[VM_TYPE_NAME], type))
			break;
		add(vm, type, target_memory_word(memory, row + values[VM_TYPE_SIZE]));
	}
	return true;
}

bool vm_structs_has(const struct vm_structs *vm, const char *name)
{
	return hashmap_get(&vm->by_name, key_of(name, strlen(name)));
}

uint64_t vm_structs_get(struct vm_structs *vm, const char *names)
{
	for (const char *name = names, *end; *name; name = end + (*end == '|')) {
		end = strchrnul(name, '|');

		uint64_t found = hashmap_get(&vm->by_name, key_of(name, end - name));

		if (found)
			return found - 1;
	}
	vm->has_missed = true;
	return 0;
}

uint64_t vm_structs_word(struct vm_structs *vm, struct target_memory *memory, uint64_t base,
			 const char *names)
{
	return target_memory_word(memory, base + vm_structs_get(vm, names));
}

void vm_structs_read_flags(struct vm_structs *vm, struct target_memory *memory)
{
	uint64_t flag = vm_structs_word(vm, memory, 0, "JVMFlag::flags|Flag::flags");
	uint64_t stride = vm_structs_get(vm, "JVMFlag|Flag");
	uint64_t name_offset = vm_structs_get(vm, "JVMFlag::_name|Flag::_name");
	char name[sizeof(FLAG_PREFIX) + MAX_NAME_SIZE] = FLAG_PREFIX;

	for (size_t i = 0;
	     flag && i < MAX_ROWS && read_name(memory, flag + name_offset, name + strlen(FLAG_PREFIX));
	     i++, flag += stride)
		add(vm, name, vm_structs_word(vm, memory, flag, "JVMFlag::_addr|Flag::_addr"));
}

bool vm_structs_flag(struct vm_structs *vm, struct target_memory *memory, const char *name)
{
	return vm_structs_has(vm, name) && target_memory_number(memory, vm_structs_get(vm, name), 1);
}

void vm_structs_free(struct vm_structs *vm)
{
	hashmap_free(&vm->by_name);
	vm->has_missed = false;
}
