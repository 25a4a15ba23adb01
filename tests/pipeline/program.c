#include "program.h"

#include <link.h>
#include <string.h>
#include <sys/auxv.h>

#ifdef __aarch64__
#include "include/unwind_arm64.h"
#define SP "sp"
#define FP "x29"
#define RETURN_ADDRESS "x30"
#else
#include "include/unwind_x86_64.h"
#define SP "rsp"
#define FP "rbp"
#define RETURN_ADDRESS "rip"
#endif

#define MIDDLE_OF_FUNCTION 8

/* A frame is PROGRAM_FRAME_BYTES long, and ends in the return address. */
#define FRAME ".cfi_def_cfa " SP ", 32\n.cfi_offset " RETURN_ADDRESS ", -8\n"

#define FUNCTION(name, rules)                                                                                \
	extern const char name[];                                                                            \
	__asm__(".pushsection .text\n.balign 16\n.globl " #name "\n.type " #name ", %function\n" #name ":\n" \
		".cfi_startproc\n" rules ".rept 16\nnop\n.endr\n.cfi_endproc\n.size " #name ", . - " #name   \
		"\n.popsection\n")

FUNCTION(root, ".cfi_undefined " RETURN_ADDRESS "\n");
FUNCTION(work, FRAME);
FUNCTION(parse, FRAME);
FUNCTION(sort, FRAME);
FUNCTION(framed, FRAME ".cfi_offset " FP ", -16\n");

struct loaded_code {
	uint64_t runtime_addr;
	struct program_segment segment;
};

/* The first object is the program itself. */
static int find_code(struct dl_phdr_info *object, size_t size __attribute__((unused)), void *context)
{
	struct loaded_code *code = context;
	uint64_t page_size = getauxval(AT_PAGESZ);

	for (const ElfW(Phdr) *header = object->dlpi_phdr; header < object->dlpi_phdr + object->dlpi_phnum;
	     header++) {
		uint64_t into_page = header->p_offset % page_size;

		if (header->p_type != PT_LOAD || !(header->p_flags & PF_X))
			continue;
		code->runtime_addr = object->dlpi_addr + header->p_vaddr - into_page;
		code->segment.file_offset = header->p_offset - into_page;
		code->segment.size = (into_page + header->p_filesz + page_size - 1) / page_size * page_size;
	}
	return 1;
}

static struct loaded_code loaded_code(void)
{
	struct loaded_code code = { 0 };

	dl_iterate_phdr(find_code, &code);
	return code;
}

struct program_segment program_code_segment(void)
{
	return loaded_code().segment;
}

uint64_t program_offset_of(const char *function)
{
	static const struct {
		const char *name;
		const char *code;
	} functions[] = {
		{ "root", root }, { "work", work }, { "parse", parse }, { "sort", sort }, { "framed", framed }
	};

	for (size_t i = 0; i < ARRAY_LEN(functions); i++)
		if (!strcmp(functions[i].name, function))
			return (uintptr_t)functions[i].code + MIDDLE_OF_FUNCTION - loaded_code().runtime_addr;
	abort();
}

struct unwind_state program_build_stack(const uint64_t *addrs, size_t count, struct buffer *stack)
{
	struct unwind_state state = { .pc = addrs[0],
				      .known = (1ULL << GENERAL_REGISTERS) - 1,
				      .interrupted = true };

	state.registers[REGISTER_SP] = PROGRAM_STACK_TOP - count * PROGRAM_FRAME_BYTES;
	for (size_t i = 0; i < count; i++) {
		uint64_t frame[PROGRAM_FRAME_BYTES / sizeof(uint64_t)] = { 0 };

		/* A return address lies just after the address that names its frame. */
		frame[ARRAY_LEN(frame) - 1] = i + 1 < count ? addrs[i + 1] + 1 : 0;
		buffer_append(stack, frame, sizeof(frame));
	}
	return state;
}
