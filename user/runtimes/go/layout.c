#include "runtimes/go/layout.h"

#include "runtimes/arm64_page.h"

#define MAX_CODE_BYTES 1024
#define MAX_FIELDS 256
#define KIND_MASK 31
#define KIND_STRUCT 25
#define POINTED_TYPE 48 /* in the record of a pointer's type */

typedef VEC(uint64_t) address_list;

/* The record of a struct's type. It has been the same since Go 1.19. */
struct struct_type {
	uint64_t size;
	uint8_t unused[15];
	uint8_t kind;
	uint64_t more_unused[4];
	struct go_slice fields;
};

struct field {
	uint64_t name; /* a byte of flags, the length, and the text */
	uint64_t type;
	uint64_t offset;
};

/* Any four bytes after a ModRM byte that says "relative to the next instruction". Most of these are wrong. */
static void add_x86_64_references(const uint8_t *code, size_t size, uint64_t start, address_list *found)
{
	for (size_t at = 1; at + sizeof(int32_t) <= size; at++) {
		int32_t distance;

		memcpy(&distance, code + at, sizeof(distance));
		if ((code[at - 1] & 0xc7) == 0x05)
			VEC_PUSH(found, start + at + sizeof(distance) + distance);
	}
}

/*
 * Go puts the instruction that completes an address right after its adrp: add, or a load or store of a word.
 */
static void add_arm64_references(const uint8_t *code, size_t size, uint64_t start, address_list *found)
{
	for (size_t at = 0; at + 2 * sizeof(uint32_t) <= size; at += sizeof(uint32_t)) {
		uint32_t words[2];

		memcpy(words, code + at, sizeof(words));

		uint64_t page = arm64_adrp_page(words[0], start + at), number = words[1] >> 10 & 0xfff;

		if (arm64_is_adrp(words[0]) && (words[1] & 0xffc00000) == 0x91000000)
			VEC_PUSH(found, page + number);
		else if (arm64_is_adrp(words[0]) && (words[1] & 0xff800000) == 0xf9000000)
			VEC_PUSH(found, page + number * sizeof(uint64_t));
	}
}

/* Reads the start of a function into MAX_CODE_BYTES. Returns how much that is, or 0. */
static size_t read_code(const struct go_image *image, const char *name, uint8_t *code, uint64_t *runtime_addr)
{
	struct go_function function;

	if (!go_table_function_named(image->table, name, &function))
		return 0;

	size_t size = MIN(function.end - function.start, MAX_CODE_BYTES);

	*runtime_addr = function.start + image->bias;
	return target_memory_read(image->memory, *runtime_addr, code, size) ? size : 0;
}

/* The runtime addresses that the function's code may refer to. The caller frees them. */
static address_list references_of(const struct go_image *image, const char *name)
{
	address_list found = { 0 };
	uint8_t code[MAX_CODE_BYTES];
	uint64_t start = 0;
	size_t size = read_code(image, name, code, &start);

	if (GO_IS_ARM64)
		add_arm64_references(code, size, start, &found);
	else
		add_x86_64_references(code, size, start, &found);
	return found;
}

/* False unless `type` is a struct that has a field of this name. */
static bool find_field(struct target_memory *memory, uint64_t type, const char *name, struct field *field)
{
	struct struct_type record;
	size_t len = strlen(name);
	char text[32];

	if (!target_memory_read(memory, type, &record, sizeof(record)) ||
	    (record.kind & KIND_MASK) != KIND_STRUCT || record.fields.len > MAX_FIELDS)
		return false;
	for (size_t i = 0; i < record.fields.len; i++)
		if (target_memory_read(memory, record.fields.items + i * sizeof(*field), field,
				       sizeof(*field)) &&
		    target_memory_read(memory, field->name + 1, text, len + 1) && (uint8_t)text[0] == len &&
		    !memcmp(text + 1, name, len))
			return true;
	return false;
}

static uint32_t find_current(struct target_memory *memory, uint64_t type)
{
	struct field pointer, current;

	return find_field(memory, type, "m", &pointer) &&
			       find_field(memory, target_memory_word(memory, pointer.type + POINTED_TYPE),
					  "curg", &current)
		       ? current.offset
		       : 0;
}

