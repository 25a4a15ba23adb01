/*
 * Prints ebprof's names for the addresses on standard input, as `llvm-symbolizer --obj FILE` lays them out.
 */
#include <fcntl.h>
#include <stdio.h>

#include "symbols/symbolizer.h"

static void print_chain(struct symbolizer *symbolizer, uint64_t elf_addr)
{
	struct symbol_chain chain;
	bool is_named = symbolizer_lookup(symbolizer, elf_addr, &chain);

	if (symbolizer_wait(symbolizer, UINT64_MAX) && symbolizer_has_news(symbolizer))
		is_named = symbolizer_lookup(symbolizer, elf_addr, &chain);
	if (!is_named)
		puts("??\n:0");
	for (size_t i = chain.count; i--;)
		printf("%s\n%s:%u\n", chain.frames[i].name, chain.frames[i].file, chain.frames[i].line);
	putchar('\n');
}

int main(int argc, char **argv)
{
	const bool wants_dwarf = argc == 2;
	const struct symbol_settings settings = { .wants_inlined = wants_dwarf, .wants_lines = wants_dwarf };
	struct object *object;
	char line[64];

	if (argc < 2) {
		fputs("usage: symbolize FILE [--no-dwarf] <ADDRESSES\n", stderr);
		return 2;
	}
	struct error *error = object_open(open(argv[1], O_RDONLY), &object);

	if (error) {
		fprintf(stderr, "%s: %s\n", argv[1], error->message);
		error_free(error);
		return 1;
	}
	AUTO_FREE char *path = realpath(argv[1], NULL);
	struct symbolizer *symbolizer = symbolizer_new(&settings, object, -1, path ? path : argv[1]);

	while (fgets(line, sizeof(line), stdin))
		print_chain(symbolizer, strtoull(line, NULL, 16));
	struct symbol_note note = symbolizer_note(symbolizer);

	if (note.problem)
		fprintf(stderr, "%s %s: %s\n", argv[1], note.problem, note.fix);
	symbolizer_free(symbolizer);
	object_free(object);
	return 0;
}
