#include "object/plt.h"

#include "base/cursor.h"
#include "base/search.h"
#include "object/elf_symbols.h"

#define RELOCATIONS_PER_PIECE 2048
#define MAX_RELOCATIONS (8u << 20)
#define MAX_SLOTS (1u << 18)

#define ARM64_BTI_C 0xd503245f
#define ARM64_MAX_STUB 24

static const char *const stub_sections[PLT_SECTIONS] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

/* The second can be large, and matters only for functions whose address is also taken. */
static const char *const relocation_sections[] = { ".rela.plt", ".rela.dyn" };

struct plt_slot {
	uint64_t elf_addr;
	uint64_t resolver_elf_addr;
	uint32_t dynamic_symbol;
};

static struct cursor code_at(const struct object_section *code, uint64_t offset)
{
	struct cursor in = cursor_over(code->bytes, code->size);

	cursor_take(&in, offset);
	return in;
}

static bool skip_bytes(struct cursor *in, const char *bytes)
{
	size_t size = strlen(bytes);

	return cursor_left(in) >= size && !memcmp(in->at, bytes, size) && cursor_take(in, size);
}

/* Stubs are 8 or 16 bytes long: [endbr64] [mov $index, %r11d] [bnd] jmp *slot(%rip). */
static bool decode_x86_64(const struct object_section *code, uint64_t offset, struct plt_stub *stub)
{
	for (uint64_t size = 16; size >= 8; size /= 2) {
		uint64_t start = offset / size * size;
		struct cursor in = code_at(code, start);

		skip_bytes(&in, "\xf3\x0f\x1e\xfa");
		if (skip_bytes(&in, "\x41\xbb"))
			cursor_take(&in, 4);
		skip_bytes(&in, "\xf2");
		if (!skip_bytes(&in, "\xff\x25"))
			continue;
		int32_t displacement = (int32_t)cursor_u32(&in);
		uint64_t end = in.at - code->bytes;
		struct cursor second_half = code_at(code, start + 8);

		if (offset >= start + 8 && end <= start + 8 &&
		    (skip_bytes(&second_half, "\xff\x25") || skip_bytes(&second_half, "\xf2\xff\x25")))
			continue;
		stub->elf_addr = code->elf_addr + start;
		stub->slot_elf_addr = code->elf_addr + end + displacement;
		return !in.failed;
	}
	return false;
}

/* [bti c] adrp x16, page; ldr x17, [x16, offset]; add x16, x16, offset; [autia1716] br x17. */
static bool decode_arm64(const struct object_section *code, uint64_t offset, struct plt_stub *stub)
{
	for (uint64_t back = offset % 4; back <= offset && back < ARM64_MAX_STUB; back += 4) {
		struct cursor in = code_at(code, offset - back);
		uint32_t adrp = cursor_u32(&in);
		uint64_t adrp_addr = code->elf_addr + offset - back;

		if (adrp == ARM64_BTI_C) {
			adrp = cursor_u32(&in);
			adrp_addr += 4;
		}
		uint32_t ldr = cursor_u32(&in);

		if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
			continue;
		uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);

		pages = (pages ^ 0x100000) - 0x100000; /* signed, of 21 bits */
		stub->elf_addr = adrp_addr;
		stub->slot_elf_addr = (adrp_addr & ~0xfffULL) + (pages << 12) + (ldr >> 10 & 0xfff) * 8ULL;
		return true;
	}
	return false;
}

static void find_ranges(struct plt *plt, const struct object *object)
{
	for (size_t i = 0; i < PLT_SECTIONS; i++) {
		const struct section_header *header = object_section_header(object, stub_sections[i]);

		if (header)
			plt->ranges[i] = (struct plt_range){ header->elf_addr, header->size };
	}
	plt->has_ranges = true;
}

static bool decode_stub(struct plt *plt, struct object *object, uint64_t elf_addr, struct plt_stub *stub)
{
	uint16_t machine = object_facts(object)->machine;
	struct object_section code;

	if (!plt->has_ranges)
		find_ranges(plt, object);
	for (size_t i = 0; i < PLT_SECTIONS; i++) {
		if (elf_addr - plt->ranges[i].elf_addr >= plt->ranges[i].size ||
		    !object_section(object, stub_sections[i], &code))
			continue;
		if (machine == EM_X86_64)
			return decode_x86_64(&code, elf_addr - code.elf_addr, stub);
		return machine == EM_AARCH64 && decode_arm64(&code, elf_addr - code.elf_addr, stub);
	}
	return false;
}

static void add_slot(struct plt *plt, const Elf64_Rela *relocation)
{
	uint32_t type = ELF64_R_TYPE(relocation->r_info);
	struct plt_slot slot = { .elf_addr = relocation->r_offset };

	if (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE)
		slot.resolver_elf_addr = relocation->r_addend;
	else if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_AARCH64_JUMP_SLOT ||
		 type == R_AARCH64_GLOB_DAT)
		slot.dynamic_symbol = ELF64_R_SYM(relocation->r_info);
	else
		return;
	if (plt->slots.len < MAX_SLOTS)
		VEC_PUSH(&plt->slots, slot);
}

static void read_relocations(struct plt *plt, struct object *object, size_t which)
{
	const struct section_header *header = object_section_header(object, relocation_sections[which]);

	if (plt->has_read[which] || !header || !object_facts(object)->is_64_bit ||
	    !object_is_readable(object))
		return;
	AUTO_FREE Elf64_Rela *piece = xmalloc(RELOCATIONS_PER_PIECE * sizeof(*piece));
	size_t total = MIN(header->size / sizeof(*piece), MAX_RELOCATIONS);

	plt->has_read[which] = true;
	for (size_t first = 0; first < total; first += RELOCATIONS_PER_PIECE) {
		size_t count = MIN(total - first, RELOCATIONS_PER_PIECE);

		if (!object_read_file(object, header->file_offset + first * sizeof(*piece), piece,
				      count * sizeof(*piece)))
			break;
		for (size_t i = 0; i < count; i++)
			add_slot(plt, &piece[i]);
	}
	VEC_SORT(&plt->slots, compare_addresses);
}

static const struct plt_slot *find_slot(struct plt *plt, struct object *object, uint64_t elf_addr)
{
	for (size_t which = 0; which < ARRAY_LEN(relocation_sections); which++) {
		read_relocations(plt, object, which);
		size_t count = COUNT_UP_TO(&plt->slots, elf_addr);

		if (count && plt->slots.items[count - 1].elf_addr == elf_addr)
			return &plt->slots.items[count - 1];
	}
	return NULL;
}

bool plt_find(struct plt *plt, struct object *object, uint64_t elf_addr, struct plt_stub *stub)
{
	const struct plt_slot *slot =
		decode_stub(plt, object, elf_addr, stub) ? find_slot(plt, object, stub->slot_elf_addr) : NULL;
	Elf64_Sym callee;

	if (!slot)
		return false;
	stub->resolver_elf_addr = slot->resolver_elf_addr;
	stub->name_offset =
		elf_symbols_entry(object, ".dynsym", slot->dynamic_symbol, &callee) ? callee.st_name : 0;
	return stub->name_offset || stub->resolver_elf_addr;
}

void plt_free(struct plt *plt)
{
	VEC_FREE(&plt->slots);
}
