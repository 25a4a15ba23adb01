#include "symbols/symbol_table.h"

#include "base/cursor.h"
#include "base/search.h"
#include "object/elf_symbols.h"

#define SIZE_BITS 26
#define MAX_COMMENT_BYTES 65536
#define MAX_SYMBOLS (4u << 20)
#define MAX_NAME_BYTES_READ_AHEAD (32u << 20)

/* How far a lookup goes back for a symbol that encloses its neighbours, and how many aliases it compares. */
#define MAX_NEIGHBOURS 64

/*
 * Version 1; a 32-bit pointer, count and table, the last relative to the section: what every linker writes.
 */
#define USUAL_EH_FRAME_HDR 0x3b031b01

struct symbol_entry {
	uint64_t elf_addr;
	uint32_t name;
	uint32_t size : SIZE_BITS;
	uint32_t source : 2;
	uint32_t is_label : 1;
	uint32_t is_local : 1;
	uint32_t is_weak : 1;
	uint32_t is_static : 1;
};

struct addition {
	struct symbol_table *table;
	struct object *source;
	struct lazy_section *strings;
	bool is_in_source_file; /* ld.bfd lists the symbols that it made local under a file with no name */
};

/* Assembly often leaves its functions untyped. Names with $ or .L first only mark places. */
static bool is_code_label(const struct addition *addition, const Elf64_Sym *symbol)
{
	const struct section_header *section = object_section_header_at(addition->source, symbol->st_shndx);

	if (!section || !section->is_executable || symbol->st_value - section->elf_addr >= section->size)
		return false;
	const char *name = lazy_section_string(addition->strings, symbol->st_name);

	return name && *name != '$' && *name != '.';
}

static bool covers_any(const Elf64_Sym *symbol, const elf_addr_list *elf_addrs)
{
	size_t below = BINARY_SEARCH(i, 0, elf_addrs->len, elf_addrs->items[i] < symbol->st_value);

	return below < elf_addrs->len && elf_addrs->items[below] - symbol->st_value < symbol->st_size;
}

static void add_entry(void *context, const Elf64_Sym *symbol)
{
	struct addition *addition = context;
	struct symbol_table *table = addition->table;
	unsigned int type = ELF64_ST_TYPE(symbol->st_info), binding = ELF64_ST_BIND(symbol->st_info);
	bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
	bool is_static = binding == STB_LOCAL && ELF64_ST_VISIBILITY(symbol->st_other) == STV_DEFAULT;

	if (type == STT_FILE)
		addition->is_in_source_file = symbol->st_name;
	if (symbol->st_shndx == SHN_UNDEF || !symbol->st_name || symbol->st_size >> SIZE_BITS ||
	    table->entries.len >= MAX_SYMBOLS)
		return;
	if (!is_function && (type != STT_NOTYPE || !is_code_label(addition, symbol)))
		return;
	/* Hidden symbols are local too, but survive the stripping that removes static ones. */
	if (is_function && is_static)
		table->lists_static_functions = true;
	if (table->only && !covers_any(symbol, table->only))
		return;
	VEC_PUSH(&table->entries,
		 (struct symbol_entry){ .elf_addr = symbol->st_value,
					.name = symbol->st_name,
					.size = symbol->st_size,
					.source = table->source_count,
					.is_label = !is_function,
					.is_local = binding == STB_LOCAL,
					.is_weak = binding == STB_WEAK,
					.is_static = is_static && addition->is_in_source_file });
}

