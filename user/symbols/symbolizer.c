#include "symbols/symbolizer.h"

#include "base/hashmap.h"
#include "memory/budget.h"
#include "object/go_table.h"
#include "object/plt.h"
#include "symbols/debug_package.h"
#include "symbols/debuginfod.h"
#include "symbols/dwarf/names.h"
#include "symbols/folding.h"
#include "symbols/symbol_table.h"

#define MAX_GO_FRAMES 64

/*
 * What a lookup in DWARF is taken to allocate, besides the sections that it reads; and what the first does.
 */
#define DWARF_LOOKUP_BYTES 4096
#define DWARF_OPENING_BYTES (2u << 20)

/* Names are read ahead only if there is this much room besides the file's own tables. */
#define READ_AHEAD_BYTES (32 << 20)

/* MiniDebugInfo packs to about a tenth. */
#define MINI_UNPACKING_FACTOR 12

struct symbolizer {
	const struct symbol_settings *settings;
	struct object *object;
	struct debug_sources sources;
	struct interner strings;
	struct demangler demangler;
	source_frames frames;

	struct symbol_table symbols;
	struct hashmap demangled; /* by the place of the raw name in `symbols` */
	struct object *mini;
	bool has_own_symbols;
	bool has_mini_symbols;
	bool has_separate_symbols;
	struct plt plt;
	struct go_table *go;

	struct dwarf_names *dwarf;
	bool has_skipped_dwarf;
	bool has_paused_dwarf; /* it did not fit in memory */
	bool has_missed;
	struct symbol_note unloaded_note;
};

struct symbolizer *symbolizer_new(const struct symbol_settings *settings, struct object *object, int root_fd,
				  const char *path)
{
	struct symbolizer *symbolizer = NEW(struct symbolizer);

	symbolizer->settings = settings;
	symbolizer->object = object;
	symbolizer->demangler = (struct demangler){ .strings = &symbolizer->strings,
						    .keeps_parameters = settings->keeps_parameters };
	debug_sources_init(&symbolizer->sources, settings, object);
	debug_sources_set_root(&symbolizer->sources, root_fd, path);
	return symbolizer;
}

void symbolizer_shrink(struct symbolizer *symbolizer)
{
	dwarf_names_shrink(symbolizer->dwarf);
}

void symbolizer_unload_dwarf(struct symbolizer *symbolizer)
{
	symbolizer->unloaded_note = symbolizer_note(symbolizer);
	dwarf_names_free(TAKE(symbolizer->dwarf));
}

static void free_tables(struct symbolizer *symbolizer)
{
	go_table_free(TAKE(symbolizer->go));
	plt_free(&symbolizer->plt);
	symbol_table_free(&symbolizer->symbols);
	hashmap_free(&symbolizer->demangled);
	object_free(TAKE(symbolizer->mini));
	symbolizer->plt = (struct plt){ 0 };
	symbolizer->symbols = (struct symbol_table){ .only = symbolizer->symbols.only };
	symbolizer->has_own_symbols = symbolizer->has_mini_symbols = symbolizer->has_separate_symbols = false;
}

void symbolizer_unload(struct symbolizer *symbolizer)
{
	symbolizer_unload_dwarf(symbolizer);
	free_tables(symbolizer);
	symbolizer->has_missed = false;
}

void symbolizer_narrow(struct symbolizer *symbolizer, const elf_addr_list *elf_addrs)
{
	symbolizer->unloaded_note = symbolizer_note(symbolizer);
	symbolizer->has_missed = false;
	symbolizer->symbols.only = elf_addrs;
	free_tables(symbolizer);
}

void symbolizer_reset(struct symbolizer *symbolizer)
{
	symbolizer_unload(symbolizer);
	interner_free(&symbolizer->strings);
	symbolizer->has_paused_dwarf = false;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	dwarf_names_free(symbolizer->dwarf);
	free_tables(symbolizer);
	debug_sources_free(&symbolizer->sources);
	interner_free(&symbolizer->strings);
	VEC_FREE(&symbolizer->frames);
	free(symbolizer);
}

static uint64_t section_size(const struct object *object, const char *name)
{
	const struct section_header *header = object_section_header(object, name);

	return header ? header->size : 0;
}

static bool claim(const struct symbolizer *symbolizer, uint64_t bytes)
{
	return memory_budget_claim_for_file(symbolizer->settings->memory, MEMORY_SYMBOLS, bytes);
}

