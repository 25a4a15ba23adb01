#include "runtimes/beam/layout.h"

#include "runtimes/beam/instructions.h"

#define MAX_BSS_BYTES (16 << 20)
#define MAX_MAIN_BYTES 2048
#define MAX_PROCESS_WORDS 64
#define MAX_SCHEDULER_BYTES 1024
#define MAX_SMALL_MODULE_BYTES (1 << 20)
#define MAX_TRAMPOLINES_BYTES 256 /* between a module's header and its first function */
/* The x and float registers alone take this much, and all the rest less than the second. */
#define MIN_REGISTERS_BYTES (2 * 1024 * 8)
#define MAX_OTHER_REGISTERS_BYTES 1024
#define MFA_SIZE 24

struct search {
	const struct beam_file *file;
	uint64_t bias;
	struct target_memory *memory;
	struct beam_facts *facts;
};

static uint64_t address_of(const struct search *search, enum beam_symbol symbol)
{
	return search->bias + search->file->symbols[symbol].elf_addr;
}

static uint64_t word_at(const struct search *search, uint64_t runtime_addr)
{
	return target_memory_word(search->memory, runtime_addr);
}

static uint64_t value_of(const struct search *search, enum beam_symbol symbol)
{
	return word_at(search, address_of(search, symbol));
}

/* A struct ranges has an array, its length, its capacity, and a pointer into it. */
static bool looks_like_ranges(const uint64_t *words)
{
	return words[0] && words[1] && words[1] <= words[2] && words[2] <= BEAM_MAX_MODULES &&
	       words[3] - words[0] < words[1] * 16 && (words[3] - words[0]) % 16 == 0;
}

/* The variable is static, so a stripped file has no symbol for it. */
static bool find_ranges(const struct search *search)
{
	enum {
		WORDS = BEAM_RANGES_SIZE / 8
	};
	uint64_t start = (search->bias + search->file->bss.elf_addr) & ~7ULL;
	size_t count = MIN(search->file->bss.size, MAX_BSS_BYTES) / 8;
	AUTO_FREE uint64_t *words = xcalloc(count + 1, sizeof(*words));

	target_memory_read(search->memory, start, words, count * sizeof(*words));
	for (size_t i = 0; i + (size_t)BEAM_CODE_INDEXES * WORDS <= count; i++) {
		size_t matched = 0;

		while (matched < BEAM_CODE_INDEXES && looks_like_ranges(words + i + matched * WORDS))
			matched++;
		if (matched == BEAM_CODE_INDEXES) {
			search->facts->ranges_addr = start + i * sizeof(*words);
			return true;
		}
	}
	return false;
}

/* In the first module. A table of its functions ends the header, and its MD5 sum ends its data. */
static bool find_header_fields(const struct search *search, struct beam_layout *layout)
{
	uint64_t start = word_at(search, word_at(search, search->facts->ranges_addr));
	uint64_t words[BEAM_MAX_HEADER_WORDS];
	uint64_t md5 = start;

	target_memory_read(search->memory, start, words, sizeof(words));
	for (size_t i = BEAM_HEADER_LINE_TABLE / 8 + 1; i < ARRAY_LEN(words); i++) {
		if (words[i] - (start + (i + words[0] + 1) * 8) < MAX_TRAMPOLINES_BYTES) {
			layout->header_functions = i * 8;
			return search->facts->header_md5;
		}
		if (words[i] > md5 && words[i] - start < MAX_SMALL_MODULE_BYTES) {
			md5 = words[i];
			search->facts->header_md5 = i * 8;
		}
	}
	return false;
}

/* In a process that mostly sleeps. The stack pointer follows the heap's top, and the heap's bounds follow. */
static bool find_process_fields(const struct search *search)
{
	uint64_t words[MAX_PROCESS_WORDS];

	target_memory_read(search->memory, value_of(search, BEAM_SYMBOL_CODE_PURGER), words, sizeof(words));
	for (size_t heap = 2; heap + 1 < ARRAY_LEN(words); heap++) {
		for (size_t stop = 1; stop < heap; stop++) {
			if (words[heap] && words[heap] <= words[stop - 1] && words[stop - 1] < words[stop] &&
			    words[stop] < words[heap + 1] &&
			    word_at(search, words[heap + 1] - 8) == search->facts->normal_exit) {
				search->facts->process_stop = stop * 8;
				search->facts->process_heap_end = (heap + 1) * 8;
				return true;
			}
		}
	}
	return false;
}

