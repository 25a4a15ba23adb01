#include "runtimes/tls.h"

#include "base/cursor.h"
#include "runtimes/arm64_page.h"
#include "unwind/infer/instruction.h"

/* A function reads such a variable near its start. */
#define CODE_BYTES 192
#define MAX_FUNCTIONS 4
#define MAX_MODULES 65536
#define MAX_STATIC_BYTES (1 << 24)

struct search {
	struct object *object;
	struct tls_reference found;
	bool has_base; /* `found` is right, but a later instruction may add to it */

	/* What arm64's registers hold: a page, a constant, or an offset from the thread pointer. */
	int64_t values[32];
	uint32_t thread_relative; /* a bit for each register of that last sort */
};

static enum tls_model model_of(uint32_t relocation_type)
{
	switch (relocation_type) {
	case R_X86_64_TPOFF64:
	case R_AARCH64_TLS_TPREL:
		return TLS_OFFSET;
	case R_X86_64_DTPMOD64:
	case R_AARCH64_TLS_DTPMOD:
		return TLS_INDEX;
	case R_X86_64_TLSDESC:
	case R_AARCH64_TLSDESC:
		return TLS_DESCRIPTOR;
	default:
		return TLS_FIXED;
	}
}

static bool take_slot_of(struct object *object, const char *table, uint64_t elf_addr,
			 struct tls_reference *found)
{
	struct object_section section;

	if (!object_section(object, table, &section))
		return false;
	for (size_t at = 0; at + sizeof(Elf64_Rela) <= section.size; at += sizeof(Elf64_Rela)) {
		Elf64_Rela relocation;

		memcpy(&relocation, section.bytes + at, sizeof(relocation));
		if (relocation.r_offset == elf_addr && model_of(ELF64_R_TYPE(relocation.r_info))) {
			found->model = model_of(ELF64_R_TYPE(relocation.r_info));
			found->slot_elf_addr = elf_addr;
			return true;
		}
	}
	return false;
}

/* Its relocation says whether an address that the code uses is a thread-local's slot. */
static bool take_slot(struct search *search, uint64_t elf_addr)
{
	return take_slot_of(search->object, ".rela.dyn", elf_addr, &search->found) ||
	       take_slot_of(search->object, ".rela.plt", elf_addr, &search->found);
}

/* Each of these looks at one instruction, and returns whether the variable is now known. */
static bool follow_x86_64(struct search *search, const uint8_t *bytes, size_t size, uint64_t elf_addr)
{
	enum {
		FS_PREFIX = 0x64,
		PADDING_PREFIX = 0x66,
		REX_W = 0x48,
		ADD = 0x03,
		LOAD = 0x8b,
		LEA = 0x8d,
		CONSTANT = 0xc7,
	};
	struct cursor code = cursor_over(bytes, size);
	uint8_t prefix = 0;

	while (cursor_left(&code) && (*code.at == FS_PREFIX || *code.at == PADDING_PREFIX))
		prefix = cursor_u8(&code);

	bool is_64_bit = (cursor_u8(&code) & 0xf8) == REX_W;
	uint8_t opcode = cursor_u8(&code);
	uint8_t form = cursor_u8(&code) & 0xc7; /* ModRM without its register */
	bool is_absolute = form == 0x04 && cursor_u8(&code) == 0x25;
	bool has_number = cursor_left(&code) == sizeof(int32_t);
	int32_t number = (int32_t)cursor_u32(&code);

	if (!is_64_bit || (opcode != ADD && opcode != LOAD && opcode != LEA && opcode != CONSTANT))
		return false;
	if (has_number && form == 0x05) {
		search->has_base |= take_slot(search, elf_addr + size + number);
		return search->found.model == TLS_OFFSET;
	}
	/* A program's own variables lie below the thread pointer. %fs:0 holds that pointer itself. */
	if (has_number && number < 0 && !search->found.model &&
	    (opcode == CONSTANT ? form >= 0xc0 && (bytes[size] == FS_PREFIX || bytes[size] == PADDING_PREFIX)
				: is_absolute && prefix == FS_PREFIX)) {
		search->found.addend = number;
		return true;
	}
	if (is_absolute) {
		search->has_base |= prefix == FS_PREFIX && !number;
		return false;
	}
	if (!search->has_base || form >= 0xc0 || form % 8 == 4 /* the stack */)
		return false;
	search->found.addend = form >= 0x80 ? number : 0;
	return search->found.model || search->found.addend < 0;
}

