/* Finds a function by the name that its programmer knows. */
#include "base/text.h"
#include "object/elf_symbols.h"
#include "object/go_table.h"
#include "probes/code.h"
#include "probes/near_names.h"
#include "symbols/demangle.h"

struct function_search {
	const char *name;
	struct interner demangled;
	struct demangler demangler;
	struct near_names near;
	VEC(uint64_t) found;
	bool has_indirect;
};

/* A .cold or .part piece is entered from the function itself, so it would count a call twice. */
static bool is_piece(const char *symbol)
{
	return strstr(symbol, ".cold") || strstr(symbol, ".part.") || strstr(symbol, "._omp_fn");
}

static void consider(struct function_search *search, const char *symbol, uint64_t elf_addr)
{
	const char *plain = demangle(&search->demangler, symbol);

	if (!strcmp(symbol, search->name) || (!strcmp(plain, search->name) && !is_piece(symbol)))
		VEC_PUSH(&search->found, elf_addr);
	else if (!search->found.len)
		near_names_offer(&search->near, plain);
}

static void consider_symbol(void *search, const struct elf_symbol *symbol)
{
	if (symbol->is_function)
		consider(search, symbol->name, symbol->elf_addr);
}

static void consider_go_functions(struct function_search *search, const struct go_table *table)
{
	struct go_function function;

	for (size_t i = 0; i < go_table_function_count(table); i++)
		if (go_table_function(table, i, &function))
			consider(search, function.name, function.start);
}

/* The symbol of such a function is that of its resolver, which runs once. */
static void note_indirect(void *context, const Elf64_Sym *entry)
{
	struct function_search *search = context;

	if (ELF64_ST_TYPE(entry->st_info) == STT_GNU_IFUNC)
		VEC_EACH(elf_addr, &search->found)
			search->has_indirect |= *elf_addr == entry->st_value;
}

static struct error *explain(struct function_search *search, const probe_sites *sites)
{
	if (search->has_indirect)
		return error_hint(
			error_new("%s is chosen at run time among several versions (an IFUNC)", search->name),
			"probe one version by its own name, which a CPU profile shows; that needs the file's debug symbols");
	if (sites->len == MAX_PROBE_SITES)
		return error_hint(error_new("too many functions are named %s", search->name),
				  "give the mangled name of one");
	if (sites->len)
		return NULL;
	return near_names_hint(
		&search->near, error_new("no function is named %s", search->name),
		"if the file is stripped, install its debug symbols; a function that is always inlined cannot be probed");
}

struct error *sites_of_function(struct object *object, struct object *symbols, const char *name,
				probe_sites *sites)
{
	struct function_search search = { name, .demangler.strings = &search.demangled, .near.typed = name };
	struct go_table *go = go_table_open(object);

	elf_symbols_each(object, consider_symbol, &search);
	if (symbols != object)
		elf_symbols_each(symbols, consider_symbol, &search);
	if (go && !search.found.len)
		consider_go_functions(&search, go);
	elf_symbols_each_entry(object, ".dynsym", note_indirect, &search);
	elf_symbols_each_entry(symbols, ".symtab", note_indirect, &search);
	VEC_EACH(elf_addr, &search.found)
		code_add_site(object, go ? code_after_stack_check(object, *elf_addr) : *elf_addr, ROLE_EVENT,
			      0, sites);

	struct error *error = explain(&search, sites);

	go_table_free(go);
	near_names_free(&search.near);
	interner_free(&search.demangled);
	VEC_FREE(&search.found);
	return error;
}