static bool read_layout(struct target_memory *memory, uint64_t type, struct goroutine_layout *layout)
{
	const struct {
		const char *name;
		const char *inner_name;
		uint32_t *offset;
	} wanted[] = {
		{ "stack", "lo", &layout->stack_low },
		{ "stack", "hi", &layout->stack_high },
		{ "sched", "sp", &layout->sp },
		{ "sched", "pc", &layout->pc },
		{ "sched", "lr", &layout->link },
		{ "sched", "g", &layout->self },
		{ "syscallsp", NULL, &layout->system_call_sp },
		{ "syscallpc", NULL, &layout->system_call_pc },
		{ "stktopsp", NULL, &layout->top_sp },
		{ "atomicstatus", NULL, &layout->status },
		{ "gopc", NULL, &layout->creator_pc },
		{ "startpc", NULL, &layout->start_pc },
		{ "labels", NULL, &layout->labels },
		{ "m", NULL, &layout->machine },
	};
	uint64_t size = target_memory_word(memory, type);

	if (size < sizeof(uint64_t) || size > MAX_GOROUTINE_BYTES)
		return false;
	layout->size = 0;
	for (size_t i = 0; i < ARRAY_LEN(wanted); i++) {
		struct field field, inner = { 0 };

		if (!find_field(memory, type, wanted[i].name, &field) ||
		    (wanted[i].inner_name && !find_field(memory, field.type, wanted[i].inner_name, &inner)) ||
		    field.offset + inner.offset > size - sizeof(uint64_t))
			return false;
		*wanted[i].offset = field.offset + inner.offset;
		layout->size = MAX(layout->size, *wanted[i].offset + sizeof(uint64_t));
	}
	layout->current = find_current(memory, type);
	/* Before Go 1.19 the offsets were doubled. */
	return layout->stack_low == 0 && layout->stack_high == sizeof(uint64_t);
}

bool go_find_layout(const struct go_image *image, struct goroutine_layout *layout)
{
	address_list references = references_of(image, "runtime.malg");
	bool has_found = false;

	for (size_t i = 0; i < references.len && !has_found; i++)
		has_found = read_layout(image->memory, references.items[i], layout);
	VEC_FREE(&references);
	return has_found;
}

static bool is_list(struct target_memory *memory, const struct goroutine_layout *layout, uint64_t address)
{
	struct go_slice slice;

	if (!target_memory_read(memory, address, &slice, sizeof(slice)) || !slice.len ||
	    slice.len > slice.capacity || slice.capacity > MAX_GOROUTINES)
		return false;

	uint64_t first = target_memory_word(memory, slice.items);

	return first && target_memory_word(memory, first + layout->self) == first;
}

/* runtime.allgptr also points at the list's items, but the two words after it make no length and capacity. */
uint64_t go_find_goroutines(const struct go_image *image, const struct goroutine_layout *layout)
{
	address_list references = references_of(image, "runtime.allgadd");
	uint64_t found = 0;

	for (size_t i = 0; i < references.len && !found; i++)
		if (is_list(image->memory, layout, references.items[i]))
			found = references.items[i];
	VEC_FREE(&references);
	return found;
}

/*
 * The function's first load through %fs has the offset in itself, or in a register that the instruction
 * before has loaded: with a constant in a position-independent program, and from memory in a library.
 */
bool go_find_thread_offset(const struct go_image *image, uint64_t *offset)
{
	enum {
		FS = 0x64,
		MOVE = 0x8b,
		MOVE_CONSTANT = 0xc7,
		LOAD_BYTES = 7,
	};
	uint8_t code[MAX_CODE_BYTES];
	uint64_t start = 0;
	size_t size = read_code(image, "runtime.morestack", code, &start);
	int32_t number;

	for (size_t at = 0; at + 5 + sizeof(number) <= size; at++) {
		if (code[at] != FS || (code[at + 1] & 0xf8) != 0x48 || code[at + 2] != MOVE)
			continue;

		bool is_absolute = (code[at + 3] & 0xc7) == 0x04 && code[at + 4] == 0x25;

		if (!is_absolute && at < LOAD_BYTES)
			return false;
		memcpy(&number, is_absolute ? code + at + 5 : code + at - sizeof(number), sizeof(number));
		*offset = (int64_t)number;
		if (is_absolute || code[at - LOAD_BYTES + 1] == MOVE_CONSTANT)
			return true;
		return code[at - LOAD_BYTES + 1] == MOVE &&
		       target_memory_read(image->memory, start + at + number, offset, sizeof(*offset));
	}
	return false;
}