/* A scheduler's process comes before its type and its number. The types count from 0, the numbers from 1. */
static bool find_scheduler_fields(const struct search *search)
{
	struct beam_facts *facts = search->facts;
	uint64_t normal = value_of(search, BEAM_SYMBOL_SCHEDULERS);
	uint64_t cpu = value_of(search, BEAM_SYMBOL_DIRTY_CPU_SCHEDULERS);
	uint64_t io = value_of(search, BEAM_SYMBOL_DIRTY_IO_SCHEDULERS);
	uint64_t cpu_count = value_of(search, BEAM_SYMBOL_DIRTY_CPU_COUNT);

	if (!cpu_count || io <= cpu || (io - cpu) % cpu_count)
		return false;
	facts->dirty_schedulers = cpu;
	facts->dirty_count = cpu_count + value_of(search, BEAM_SYMBOL_DIRTY_IO_COUNT);
	facts->scheduler_size = (io - cpu) / cpu_count;
	for (uint64_t type = BEAM_SCHEDULER_THREAD + 16; type < MAX_SCHEDULER_BYTES; type += 8) {
		if ((uint32_t)word_at(search, normal + type) == 0 &&
		    word_at(search, normal + type + 8) == 1 && (uint32_t)word_at(search, cpu + type) == 1 &&
		    (uint32_t)word_at(search, io + type) == 2) {
			facts->scheduler_process = type - 8;
			return true;
		}
	}
	return false;
}

/* On leaving a process, it stores the address in its third argument, and that of the MFA before it. */
static void note_main_effect(struct beam_facts *facts, const struct effect *effect,
			     unsigned int *mfa_register)
{
	if (effect->kind == EFFECT_ADD && effect->reg == BEAM_SCHEDULER_REGISTER)
		facts->registers_offset = effect->number;
	if (effect->kind == EFFECT_ADD && effect->base == BEAM_THIRD_ARGUMENT && effect->number == -MFA_SIZE)
		*mfa_register = effect->reg;
	if (effect->kind != EFFECT_STORE || effect->base != BEAM_PROCESS_REGISTER)
		return;
	if (effect->reg == *mfa_register && !facts->process_current)
		facts->process_current = effect->number;
	if (effect->reg == BEAM_THIRD_ARGUMENT && !facts->process_resume)
		facts->process_resume = effect->number;
}

/* From where it has made room for the registers, to its jump into a process. */
static bool read_main(const struct search *search, uint64_t start)
{
	uint8_t code[MAX_MAIN_BYTES];
	struct instruction instruction;
	unsigned int mfa_register = UINT8_MAX + 1;

	target_memory_read(search->memory, start, code, sizeof(code));
	for (size_t at = 0; beam_decode(code + at, sizeof(code) - at, &instruction); at += instruction.size) {
		for (size_t i = 0; i < instruction.effect_count; i++)
			note_main_effect(search->facts, &instruction.effects[i], &mfa_register);
		if (beam_is_indirect_jump(&instruction)) {
			search->facts->main_start = start;
			search->facts->main_size = at + instruction.size;
			return true;
		}
	}
	return false;
}

static bool find_main(const struct search *search)
{
	static const uint8_t x86_64[] = {
		0x48, 0x83, 0xe4, 0xc0, 0x48, 0x89, 0x27
	};                                                         /* and $-64,%rsp; mov %rsp,(%rdi) */
	static const uint8_t arm64[] = { 0xf3, 0x03, 0x00, 0x91 }; /* mov x19, sp */
	uint64_t end = (search->facts->normal_exit | (BEAM_PAGE_BYTES - 1)) + 1;
	uint64_t start =
		(value_of(search, BEAM_SYMBOL_EXIT) - BEAM_SHARED_CODE_REACH) & -(uint64_t)BEAM_PAGE_BYTES;
	size_t size = MIN(end - start, 2UL * BEAM_SHARED_CODE_REACH);
	AUTO_FREE uint8_t *code = xmalloc(size + 1);

	/* The first pages may lie before the mapping. */
	for (size_t at = 0; at < size; at += BEAM_PAGE_BYTES)
		target_memory_read(search->memory, start + at, code + at, BEAM_PAGE_BYTES);

	const uint8_t *found = BEAM_IS_ARM64 ? memmem(code, size, arm64, sizeof(arm64))
					     : memmem(code, size, x86_64, sizeof(x86_64));

	return found && read_main(search, start + (found - code));
}

