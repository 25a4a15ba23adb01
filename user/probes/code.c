#include "probes/code.h"

#include "object/exports.h"
#include "unwind/infer/instruction.h"

#define MAX_INSTRUCTION_BYTES 16
#define MAX_PROLOGUE_INSTRUCTIONS 8
#define MAX_GROWTH_INSTRUCTIONS 64
#define MAX_FOLLOWED_INSTRUCTIONS 200000

struct decoded {
	struct instruction instruction;
	uint8_t bytes[MAX_INSTRUCTION_BYTES];
	const struct machine *machine;
};

bool code_file_offset(struct object *object, uint64_t elf_addr, bool is_code, uint64_t *file_offset)
{
	const struct object_facts *facts = object_facts(object);

	for (size_t i = 0; i < facts->segment_count; i++) {
		const struct object_segment *segment = &facts->segments[i];

		if (elf_addr - segment->elf_addr < segment->file_size &&
		    (segment->is_executable || !is_code)) {
			*file_offset = segment->file_offset + (elf_addr - segment->elf_addr);
			return *file_offset < facts->file_size;
		}
	}
	return false;
}

static bool decode(struct object *object, uint64_t elf_addr, struct decoded *decoded)
{
	*decoded = (struct decoded){ .machine = machine_find(object_facts(object)->machine) };

	size_t size = object_read(object, elf_addr, decoded->bytes, sizeof(decoded->bytes));

	return decoded->machine &&
	       instruction_decode(decoded->machine, decoded->bytes, size, &decoded->instruction);
}

static bool is_emulated(const struct decoded *decoded)
{
	const uint8_t *bytes = decoded->bytes;

	if (decoded->instruction.has_target)
		return true;
	if (decoded->machine->is_arm64) /* the mask is that of adr and adrp */
		return decoded->instruction.flow == FLOW_RETURN || (bytes[3] & 0x1f) == 0x10;
	return bytes[0] == 0x90 || (bytes[bytes[0] == 0x41] & 0xf8) == 0x50; /* nop, and push of a register */
}

void code_add_site(struct object *object, uint64_t elf_addr, enum probe_role role, uint64_t semaphore_offset,
		   probe_sites *sites)
{
	struct probe_site site = { .semaphore_offset = semaphore_offset, .role = role };
	struct decoded decoded;

	if (sites->len == MAX_PROBE_SITES || !code_file_offset(object, elf_addr, true, &site.file_offset))
		return;
	VEC_EACH(known, sites)
		if (known->file_offset == site.file_offset &&
		    (known->role < ROLE_MALLOC) == (role < ROLE_MALLOC))
			return;
	site.is_emulated = decode(object, elf_addr, &decoded) && is_emulated(&decoded);
	VEC_PUSH(sites, site);
}

static bool keeps_arguments(const struct decoded *decoded)
{
	const struct instruction *instruction = &decoded->instruction;
	const struct machine *machine = decoded->machine;
	/* x0 to x2; or rdx, rsi and rdi. */
	uint32_t needed =
		(machine->is_arm64 ? 0x7 | 1U << machine->return_register : 0x32) | 1U << machine->sp;
	uint32_t written = instruction->clobbered;

	for (size_t i = 0; i < instruction->effect_count; i++)
		if (instruction->effects[i].kind != EFFECT_STORE)
			written |= 1U << instruction->effects[i].reg;
	return instruction->flow <= FLOW_PADDING && !(written & needed);
}

uint64_t code_cheapest_entry(struct object *object, uint64_t entry_elf_addr)
{
	uint64_t at = entry_elf_addr;
	struct decoded decoded;

	for (int i = 0; i < MAX_PROLOGUE_INSTRUCTIONS && decode(object, at, &decoded); i++) {
		if (is_emulated(&decoded))
			return at;
		if (!keeps_arguments(&decoded))
			break;
		at += decoded.instruction.size;
	}
	return entry_elf_addr;
}

static bool leads_back(struct object *object, uint64_t at, uint64_t entry_elf_addr)
{
	struct decoded decoded;

	for (int i = 0; i < MAX_GROWTH_INSTRUCTIONS && decode(object, at, &decoded); i++) {
		if (decoded.instruction.flow > FLOW_PADDING && decoded.instruction.flow != FLOW_CALL)
			return decoded.instruction.flow == FLOW_JUMP &&
			       at + decoded.instruction.target == entry_elf_addr;
		at += decoded.instruction.size;
	}
	return false;
}