/* An entry of the table has two thirds of the size of an ELF symbol, and sorting needs a second copy. */
static uint64_t table_bytes(const struct symbolizer *symbolizer, const struct object *object,
			    const char *section)
{
	return symbolizer->symbols.only ? 0 : section_size(object, section) / 3 * 4;
}

/* False if there is no memory for them. */
static bool read_own_symbols(struct symbolizer *symbolizer)
{
	struct object *object = symbolizer->object;

	if (symbolizer->has_own_symbols || !object_is_readable(object))
		return true;

	bool fits = claim(symbolizer, table_bytes(symbolizer, object, ".dynsym") +
					      table_bytes(symbolizer, object, ".symtab") +
					      object_unread_size(object, ".gopclntab"));

	/* Go's own table is read whole or not at all, but its functions may have symbols too. */
	if (!fits && !(symbolizer->symbols.only && section_size(object, ".symtab")))
		return false;
	/* A read may have failed midway, and left some of the symbols. */
	free_tables(symbolizer);
	symbolizer->go = fits ? go_table_open(object) : NULL;
	symbol_table_add(&symbolizer->symbols, object, ".dynsym");
	symbol_table_add(&symbolizer->symbols, object, ".symtab");
	symbolizer->has_own_symbols = object_is_readable(object);
	return true;
}

static void read_other_symbols(struct symbolizer *symbolizer, bool may_ask_server)
{
	struct object *separate = debug_sources_separate(&symbolizer->sources, may_ask_server);

	if (separate && !symbolizer->has_separate_symbols && object_is_readable(separate) &&
	    claim(symbolizer, table_bytes(symbolizer, separate, ".symtab"))) {
		symbol_table_add(&symbolizer->symbols, separate, ".symtab");
		symbolizer->has_separate_symbols = object_is_readable(separate);
	}
	if (!symbolizer->has_mini_symbols && object_is_readable(symbolizer->object) &&
	    claim(symbolizer, section_size(symbolizer->object, ".gnu_debugdata") * MINI_UNPACKING_FACTOR)) {
		symbolizer->mini = debug_file_unpack_mini(symbolizer->object);
		symbolizer->has_mini_symbols = symbolizer->mini || object_is_readable(symbolizer->object);
		if (symbolizer->mini)
			symbol_table_add(&symbolizer->symbols, symbolizer->mini, ".symtab");
	}
}

static const char *keep(struct symbolizer *symbolizer, const char *text)
{
	return text ? interner_text(&symbolizer->strings, interner_add(&symbolizer->strings, text)) : NULL;
}

static bool find_symbol(struct symbolizer *symbolizer, uint64_t elf_addr, struct symbol *symbol)
{
	if (symbol_table_find(&symbolizer->symbols, elf_addr, symbol))
		return true;
	read_other_symbols(symbolizer, true);
	return symbol_table_find(&symbolizer->symbols, elf_addr, symbol) ||
	       symbol_table_find_unsized(&symbolizer->symbols, symbolizer->object, elf_addr, symbol);
}

static const char *name_stub(struct symbolizer *symbolizer, const struct plt_stub *stub)
{
	struct symbol callee = { 0 };

	if (stub->name_offset)
		callee.name = lazy_section_string(symbolizer->symbols.dynamic_strings, stub->name_offset);
	else if (!find_symbol(symbolizer, stub->resolver_elf_addr, &callee))
		return NULL;
	if (!callee.name)
		return NULL;
	AUTO_FREE char *name = xasprintf("%s@plt", demangle(&symbolizer->demangler, callee.name));

	return keep(symbolizer, name);
}

/* The file that has the object's DWARF. NULL if there is none, or none is wanted. */
static struct object *dwarf_holder(struct symbolizer *symbolizer)
{
	struct object *holder = symbolizer->object;

	if ((!symbolizer->settings->wants_inlined && !symbolizer->settings->wants_lines) ||
	    symbolizer->has_skipped_dwarf)
		return NULL;
	if (!object_section_header(holder, ".debug_info"))
		holder = debug_sources_separate(&symbolizer->sources, true);
	return holder && object_section_header(holder, ".debug_info") ? holder : NULL;
}