static bool follows_call_of(const struct search *search, uint64_t return_addr, uint64_t function)
{
	enum {
		CALL_SIZE = BEAM_IS_ARM64 ? 4 : 5
	};
	uint8_t code[CALL_SIZE];
	struct instruction call;

	return target_memory_read(search->memory, return_addr - CALL_SIZE, code, sizeof(code)) &&
	       beam_decode(code, sizeof(code), &call) && call.flow == FLOW_CALL && call.has_target &&
	       return_addr - CALL_SIZE + call.target == function;
}

/* x86-64's generated code does not save the frame pointer, but the C function that jumps to it may have. */
static bool main_saves_frame_pointer(const struct search *search)
{
	enum {
		ENDBR64 = 0x1e0ff3,
		PUSH_RBP = 0x55,
	};
	uint64_t code = value_of(search, BEAM_SYMBOL_PROCESS_MAIN);

	return BEAM_IS_ARM64 || (uint8_t)((code & 0xffffff) == ENDBR64 ? code >> 32 : code) == PUSH_RBP;
}

/* On the first scheduler's stack. All schedulers' stacks are aligned alike. */
static bool find_main_caller(const struct search *search)
{
	struct beam_facts *facts = search->facts;
	uint64_t registers = word_at(search, value_of(search, BEAM_SYMBOL_SCHEDULERS));

	facts->main_saved_fp = main_saves_frame_pointer(search);
	/* Downwards, because on arm64 the C function has left a copy of its return address. */
	for (uint64_t at = MAX_OTHER_REGISTERS_BYTES; at; at -= 8) {
		facts->main_return_offset = MIN_REGISTERS_BYTES + at;
		facts->main_return = word_at(search, registers + facts->main_return_offset);
		if (follows_call_of(search, facts->main_return, address_of(search, BEAM_SYMBOL_PROCESS_MAIN)))
			return true;
	}
	return false;
}

/* The table ends with the pointer to its pages, and its first atom is `false`. */
static bool find_atoms(const struct search *search, struct beam_layout *layout)
{
	layout->atoms.pages_addr = address_of(search, BEAM_SYMBOL_ATOM_TABLE) +
				   search->file->symbols[BEAM_SYMBOL_ATOM_TABLE].size - 8;
	layout->atoms.are_binaries = search->file->release >= 28;

	AUTO_FREE char *first = beam_atom_text(&layout->atoms, search->memory, 0);

	return first && !strcmp(first, "false");
}

enum beam_layout_result beam_layout_read(const struct beam_file *file, uint64_t bias,
					 struct target_memory *memory, struct beam_layout *layout)
{
	const struct search search = { file, bias, memory, &layout->walk };
	uint64_t schedulers;

	*layout = (struct beam_layout){
		.walk = { .code_index_addr = address_of(&search, BEAM_SYMBOL_CODE_INDEX),
			  .normal_exit = value_of(&search, BEAM_SYMBOL_NORMAL_EXIT) },
		.has_frame_pointers = file->symbols[BEAM_SYMBOL_FRAME_LAYOUT].size &&
				      (uint32_t)value_of(&search, BEAM_SYMBOL_FRAME_LAYOUT),
	};
	if (!target_memory_read(memory, address_of(&search, BEAM_SYMBOL_SCHEDULERS), &schedulers,
				sizeof(schedulers)))
		return BEAM_LAYOUT_UNREADABLE;
	if (!value_of(&search, BEAM_SYMBOL_CODE_PURGER) || !word_at(&search, schedulers))
		return BEAM_LAYOUT_NOT_STARTED;
	return find_atoms(&search, layout) && find_process_fields(&search) &&
			       find_scheduler_fields(&search) && find_main(&search) &&
			       find_main_caller(&search) && find_ranges(&search) &&
			       find_header_fields(&search, layout)
		       ? BEAM_LAYOUT_FOUND
		       : BEAM_LAYOUT_UNKNOWN;
}
