/* Finds the functions of glibc's, musl's, jemalloc's, tcmalloc's and mimalloc's allocators. */
#include "base/text.h"
#include "object/elf_symbols.h"
#include "probes/code.h"

#define MAX_FUNCTIONS 256

/* A file has an allocator if it can both allocate and free under one of these. */
static const char *const prefixes[] = { "je_", "_rjem_", "tc_", "mi_", "" };

/* The busiest come first, because on old kernels the probes are removed slowly, and in this order. */
static const struct {
	const char *name;
	enum probe_role role;
} known_functions[] = {
	{ "malloc", ROLE_MALLOC },
	{ "free", ROLE_FREE },
	{ "calloc", ROLE_CALLOC },
	{ "realloc", ROLE_REALLOC },
	{ "reallocarray", ROLE_REALLOCARRAY },
	{ "posix_memalign", ROLE_POSIX_MEMALIGN },
	{ "aligned_alloc", ROLE_MEMALIGN },
	{ "memalign", ROLE_MEMALIGN },
	{ "valloc", ROLE_MALLOC },
	{ "pvalloc", ROLE_MALLOC },
	{ "cfree", ROLE_FREE },
	{ "free_sized", ROLE_FREE },
	{ "free_aligned_sized", ROLE_FREE },
	{ "exit", ROLE_SHUTDOWN },
	/* jemalloc */
	{ "mallocx", ROLE_MALLOC },
	{ "rallocx", ROLE_REALLOC },
	{ "dallocx", ROLE_FREE },
	{ "sdallocx", ROLE_FREE },
	/* the copy of jemalloc in Redis 8 */
	{ "malloc_with_usize", ROLE_MALLOC },
	{ "calloc_with_usize", ROLE_CALLOC },
	{ "realloc_with_usize", ROLE_REALLOC },
	{ "free_with_usize", ROLE_FREE },
	/* mimalloc */
	{ "zalloc", ROLE_MALLOC },
	{ "malloc_aligned", ROLE_MALLOC },
	{ "zalloc_aligned", ROLE_MALLOC },
	{ "realloc_aligned", ROLE_REALLOC },
};

struct allocator_function {
	struct code_range range;
	enum probe_role role;
	size_t rank; /* in known_functions; past its end for an operator of C++ */
	size_t prefix;
};

struct allocator_search {
	VEC(struct allocator_function) found;
	struct return_search returns;
	bool has_lto_symbol;
	struct code_range finalizer;         /* Python's */
	uint32_t roles[ARRAY_LEN(prefixes)]; /* a bit for each that was found */
};

/*
 * Every form of operator new takes the size first, and of delete the block. The placement forms allocate and
 * free nothing.
 */
static enum probe_role role_of_operator(const char *name)
{
	static const char *const extra_arguments[] = { "", "RKSt9nothrow_t", "St11align_val_t",
						       "St11align_val_tRKSt9nothrow_t" };
	bool is_new = text_starts_with(name, "_Znwm") || text_starts_with(name, "_Znam");

	if (!is_new && !text_starts_with(name, "_ZdlPv") && !text_starts_with(name, "_ZdaPv"))
		return ROLE_COUNT;
	name += is_new ? strlen("_Znwm") : strlen("_ZdlPv");
	name += !is_new && *name == 'm';
	for (size_t i = 0; i < ARRAY_LEN(extra_arguments); i++)
		if (!strcmp(name, extra_arguments[i]))
			return is_new ? ROLE_MALLOC : ROLE_FREE;
	return ROLE_COUNT;
}

static bool recognise(const char *name, struct allocator_function *function)
{
	while (!text_starts_with(name, prefixes[function->prefix]))
		function->prefix++;
	name += strlen(prefixes[function->prefix]);
	for (; function->rank < ARRAY_LEN(known_functions); function->rank++) {
		function->role = known_functions[function->rank].role;
		if (!strcmp(name, known_functions[function->rank].name))
			return true;
	}
	function->role = role_of_operator(name);
	return function->role != ROLE_COUNT;
}

/* GCC renames the private symbols of code that it has optimised at link time. */
static bool is_lto_symbol_of_allocator(const char *name)
{
	static const char *const starts[] = { "malloc_init", "je_", "_mi_", "mi_", "_ZN8tcmalloc" };

	for (size_t i = 0; i < ARRAY_LEN(starts); i++)
		if (text_starts_with(name, starts[i]) && strstr(name, ".lto_priv"))
			return true;
	return false;
}

static void consider(void *context, const struct elf_symbol *symbol)
{
	struct allocator_search *search = context;
	struct allocator_function function = { .range = { symbol->elf_addr,
							  symbol->elf_addr + symbol->size } };

	if (symbol->is_function && !strcmp(symbol->name, "Py_FinalizeEx"))
		search->finalizer = function.range;
	search->has_lto_symbol |= is_lto_symbol_of_allocator(symbol->name);
	if (code_returns_first_argument(symbol->name))
		hashmap_put(&search->returns.copiers, symbol->elf_addr, true);
	if (!symbol->is_function || search->found.len == MAX_FUNCTIONS || !recognise(symbol->name, &function))
		return;
	/* A linker may drop mi_malloc itself. Without a prefix, only malloc and free are proof enough. */
	if (function.rank < 2 || *prefixes[function.prefix])
		search->roles[function.prefix] |= 1U << function.role;
	VEC_PUSH(&search->found, function);
}

static int by_rank(const void *a, const void *b)
{
	return COMPARE(((const struct allocator_function *)a)->rank,
		       ((const struct allocator_function *)b)->rank);
}

bool sites_of_allocators(struct object *object, struct object *symbols, probe_sites *sites)
{
	struct allocator_search search = { 0 };

	elf_symbols_each(symbols, consider, &search);
	if (search.found.len || search.finalizer.start)
		search.returns.bounds = function_bounds_read(object);
	VEC_SORT(&search.found, by_rank);
	VEC_EACH(function, &search.found) {
		if (~search.roles[function->prefix] & (1U << ROLE_MALLOC | 1U << ROLE_FREE))
			continue;
		code_add_site(object, code_cheapest_entry(object, function->range.start), function->role, 0,
			      sites);
		if (function->role < ROLE_FREE)
			code_add_returns(&search.returns, function->range, sites);
	}
	/* A program that embeds Python may go on afterwards. */
	if (search.finalizer.start) {
		code_add_site(object, search.finalizer.start, ROLE_SHUTDOWN, 0, sites);
		code_add_returns(&search.returns, search.finalizer, sites);
	}
	return_search_free(&search.returns);
	VEC_FREE(&search.found);
	return search.has_lto_symbol;
}
