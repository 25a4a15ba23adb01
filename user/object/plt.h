/* Says where a PLT stub leads, by decoding it: linkers differ in how they order and size their stubs. */
#pragma once

#include "base/vec.h"
#include "object/object.h"

struct plt_stub {
	uint64_t elf_addr;
	uint64_t slot_elf_addr;     /* of the GOT entry that it jumps through */
	uint32_t name_offset;       /* of the callee, in .dynstr; or 0 */
	uint64_t resolver_elf_addr; /* in place of a name: the function that chooses the callee */
};

#define PLT_SECTIONS 4

struct plt_range {
	uint64_t elf_addr;
	uint64_t size;
};

/* Zero is "not read yet". */
struct plt {
	struct plt_range ranges[PLT_SECTIONS];
	bool has_ranges;
	VEC(struct plt_slot) slots;
	bool has_read[2];
};

/* False if the address is not in a stub, or the stub's slot has no relocation. */
bool plt_find(struct plt *plt, struct object *object, uint64_t elf_addr, struct plt_stub *stub);
void plt_free(struct plt *plt);
