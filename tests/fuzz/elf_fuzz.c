/* Any bytes as an ELF file: its headers, symbol tables, PLT, MiniDebugInfo and DWARF. */
#include "object/debug_match.h"
#include "symbols/symbolizer.h"

#define LOOKUPS_PER_SECTION 12
#define MAX_SECTIONS 64

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct symbol_settings settings = { .wants_inlined = true,
						  .wants_lines = true,
						  .keeps_parameters = true };
	const struct section_header *section;
	struct symbol_chain chain;
	struct object *object;
	struct error *error = object_open_image(data, size, &object);

	if (error) {
		error_free(error);
		return 0;
	}
	struct symbolizer *symbolizer = symbolizer_new(&settings, object, -1, "fuzzed");

	/* Released, it follows no path that the input names, but below the debug folder. */
	symbolizer_release(symbolizer);
	for (size_t i = 0; i < MAX_SECTIONS && (section = object_section_header_at(object, i)); i++)
		for (size_t step = 0; step < LOOKUPS_PER_SECTION && section->is_executable; step++)
			symbolizer_lookup(symbolizer,
					  section->elf_addr + section->size / LOOKUPS_PER_SECTION * step,
					  &chain);
	symbolizer_lookup(symbolizer, object_facts(object)->entry_elf_addr, &chain);
	symbolizer_free(symbolizer);
	debug_match(object, object, false);
	object_free(object);
	return 0;
}
