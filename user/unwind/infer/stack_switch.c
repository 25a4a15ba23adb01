#include "unwind/infer/stack_switch.h"

#include "base/cursor.h"

#define MAX_FIBER_ENTRY_SIZE 64
#define X86_64_CALL_OPCODE 0xe8
#define X86_64_CALL_SIZE 5

static uint32_t written_registers(const struct instruction *instruction)
{
	uint32_t written = instruction->clobbered;

	for (size_t i = 0; i < instruction->effect_count; i++)
		if (instruction->effects[i].kind != EFFECT_STORE)
			written |= 1U << instruction->effects[i].reg;
	return written;
}

/* The registers that a function must give back to its caller, apart from the stack pointer. */
static uint32_t callee_saved_registers(const struct machine *machine)
{
	uint32_t registers = 1U << machine->fp;

	for (unsigned int reg = 0; reg < machine->register_count; reg++)
		if (machine_saved_index(machine, reg) >= 0)
			registers |= 1U << reg;
	return registers;
}

bool loads_stack_pointer(const struct machine *machine, const struct instruction *instruction)
{
	const struct effect *effect = instruction->effects;

	return instruction->effect_count && effect->reg == machine->sp &&
	       (effect->kind == EFFECT_LOAD || effect->kind == EFFECT_ADD) && effect->base != machine->sp &&
	       effect->base != machine->fp;
}

/* On x86-64: REX.W, then a mov or lea whose ModRM byte has the stack pointer for the destination. */
bool may_load_stack_pointer(const struct machine *machine, const uint8_t *bytes, size_t size)
{
	bool is_found = machine->is_arm64;

	for (size_t i = 2; i < size && !is_found; i++) {
		uint8_t opcode = bytes[i - 1], modrm = bytes[i];
		bool is_to_reg = (opcode == 0x8b) | (opcode == 0x8d);

		is_found = ((bytes[i - 2] & 0xf8) == 0x48) & ((is_to_reg & ((modrm & 0x38) == 0x20)) |
							      ((opcode == 0x89) & ((modrm & 0xc7) == 0xc4)));
	}
	return is_found;
}

uint32_t find_start_of_jump(const struct machine *machine, const uint8_t *bytes, uint32_t size)
{
	uint32_t context = callee_saved_registers(machine) | 1U << machine->return_register;
	struct instruction instruction;
	uint32_t at = 0;

	while (instruction_decode(machine, bytes + at, size - at, &instruction) &&
	       !(written_registers(&instruction) & context) && !loads_stack_pointer(machine, &instruction))
		at += instruction.size;
	return at;
}

uint32_t fiber_entry_size(const struct machine *machine, const uint8_t *bytes, size_t size)
{
	uint32_t unset = callee_saved_registers(machine), at = 0;
	struct instruction instruction;
	bool has_called = false;

	while (at < size && at < MAX_FIBER_ENTRY_SIZE &&
	       instruction_decode(machine, bytes + at, size - at, &instruction)) {
		at += instruction.size;
		if (instruction.flow == FLOW_TRAP)
			return has_called ? at : 0;
		if (instruction.flow == FLOW_CALL && !has_called && !(instruction.called_register & unset))
			return 0;
		if (instruction.flow > FLOW_CALL)
			return 0;
		has_called |= instruction.flow == FLOW_CALL;
		unset &= ~written_registers(&instruction);
	}
	return has_called && at == size ? at : 0;
}

static bool has_bytes(const uint8_t *bytes, size_t size, size_t offset, const char *wanted, size_t count)
{
	return offset <= size && count <= size - offset && !memcmp(bytes + offset, wanted, count);
}

#define HAS_BYTES(offset, text) has_bytes(bytes, size, offset, text, sizeof(text) - 1)

static uint32_t word_at(const uint8_t *bytes, size_t size, size_t offset)
{
	struct cursor cursor = cursor_over(bytes + MIN(offset, size), size - MIN(offset, size));

	return cursor_u32(&cursor);
}

static bool is_arm64_fiber_exit(const uint8_t *bytes, size_t size, size_t offset)
{
	uint32_t word = word_at(bytes, size, offset), before = word_at(bytes, size, offset - 4);
	size_t first = offset + (word == 0xd503201f || word == 0xd503245f ? 4 : 0); /* nop, or bti c */

	/* Boost: adr x1, exit; str; ret; exit: mov x0, #0 */
	if (word == 0xd2800000)
		return before == 0xd65f03c0 && word_at(bytes, size, offset - 12) == 0x10000061;
	/* glibc: mov x0, x19; cbnz x0, setcontext. A bl just before it would return to the same address. */
	return word_at(bytes, size, first) == 0xaa1303e0 &&
	       (word_at(bytes, size, first + 4) & 0xff00001f) == 0xb5000000 && before >> 26 != 0x25;
}

bool is_fiber_exit(const struct machine *machine, const uint8_t *bytes, size_t size, size_t offset)
{
	if (machine->is_arm64)
		return is_arm64_fiber_exit(bytes, size, offset);

	size_t first = offset + (HAS_BYTES(offset, "\xf3\x0f\x1e\xfa") ? 4 : 0); /* endbr64 */

	/* Boost: jmp *%rbx; exit: xor %rdi, %rdi; call _exit; hlt */
	if (HAS_BYTES(first, "\x48\x31\xff\xe8"))
		return HAS_BYTES(offset - 2, "\xff\xe3") && HAS_BYTES(first + 8, "\xf4");
	/* glibc: mov %rbx, %rsp; mov (%rsp), %rdi. A call just before it would return to the same address. */
	return HAS_BYTES(first, "\x48\x89\xdc\x48\x8b\x3c\x24") &&
	       (offset < X86_64_CALL_SIZE || bytes[offset - X86_64_CALL_SIZE] != X86_64_CALL_OPCODE);
}
