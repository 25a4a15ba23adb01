/* A symbol table does not tell an alias from a folded function, so this weighs the evidence for each. */
#include "symbols/folding.h"

#include "base/text.h"

struct candidate {
	const char *name; /* demangled */
	bool is_mangled;
	bool is_static;
};

struct candidates {
	const struct folding *folding;
	struct candidate items[MAX_ALIASES];
	size_t len;
	bool has_versions;
};

/* Allocators give one function the names of several operators. */
static bool is_allocation_operator(const char *symbol)
{
	return !strncmp(symbol, "_Znw", 4) || !strncmp(symbol, "_Zna", 4) || !strncmp(symbol, "_Zdl", 4) ||
	       !strncmp(symbol, "_Zda", 4);
}

static void add_candidate(void *context, const struct symbol_alias *alias)
{
	struct candidates *candidates = context;
	bool has_language = mangling_language(alias->name);

	candidates->has_versions |= strchr(alias->name, '@') != NULL;
	/* In C, a weak symbol at another one's address is the usual way to make an alias. */
	if (has_language ? is_allocation_operator(alias->name) : alias->is_weak)
		return;
	candidates->items[candidates->len++] =
		(struct candidate){ .name = demangle(candidates->folding->demangler, alias->name),
				    .is_mangled = has_language,
				    .is_static = alias->is_static };
}

/* "fopen" and "_IO_new_fopen". */
static bool is_internal_name_of(const char *internal, const char *name)
{
	name += strspn(name, "_");
	return *internal == '_' && text_ends_with(internal, name) &&
	       internal[strlen(internal) - strlen(name) - 1] == '_';
}

/* Without help from the linker, a compiler folds only C functions whose addresses nobody else can take. */
static bool may_be_two_functions(const struct candidates *candidates, const struct candidate *a,
				 const struct candidate *b)
{
	if (!strcmp(a->name, b->name))
		return false;
	if (a->is_mangled && b->is_mangled)
		return true;
	/* Libraries give their functions reserved names too, such as __memcpy_sse2. */
	if (text_starts_with(a->name, "__") || text_starts_with(b->name, "__"))
		return false;
	return !is_internal_name_of(a->name, b->name) && !is_internal_name_of(b->name, a->name) &&
	       (candidates->folding->symbols->has_folding_linker || a->is_static || b->is_static);
}

static bool has_two_functions(const struct candidates *candidates, bool only_unmangled)
{
	for (const struct candidate *a = candidates->items; a < candidates->items + candidates->len; a++)
		for (const struct candidate *b = candidates->items; b < a; b++)
			if (!(only_unmangled && a->is_mangled && b->is_mangled) &&
			    may_be_two_functions(candidates, a, b))
				return true;
	return false;
}

static bool unit_defines_any(const struct candidates *candidates, uint64_t elf_addr)
{
	for (size_t i = 0; i < candidates->len; i++)
		if (!candidates->items[i].is_mangled &&
		    dwarf_names_unit_defines(candidates->folding->dwarf, elf_addr, candidates->items[i].name))
			return true;
	return false;
}

/* If no name has a definition, the debug information does not cover this code. */
static void drop_undefined(struct candidates *candidates, uint64_t elf_addr)
{
	const struct folding *folding = candidates->folding;
	/* A compiler folds within a unit. After link-time optimization, that unit has no names. */
	bool is_within_unit = !folding->symbols->has_folding_linker && unit_defines_any(candidates, elf_addr);
	size_t kept = 0;

	for (size_t i = 0; i < candidates->len; i++) {
		const char *name = candidates->items[i].name;

		if (candidates->items[i].is_mangled ||
		    (is_within_unit ? dwarf_names_unit_defines(folding->dwarf, elf_addr, name)
				    : dwarf_names_defines(folding->dwarf, name)))
			candidates->items[kept++] = candidates->items[i];
	}
	candidates->len = kept ?: candidates->len;
}

const char *folding_mark(const struct folding *folding, uint64_t elf_addr, const char *name)
{
	struct candidates candidates;
	const char *first = NULL;
	bool has_more = false;

	candidates.folding = folding;
	candidates.len = candidates.has_versions = 0;
	symbol_table_each_alias(folding->symbols, elf_addr, add_candidate, &candidates);
	if (candidates.has_versions)
		return NULL;
	if (has_two_functions(&candidates, true))
		drop_undefined(&candidates, elf_addr);
	if (!has_two_functions(&candidates, false))
		return NULL;
	for (size_t i = 0; i < candidates.len; i++) {
		const char *other = candidates.items[i].name;

		if (!strcmp(other, name))
			continue;
		has_more |= first && strcmp(other, first) != 0;
		first = first && strcmp(first, other) < 0 ? first : other;
	}

	AUTO_FREE char *marked =
		xasprintf("%s [folded with %s%s]", name, first, has_more ? " and others" : "");

	return interner_text(folding->demangler->strings, interner_add(folding->demangler->strings, marked));
}
