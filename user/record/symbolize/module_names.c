#include "record/symbolize/module_names.h"

struct named_address module_names_lookup(struct module_names *names, struct object *object,
					 struct unwinder *unwinder, uint64_t elf_addr)
{
	uint64_t known = hashmap_get(&names->by_elf_addr, elf_addr);

	if (known)
		return names->addresses.items[known - 1];

	struct named_address named = { .first = names->frames.len };
	struct symbol_chain chain;

	names->has_guesses |= !object_is_readable(object);
	if (symbolizer_lookup(names->symbolizer, elf_addr, &chain)) {
		named.count = chain.count;
		named.function_elf_addr = chain.function_elf_addr;
		named.function_size = chain.function_size;
		for (size_t i = 0; i < chain.count; i++)
			VEC_PUSH(&names->frames, chain.frames[i]);
	} else if (!unwinder || !unwinder_function_start(unwinder, elf_addr, &named.function_elf_addr)) {
		named.function_elf_addr = elf_addr;
	}
	VEC_PUSH(&names->addresses, named);
	hashmap_put(&names->by_elf_addr, elf_addr, names->addresses.len);
	return named;
}

void module_names_release_files(struct module_names *names)
{
	if (names->jit)
		jit_symbols_release(names->jit);
	if (names->symbolizer)
		symbolizer_release(names->symbolizer);
}

void module_names_reopen(struct module_names *names, int root_fd, const char *path)
{
	if (names->has_guesses) {
		hashmap_free(&names->by_elf_addr);
		names->addresses.len = names->frames.len = 0;
		names->has_guesses = false;
	}
	symbolizer_set_root(names->symbolizer, root_fd, path);
}

void module_names_free(struct module_names *names)
{
	if (names->jit)
		jit_symbols_free(names->jit);
	if (names->symbolizer)
		symbolizer_free(names->symbolizer);
	hashmap_free(&names->by_elf_addr);
	VEC_FREE(&names->addresses);
	VEC_FREE(&names->frames);
}