static void describe_from_dwarf(struct symbolizer *symbolizer, uint64_t elf_addr, struct symbol_chain *chain)
{
	struct memory_budget *memory = symbolizer->settings->memory;
	struct object *holder = dwarf_holder(symbolizer);
	uint64_t refusals = memory_budget_refusals(memory, MEMORY_INLINES);
	struct source_frame function = symbolizer->frames.items[0];

	if (!holder || (!symbolizer->dwarf && !object_is_readable(holder)))
		return;
	if (symbolizer->has_paused_dwarf) {
		memory_budget_shed(memory, MEMORY_INLINES);
		return;
	}
	if (!symbolizer->dwarf) {
		if (!memory_budget_claim(memory, MEMORY_INLINES, DWARF_OPENING_BYTES))
			return;
		symbolizer->dwarf = dwarf_names_open(holder, &symbolizer->sources, &symbolizer->demangler);
		symbolizer->has_skipped_dwarf = !symbolizer->dwarf && object_is_readable(holder);
	}
	if (symbolizer->dwarf && memory_budget_claim(memory, MEMORY_INLINES, DWARF_LOOKUP_BYTES))
		dwarf_names_describe(symbolizer->dwarf, elf_addr, &symbolizer->frames, chain);
	if (memory_budget_refusals(memory, MEMORY_INLINES) == refusals)
		return;

	/* An answer from a part of the DWARF could leave out a call. Reading it anew would fail at the same
	 * point. */
	symbolizer->frames.items[0] = function;
	symbolizer->frames.len = 1;
	symbolizer->has_paused_dwarf = true;
	dwarf_names_free(TAKE(symbolizer->dwarf));
}

/* False outside Go code. Go's own table survives stripping, and is much cheaper than its DWARF. */
static bool describe_go(struct symbolizer *symbolizer, uint64_t elf_addr, struct symbol_chain *chain)
{
	struct go_frame calls[MAX_GO_FRAMES];
	struct go_function function;
	size_t count = symbolizer->go
			       ? go_table_frames(symbolizer->go, elf_addr, calls, MAX_GO_FRAMES, &function)
			       : 0;

	if (!count)
		return false;
	chain->function_elf_addr = function.start;
	chain->function_size = function.end - function.start;
	symbolizer->frames.len = 0;
	while (count--)
		VEC_PUSH(&symbolizer->frames,
			 (struct source_frame){ keep(symbolizer, calls[count].function),
						keep(symbolizer, calls[count].file), calls[count].line, "go",
						calls[count].start_line });
	return true;
}

/* The inlined calls and lines are those of just one of the folded functions, so they go. */
static void mark_if_folded(struct symbolizer *symbolizer, uint64_t function_elf_addr)
{
	struct source_frame *function = &symbolizer->frames.items[0];
	struct folding folding = { &symbolizer->symbols, &symbolizer->demangler, symbolizer->dwarf };
	const char *marked = folding_mark(&folding, function_elf_addr, function->name);

	if (!marked)
		return;
	*function = (struct source_frame){ .name = marked, .file = "", .language = function->language };
	symbolizer->frames.len = 1;
}

/* A function has many addresses, and a C++ name takes microseconds. */
static const char *demangle_once(struct symbolizer *symbolizer, const struct symbol *symbol)
{
	const char *name = hashmap_get_pointer(&symbolizer->demangled, (uintptr_t)symbol->name);

	if (!name) {
		name = demangle(&symbolizer->demangler, symbol->name);
		hashmap_put_pointer(&symbolizer->demangled, (uintptr_t)symbol->name, (void *)name);
	}
	return name;
}

/* Leaves the function's name NULL if there is none. */
static void describe_native(struct symbolizer *symbolizer, uint64_t elf_addr, struct symbol_chain *chain)
{
	struct source_frame *function = &symbolizer->frames.items[0];
	struct plt_stub stub;
	struct symbol symbol;

	if (plt_find(&symbolizer->plt, symbolizer->object, elf_addr, &stub)) {
		function->name = name_stub(symbolizer, &stub);
		chain->function_elf_addr = stub.elf_addr;
		return;
	}

	bool has_symbol = find_symbol(symbolizer, elf_addr, &symbol);

	if (has_symbol) {
		function->name = demangle_once(symbolizer, &symbol);
		function->language = mangling_language(symbol.name);
		chain->function_elf_addr = symbol.elf_addr;
		chain->function_size = symbol.size;
	}
	describe_from_dwarf(symbolizer, elf_addr, chain);
	if (has_symbol)
		mark_if_folded(symbolizer, chain->function_elf_addr);
}

