#include "capture/bpf/freeze.h"

#include <string.h>

#include "base/text.h"
#include "capture/bpf/programs.h"

enum {
	MAX_FUNCTION_BYTES = 16 * KERNEL_READ_BYTES,
	SYMBOLS_OF_USERCOPY = 32, /* mm/usercopy.c has fewer */
};

/* The compiler may add a suffix, or inline the second into the first. */
static bool is_usercopy_check(const char *name)
{
	return (text_starts_with(name, "__check_object_size") ||
		text_starts_with(name, "check_heap_object")) &&
	       !strstr(name, ".cold");
}

/* The whole list takes the kernel tens of milliseconds to write, so this stops as soon as it can. */
struct usercopy_symbols freeze_find_symbols(FILE *kallsyms)
{
	struct usercopy_symbols found = { 0 };
	size_t since_check = SYMBOLS_OF_USERCOPY + 1;
	char line[1024];

	while (fgets(line, sizeof(line), kallsyms) && since_check++ != SYMBOLS_OF_USERCOPY) {
		char *type;
		uint64_t address = strtoull(line, &type, 16);

		if (strlen(type) < strlen(" T "))
			continue;

		const char *name = type + strlen(" T ");

		if (since_check == 1)
			found.functions[found.function_count - 1].end = address;
		found.is_listed |= !strcmp(name, "copy_from_user_nofault\n");
		found.has_vmap_lookup |= !strcmp(type, " T find_vmap_area\n");
		if (is_usercopy_check(name) && found.function_count < MAX_USERCOPY_FUNCTIONS) {
			found.functions[found.function_count++].start = address;
			since_check = 0;
		}
	}
	return found;
}

bool freeze_is_suspected(struct kernel_version version, const struct usercopy_symbols *symbols)
{
	if (!symbols->is_listed)
		return kernel_can_freeze(version);
	return symbols->function_count && (symbols->has_vmap_lookup || kernel_can_freeze(version));
}

bool x86_64_reads_field(const uint8_t *code, size_t size, uint32_t offset)
{
	for (size_t at = 0; at + 2 + sizeof(offset) <= size; at++) {
		/* mov, or one of three forms of cmp; then a register with a 32-bit displacement. */
		bool is_read = code[at] == 0x8b || code[at] == 0x83 || code[at] == 0x39 || code[at] == 0x3b;

		if (is_read && code[at + 1] >> 6 == 2 && !memcmp(code + at + 2, &offset, sizeof(offset)))
			return true;
	}
	return false;
}

bool arm64_reads_field(const uint8_t *code, size_t size, uint32_t offset)
{
	uint32_t word;

	for (size_t at = 0; at + sizeof(word) <= size; at += sizeof(word)) {
		memcpy(&word, code + at, sizeof(word));
		/* ldr wN, [xM, #offset] */
		if ((word & 0xffc00000) == 0xb9400000 && (word >> 10 & 0xfff) * 4 == offset)
			return true;
	}
	return false;
}

static bool tests_page_faults(struct programs *programs, uint64_t start, uint64_t end)
{
	uint32_t offset = programs_control(programs)->pagefault_disabled_offset;
	uint8_t code[MAX_FUNCTION_BYTES];
	size_t size = MIN(end - start, sizeof(code));

	for (size_t done = 0; done < size; done += KERNEL_READ_BYTES)
		if (!programs_read_kernel(programs, start + done, code + done,
					  MIN(size - done, KERNEL_READ_BYTES)))
			return false;
#ifdef __aarch64__
	return arm64_reads_field(code, size, offset);
#else
	return x86_64_reads_field(code, size, offset);
#endif
}

/* Only the fixed check reads current->pagefault_disabled. Nothing that is loaded here reads user memory. */
static bool has_fix(const struct usercopy_symbols *symbols)
{
	const struct program_settings settings = { .cpu_limit = 1, .online_cpus = { { 1 } } };
	struct programs *programs;
	bool is_fixed = false;

	error_free(programs_load(&settings, &programs));
	for (size_t i = 0; programs && i < symbols->function_count; i++)
		is_fixed |=
			tests_page_faults(programs, symbols->functions[i].start, symbols->functions[i].end);
	programs_free(programs);
	return is_fixed;
}

bool freeze_is_possible(struct kernel_version version, const char *root)
{
	if (kernel_has_freeze_fix(version))
		return false;

	AUTO_FREE char *path = xasprintf("%s/proc/kallsyms", root);
	FILE *kallsyms = fopen(path, "re");
	struct usercopy_symbols symbols = { 0 };

	if (kallsyms) {
		symbols = freeze_find_symbols(kallsyms);
		fclose(kallsyms);
	}
	return freeze_is_suspected(version, &symbols) && !(symbols.function_count && has_fix(&symbols));
}