/* A radix sort: several times faster than qsort on the tens of thousands of symbols of a large library. */
static void sort_entries(struct symbol_entry *entries, size_t count)
{
	enum {
		DIGIT_BITS = 10,
		DIGITS = 1 << DIGIT_BITS
	};
	AUTO_FREE struct symbol_entry *spare = xreallocarray(NULL, count, sizeof(*entries));
	struct symbol_entry *from = entries, *to = spare;
	uint64_t varying = 0;

	for (size_t i = 0; i < count; i++)
		varying |= entries[i].elf_addr ^ entries[0].elf_addr;
	for (unsigned int shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
		uint32_t starts[DIGITS + 1] = { 0 };
		struct symbol_entry *sorted = to;

		for (size_t i = 0; i < count; i++)
			starts[(from[i].elf_addr >> shift) % DIGITS + 1]++;
		for (size_t digit = 1; digit < DIGITS; digit++)
			starts[digit] += starts[digit - 1];
		for (size_t i = 0; i < count; i++)
			to[starts[(from[i].elf_addr >> shift) % DIGITS]++] = from[i];
		to = from;
		from = sorted;
	}
	if (from != entries)
		memcpy(entries, from, count * sizeof(*entries));
}

static void drop_labels_inside_functions(struct symbol_table *table)
{
	uint64_t covered_to = 0;
	size_t kept = 0;

	VEC_EACH(entry, &table->entries) {
		if (entry->size || entry->elf_addr >= covered_to)
			table->entries.items[kept++] = *entry;
		covered_to = MAX(covered_to, entry->elf_addr + entry->size);
	}
	table->entries.len = kept;
}

static bool has_folding_linker(struct object *object)
{
	const struct section_header *header = object_section_header(object, ".comment");
	struct object_section comment;

	if (object_section_header(object, ".note.gnu.gold-version"))
		return true;
	return header && header->size <= MAX_COMMENT_BYTES && object_section(object, ".comment", &comment) &&
	       (memmem(comment.bytes, comment.size, "LLD ", 4) ||
		memmem(comment.bytes, comment.size, "mold ", 5));
}

void symbol_table_add(struct symbol_table *table, struct object *source, const char *section)
{
	if (table->source_count == SYMBOL_TABLE_SOURCES)
		return;
	struct addition addition = { .table = table,
				     .source = source,
				     .strings =
					     object_open_section(source, elf_symbols_strings_name(section)) };

	if (!addition.strings)
		return;
	elf_symbols_each_entry(source, section, add_entry, &addition);
	table->has_folding_linker |= has_folding_linker(source);
	table->strings[table->source_count++] = addition.strings;
	if (!strcmp(section, ".dynsym"))
		table->dynamic_strings = addition.strings;
	if (table->entries.len)
		sort_entries(table->entries.items, table->entries.len);
	drop_labels_inside_functions(table);
}

/* Lower is more public: `write` before `__write` and `__GI___libc_write`, `free` before `cfree`. */
static uint64_t alias_rank(const struct symbol_entry *entry, const char *name)
{
	uint64_t underscores = MIN(strspn(name, "_"), 15), len = strcspn(name, "@");

	return (uint64_t)entry->is_label << 41 | (uint64_t)entry->is_local << 40 | underscores << 32 |
	       len << 1 | entry->is_weak;
}

/* Among the entries that start where entry `last` does, up to it, and have at least `min_size` bytes. */
static bool choose_alias(struct symbol_table *table, size_t last, uint64_t min_size, struct symbol *symbol)
{
	uint64_t best = UINT64_MAX;

	*symbol = (struct symbol){ .elf_addr = table->entries.items[last].elf_addr };
	for (size_t back = 0; back <= last && back < MAX_NEIGHBOURS; back++) {
		const struct symbol_entry *entry = &table->entries.items[last - back];

		if (entry->elf_addr != symbol->elf_addr)
			break;
		const char *name = lazy_section_string(table->strings[entry->source], entry->name);

		if (entry->size < min_size || !name || !*name)
			continue;
		uint64_t rank = alias_rank(entry, name);

		if (!symbol->name || rank < best || (rank == best && strcmp(name, symbol->name) < 0)) {
			best = rank;
			symbol->name = name;
			symbol->size = entry->size;
		}
	}
	return symbol->name;
}

bool symbol_table_find(struct symbol_table *table, uint64_t elf_addr, struct symbol *symbol)
{
	size_t count = COUNT_UP_TO(&table->entries, elf_addr);

	for (size_t back = 1; back <= count && back <= MAX_NEIGHBOURS; back++) {
		const struct symbol_entry *entry = &table->entries.items[count - back];

		if (elf_addr - entry->elf_addr < entry->size)
			return choose_alias(table, count - back, elf_addr - entry->elf_addr + 1, symbol);
	}
	return false;
}