static bool follow_arm64(struct search *search, const uint8_t *bytes, uint64_t elf_addr)
{
	uint32_t word;

	memcpy(&word, bytes, sizeof(word));

	unsigned int to = word & 31, from = word >> 5 & 31, index = word >> 16 & 31;
	int64_t immediate12 = word >> 10 & 0xfff;
	int64_t immediate16 = (uint64_t)(word >> 5 & 0xffff) << (word >> 21 & 1) * 16;
	bool is_relative = search->thread_relative >> from & 1;
	int64_t *values = search->values;

	if ((word & 0xffffffe0) == 0xd53bd040) { /* mrs tpidr_el0 */
		values[to] = 0;
		search->thread_relative |= 1U << to;
	} else if (arm64_is_adrp(word)) {
		values[to] = arm64_adrp_page(word, elf_addr);
		search->thread_relative &= ~(1U << to);
	} else if ((word & 0xdfc00000) == 0xd2800000) { /* movz, or movk */
		values[to] = immediate16 | (word >> 29 & 1 ? values[to] : 0);
		search->thread_relative &= ~(1U << to);
	} else if ((word & 0xff800000) == 0x91000000 && is_relative) { /* add */
		values[to] = (uint64_t)values[from] + (immediate12 << (word >> 22 & 1) * 12);
		search->thread_relative |= 1U << to;
	} else if ((word & 0xffc00000) == 0xf9400000) { /* ldr, with a constant offset */
		if (!is_relative)
			return take_slot(search, (uint64_t)values[from] + immediate12 * 8);
		search->found.addend = (uint64_t)values[from] + immediate12 * 8;
		return true;
	} else if ((word & 0xffe0fc00) == 0xf8606800 &&
		   (is_relative || search->thread_relative >> index & 1)) {
		search->found.addend = (uint64_t)values[from] + values[index]; /* ldr, with two registers */
		return true;
	}
	return false;
}

/* Reads straight through the code. If it has no such variable, sets `*elf_addr` to its first callee, or 0. */
static bool search_function(struct search *search, const struct machine *machine, uint64_t *elf_addr)
{
	uint8_t code[CODE_BYTES + 1] = { 0 };
	uint64_t start = *elf_addr;
	size_t size = object_read(search->object, start, code, CODE_BYTES);
	struct instruction instruction;

	*elf_addr = 0;
	for (size_t at = 0; at < size && instruction_decode(machine, code + at, size - at, &instruction);
	     at += instruction.size) {
		if (machine->is_arm64 ? follow_arm64(search, code + at, start + at)
				      : follow_x86_64(search, code + at, instruction.size, start + at))
			return true;
		if (!*elf_addr && instruction.has_target &&
		    (instruction.flow == FLOW_CALL || instruction.flow == FLOW_JUMP))
			*elf_addr = start + at + instruction.target;
		if (flow_ends_block(instruction.flow))
			break;
	}
	return search->found.model;
}

/* Alpine calls it libc.musl-ARCH.so.1, and musl itself libc.so. */
static bool needs_musl(struct object *object)
{
	static const char alpine[] = "libc.musl-", upstream[] = "libc.so";
	struct object_section strings;

	return object_section(object, ".dynstr", &strings) &&
	       (memmem(strings.bytes, strings.size, alpine, strlen(alpine)) ||
		memmem(strings.bytes, strings.size, upstream, sizeof(upstream)));
}

bool tls_find(struct object *object, uint64_t function_elf_addr, struct tls_reference *reference)
{
	const struct machine *machine = machine_find(object_facts(object)->machine);

	for (int i = 0; machine && function_elf_addr && i < MAX_FUNCTIONS; i++) {
		struct search search = { .object = object };

		if (search_function(&search, machine, &function_elf_addr)) {
			*reference = search.found;
			reference->is_arm64 = machine->is_arm64;
			reference->is_musl = needs_musl(object);
			return true;
		}
	}
	return false;
}

static bool resolve_index(const struct tls_reference *reference, uint64_t index_addr,
			  struct target_memory *memory, struct tls_variable *variable)
{
	uint64_t module = target_memory_word(memory, index_addr);

	*variable = (struct tls_variable){
		.offset = target_memory_word(memory, index_addr + 8) + reference->addend,
		.module = module,
		.dtv_offset = !reference->is_arm64 ? 8
			      : reference->is_musl ? -8
						   : 0,
		.dtv_length_offset = reference->is_musl ? 0 : -16,
		.dtv_entry_size = reference->is_musl ? 8 : 16,
	};
	return module && module < MAX_MODULES;
}

bool tls_resolve(const struct tls_reference *reference, uint64_t bias, struct target_memory *memory,
		 struct tls_variable *variable)
{
	uint64_t slot = reference->slot_elf_addr + bias;
	uint64_t offset = 0;

	if (reference->model == TLS_INDEX)
		return resolve_index(reference, slot, memory, variable);
	if (reference->model != TLS_FIXED)
		offset = target_memory_word(memory, reference->model == TLS_DESCRIPTOR ? slot + 8 : slot);
	if (offset + MAX_STATIC_BYTES >= 2ULL * MAX_STATIC_BYTES)
		return reference->model == TLS_DESCRIPTOR &&
		       resolve_index(reference, offset, memory, variable);
	*variable = (struct tls_variable){ .offset = offset + reference->addend };
	return offset || reference->model == TLS_FIXED;
}