bool symbolizer_lookup(struct symbolizer *symbolizer, uint64_t elf_addr, struct symbol_chain *chain)
{
	const struct memory_budget *memory = symbolizer->settings->memory;
	uint64_t symbol_refusals = memory_budget_refusals(memory, MEMORY_SYMBOLS);
	uint64_t dwarf_refusals = memory_budget_refusals(memory, MEMORY_INLINES);
	source_frames *frames = &symbolizer->frames;

	*chain = (struct symbol_chain){ 0 };
	frames->len = 0;
	VEC_PUSH(frames, (struct source_frame){ .file = "" });
	if (read_own_symbols(symbolizer) && !describe_go(symbolizer, elf_addr, chain))
		describe_native(symbolizer, elf_addr, chain);
	chain->lacks_symbols = memory_budget_refusals(memory, MEMORY_SYMBOLS) != symbol_refusals;
	chain->lacks_dwarf = memory_budget_refusals(memory, MEMORY_INLINES) != dwarf_refusals;
	if (!frames->items[0].name) {
		symbolizer->has_missed |= !chain->lacks_symbols;
		return false;
	}
	if (!symbolizer->settings->wants_lines)
		VEC_EACH(frame, frames)
			*frame = (struct source_frame){ .name = frame->name,
							.file = "",
							.language = frame->language };
	chain->frames = frames->items;
	chain->count = symbolizer->settings->wants_inlined ? frames->len : 1;
	return true;
}

uint64_t symbolizer_source_checksum(struct symbolizer *symbolizer, uint64_t elf_addr, const char *path)
{
	return symbolizer->dwarf ? dwarf_names_source_checksum(symbolizer->dwarf, elf_addr, path) : 0;
}

bool symbolizer_has_news(struct symbolizer *symbolizer)
{
	if (!debug_sources_has_news(&symbolizer->sources))
		return false;
	dwarf_names_free(TAKE(symbolizer->dwarf));
	symbolizer->has_skipped_dwarf = symbolizer->has_missed = false;
	symbolizer->unloaded_note = (struct symbol_note){ 0 };
	return true;
}

bool symbolizer_is_waiting(const struct symbolizer *symbolizer)
{
	return debug_sources_is_waiting(&symbolizer->sources);
}

bool symbolizer_wait(struct symbolizer *symbolizer, uint64_t until_ns)
{
	return debug_sources_wait(&symbolizer->sources, until_ns);
}

void symbolizer_release(struct symbolizer *symbolizer)
{
	const struct object *object = symbolizer->object;
	int64_t bytes = (int64_t)(section_size(object, ".symtab") + section_size(object, ".strtab"));

	if (memory_budget_room(symbolizer->settings->memory, MEMORY_OLD_SYMBOLS) > bytes + READ_AHEAD_BYTES) {
		read_own_symbols(symbolizer);
		read_other_symbols(symbolizer, false);
		symbol_table_read_names(&symbolizer->symbols);
	}
	dwarf_names_release(symbolizer->dwarf);
	debug_sources_release(&symbolizer->sources);
}

void symbolizer_set_root(struct symbolizer *symbolizer, int root_fd, const char *path)
{
	dwarf_names_release(symbolizer->dwarf);
	debug_sources_set_root(&symbolizer->sources, root_fd, path);
}

int symbolizer_root_fd(const struct symbolizer *symbolizer)
{
	return symbolizer->sources.search.root_fd;
}

struct symbol_note symbolizer_note(const struct symbolizer *symbolizer)
{
	const struct debug_sources *sources = &symbolizer->sources;
	struct debuginfod *server = symbolizer->settings->debuginfod;
	struct symbol_note note = debug_sources_note(sources);
	bool has_missed = symbolizer->has_missed;

	if (object_has_stalled(symbolizer->object))
		return (struct symbol_note){ "is on a mount that does not answer",
					     "check its network and FUSE mounts", has_missed };
	if (note.problem)
		return (struct symbol_note){ note.problem, note.fix, has_missed };
	if (has_missed && !symbolizer->symbols.lists_static_functions) {
		if (server && debuginfod_has_given_up(server))
			return (struct symbol_note){
				"is stripped, and its debug file was not fetched in time",
				"check the servers in DEBUGINFOD_URLS", true
			};
		return (struct symbol_note){ "is stripped",
					     server ? DEBUG_PACKAGE_FIX ", or give --debug-dir"
						    : DEBUG_PACKAGE_FIX
						     ", or give --debug-dir or --debuginfod",
					     true };
	}
	if (symbolizer->has_skipped_dwarf)
		return (struct symbol_note){
			"has compressed DWARF that is too large or of an unknown kind, so inlined calls and lines are missing",
			"unpack it with objcopy --decompress-debug-sections", false
		};
	return symbolizer->dwarf ? dwarf_names_note(symbolizer->dwarf) : symbolizer->unloaded_note;
}