void symbol_table_each_alias(struct symbol_table *table, uint64_t elf_addr,
			     void (*visit)(void *context, const struct symbol_alias *alias), void *context)
{
	const struct symbol_entry *entries = table->entries.items;
	size_t end = COUNT_UP_TO(&table->entries, elf_addr), first = end;
	uint32_t size = 0;

	while (first && end - first < MAX_ALIASES && entries[first - 1].elf_addr == elf_addr) {
		first--;
		size = MAX(size, (uint32_t)entries[first].size);
	}
	for (size_t i = first; end - first > 1 && i < end; i++) {
		const char *name = lazy_section_string(table->strings[entries[i].source], entries[i].name);

		if (name && *name && size && entries[i].size == size && !entries[i].is_label)
			visit(context,
			      &(struct symbol_alias){ name, entries[i].is_static, entries[i].is_weak });
	}
}

struct unwind_range {
	uint64_t start;
	uint64_t size;
};

static uint64_t address_at(const struct object_section *section, const uint8_t *offset)
{
	struct cursor in = cursor_over(offset, 4);

	return section->elf_addr + (int32_t)cursor_u32(&in);
}

/* The last function that .eh_frame_hdr lists at or below the address; zeros if there is none. */
static struct unwind_range unwind_range_below(struct object *object, uint64_t elf_addr)
{
	struct object_section section = { 0 };
	struct unwind_range range = { 0 };
	uint32_t size = 0;

	object_section(object, ".eh_frame_hdr", &section);
	struct cursor in = cursor_over(section.bytes, section.size);

	if (cursor_u32(&in) != USUAL_EH_FRAME_HDR || !cursor_take(&in, 8))
		return range;

	/* Each row is two offsets: to a function's start, and to its entry in .eh_frame. */
	size_t count = BINARY_SEARCH(row, 0, cursor_left(&in) / 8,
				     address_at(&section, in.at + row * 8) <= elf_addr);

	if (!count)
		return range;
	range.start = address_at(&section, in.at + count * 8 - 8);

	uint64_t entry_addr = address_at(&section, in.at + count * 8 - 4);

	/* An entry begins with its length, its CIE, its start and its size. */
	if (object_read(object, entry_addr + 12, &size, sizeof(size)) == sizeof(size))
		range.size = size;
	return range;
}

static bool share_a_section(const struct object *object, uint64_t low_addr, uint64_t high_addr)
{
	const struct section_header *section;

	for (size_t i = 0; (section = object_section_header_at(object, i)); i++)
		if (section->is_executable && low_addr - section->elf_addr < section->size)
			return high_addr - section->elf_addr < section->size;
	return false;
}

bool symbol_table_find_unsized(struct symbol_table *table, struct object *object, uint64_t elf_addr,
			       struct symbol *symbol)
{
	size_t count = COUNT_UP_TO(&table->entries, elf_addr);

	if (!count)
		return false;
	uint64_t start = table->entries.items[count - 1].elf_addr;

	if (symbol_table_find(table, start, symbol))
		return false;
	struct unwind_range range = unwind_range_below(object, elf_addr);
	bool reaches = elf_addr == start;

	if (range.start == start)
		reaches |= elf_addr - start < range.size;
	else if (range.start < start)
		reaches |= table->lists_static_functions && share_a_section(object, start, elf_addr);
	return reaches && choose_alias(table, count - 1, 0, symbol);
}

void symbol_table_read_names(struct symbol_table *table)
{
	for (size_t i = 0; i < table->source_count; i++)
		lazy_section_load(table->strings[i], 0, MAX_NAME_BYTES_READ_AHEAD);
}

void symbol_table_free(struct symbol_table *table)
{
	for (size_t i = 0; i < table->source_count; i++)
		lazy_section_free(table->strings[i]);
	VEC_FREE(&table->entries);
}