uint64_t code_after_stack_check(struct object *object, uint64_t entry_elf_addr)
{
	uint64_t at = entry_elf_addr, after = entry_elf_addr;
	struct decoded decoded;

	for (int i = 0; i < MAX_PROLOGUE_INSTRUCTIONS && decode(object, at, &decoded); i++) {
		bool is_check = decoded.instruction.flow == FLOW_BRANCH &&
				leads_back(object, at + decoded.instruction.target, entry_elf_addr);

		if (!is_check && decoded.instruction.flow > FLOW_PADDING)
			break;
		at += decoded.instruction.size;
		if (is_check)
			after = at;
	}
	return after;
}

bool code_returns_first_argument(const char *function)
{
	return !strcmp(function, "memset") || !strcmp(function, "memcpy") || !strcmp(function, "memmove");
}

/* NULL if it has none. */
static const char *name_of_stub(struct object *object, const struct plt_stub *stub)
{
	struct object_section strings;

	if (!stub->name_offset || !object_section(object, ".dynstr", &strings) ||
	    stub->name_offset >= strings.size ||
	    !memchr(strings.bytes + stub->name_offset, 0, strings.size - stub->name_offset))
		return NULL;
	return (const char *)strings.bytes + stub->name_offset;
}

/*
 * A probe in memset would slow all its callers, so the jump there gets one. Nothing else that an allocator
 * could end with is an IFUNC. A function of another file has probes of its own.
 */
static void follow_jump(struct return_search *search, uint64_t at, const struct instruction *jump,
			probe_sites *sites)
{
	struct object *object = search->bounds.object;
	struct elf_symbol callee = { .elf_addr = at + jump->target };
	struct plt_stub stub;
	bool is_stub = plt_find(&search->plt, object, callee.elf_addr, &stub);
	const char *name = is_stub ? name_of_stub(object, &stub) : NULL;
	bool copies = is_stub ? !name || code_returns_first_argument(name)
			      : hashmap_get(&search->copiers, callee.elf_addr);

	if (copies && jump->flow == FLOW_JUMP)
		code_add_site(object, at, ROLE_LAST_JUMP, 0, sites);
	else if (!is_stub || (!copies && exports_find(object, name, &callee)))
		VEC_PUSH(&search->pending, callee.elf_addr);
}

/* The function around an address, by its symbol or by .eh_frame. Empty if neither tells. */
static struct code_range range_around(const struct return_search *search, struct code_range function,
				      uint64_t at)
{
	struct code_range range = at >= function.start && at < function.end
					  ? function
					  : function_bounds_before(&search->bounds, at);

	return at < range.end ? range : (struct code_range){ 0 };
}

/* Any block of the function may be the target of a jump table. */
static void follow_all_blocks(struct return_search *search, struct code_range range)
{
	struct decoded decoded;

	for (uint64_t at = range.start; at < range.end &&
					search->decoded_count++ < MAX_FOLLOWED_INSTRUCTIONS &&
					decode(search->bounds.object, at, &decoded);) {
		at += decoded.instruction.size;
		if (flow_ends_block(decoded.instruction.flow) && at < range.end)
			VEC_PUSH(&search->pending, at);
	}
}

static void follow_block(struct return_search *search, struct code_range range, uint64_t at,
			 probe_sites *sites)
{
	struct object *object = search->bounds.object;
	struct decoded decoded;
	const struct instruction *instruction = &decoded.instruction;

	for (bool follows_call = false;
	     !hashmap_get(&search->seen, at) && search->decoded_count++ < MAX_FOLLOWED_INSTRUCTIONS &&
	     decode(object, at, &decoded);
	     follows_call = instruction->flow == FLOW_CALL) {
		/* A call may never return, and what follows it is then no part of the function. */
		if (!range.end && follows_call &&
		    (instruction->flow == FLOW_PADDING || (!decoded.machine->is_arm64 && !decoded.bytes[0])))
			return;
		hashmap_put(&search->seen, at, 1);
		if (instruction->flow == FLOW_RETURN)
			code_add_site(object, at, ROLE_EVENT, 0, sites);
		else if (instruction->flow == FLOW_INDIRECT_JUMP)
			follow_all_blocks(search, range);
		else if (instruction->has_target && instruction->flow != FLOW_CALL)
			follow_jump(search, at, instruction, sites);
		at += instruction->size;
		if (flow_ends_block(instruction->flow) || (range.end && at >= range.end))
			return;
	}
}

void code_add_returns(struct return_search *search, struct code_range function, probe_sites *sites)
{
	VEC_PUSH(&search->pending, function.start);
	while (search->pending.len) {
		uint64_t at = search->pending.items[--search->pending.len];

		if (!hashmap_get(&search->seen, at))
			follow_block(search, range_around(search, function, at), at, sites);
	}
}

void return_search_free(struct return_search *search)
{
	function_bounds_free(&search->bounds);
	hashmap_free(&search->copiers);
	hashmap_free(&search->seen);
	VEC_FREE(&search->pending);
	plt_free(&search->plt);
}
