/* The tables in which HotSpot describes its own types and fields for debuggers. */
#pragma once

#include "base/hashmap.h"
#include "host/target_memory.h"
#include "object/object.h"

enum vm_export {
	VM_FIELDS,
	VM_FIELD_STRIDE,
	VM_FIELD_TYPE_NAME,
	VM_FIELD_NAME,
	VM_FIELD_OFFSET,
	VM_FIELD_ADDRESS,
	VM_TYPES,
	VM_TYPE_STRIDE,
	VM_TYPE_NAME,
	VM_TYPE_SIZE,
	VM_EXPORT_COUNT,
};

/* The variables through which the tables are found. */
struct vm_exports {
	uint64_t elf_addrs[VM_EXPORT_COUNT];
};

/* Zero is empty. */
struct vm_structs {
	struct hashmap by_name;
	bool has_missed; /* some call of vm_structs_get() found nothing */
};

/* False if the library is not HotSpot. */
bool vm_exports_find(struct object *library, struct vm_exports *exports);

/* Reads the tables, unless `vm` has them already. False if the JVM's memory cannot be read. */
bool vm_structs_read(struct vm_structs *vm, const struct vm_exports *exports, uint64_t bias,
		     struct target_memory *memory);

bool vm_structs_has(const struct vm_structs *vm, const char *name);

/*
 * For "Type::_field", its offset, or its address if it is static. For "Type", its size. Of several names with
 * "|" between them, the first that this version has counts. 0 if it has none.
 */
uint64_t vm_structs_get(struct vm_structs *vm, const char *names);

/* The word in such a field of the structure at `base`. For a static field, `base` is 0. */
uint64_t vm_structs_word(struct vm_structs *vm, struct target_memory *memory, uint64_t base,
			 const char *names);

/* Adds the JVM's flags, as static fields with names like "-XX:UseZGC". */
void vm_structs_read_flags(struct vm_structs *vm, struct target_memory *memory);

/* Whether the JVM has this boolean flag, and it is on. */
bool vm_structs_flag(struct vm_structs *vm, struct target_memory *memory, const char *name);
void vm_structs_free(struct vm_structs *vm);
