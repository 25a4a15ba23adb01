#include "runtimes/ruby/coroutines.h"

#include "runtimes/arm64_page.h"

#define PIECE_WORDS 16384
#define LOOK_BACK_WORDS 16
#define MAX_TEXT_BYTES (64 << 20)

/* Ruby signs the address with this instruction, which takes it in x17. It signs nothing else that way. */
#define PACIA1716 0xd503211f
#define SIGNED_REGISTER 17

/* What adrp and add have put in x17 before `words[at]`; 0 if they have not. `words` begins at `elf_addr`. */
static uint64_t signed_address(const uint32_t *words, size_t at, uint64_t elf_addr)
{
	unsigned int wanted = SIGNED_REGISTER;
	uint64_t offset = 0;

	for (size_t back = 1; back <= MIN(at, LOOK_BACK_WORDS); back++) {
		uint32_t word = words[at - back];

		if ((word & 31) != wanted)
			continue;
		if (arm64_is_adrp(word))
			return arm64_adrp_page(word, elf_addr + (at - back) * sizeof(word)) + offset;
		if ((word & 0xffc00000) != 0x91000000) /* add */
			break;
		offset += word >> 10 & 0xfff;
		wanted = word >> 5 & 31;
	}
	return 0;
}

static size_t insert(struct embedded_function *starts, size_t count, uint64_t elf_addr)
{
	size_t at = 0;

	while (at < count && starts[at].elf_addr < elf_addr)
		at++;
	if (!elf_addr || count == MAX_COROUTINE_STARTS || (at < count && starts[at].elf_addr == elf_addr))
		return count;
	memmove(starts + at + 1, starts + at, (count - at) * sizeof(*starts));
	starts[at] = (struct embedded_function){ .elf_addr = elf_addr };
	return count + 1;
}

size_t ruby_find_coroutine_starts(struct object *object, struct embedded_function *starts)
{
	const struct section_header *text = object_section_header(object, ".text");
	size_t count = 0;

	if (!text || object_facts(object)->machine != EM_AARCH64 || text->size > MAX_TEXT_BYTES)
		return 0;

	AUTO_FREE uint32_t *words = xcalloc(PIECE_WORDS, sizeof(*words));

	for (uint64_t done = 0; done < text->size; done += (PIECE_WORDS - LOOK_BACK_WORDS) * sizeof(*words)) {
		uint64_t elf_addr = text->elf_addr + done;
		size_t size = object_read(object, elf_addr, words,
					  MIN(text->size - done, PIECE_WORDS * sizeof(*words)));

		for (size_t at = 0; at < size / sizeof(*words); at++)
			if (words[at] == PACIA1716)
				count = insert(starts, count, signed_address(words, at, elf_addr));
	}
	return count;
}
