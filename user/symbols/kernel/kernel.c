#include "symbols/kernel/kernel.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/interner.h"
#include "base/search.h"
#include "object/build_id.h"
#include "symbols/fields.h"
#include "symbols/kernel/bpf_sizes.h"

#define KALLSYMS_READ_BYTES (64u << 10)
#define MAX_SMALL_FILE_BYTES (1u << 20)
#define MAX_ADDED (1u << 16)
#define MIN_PAGE 4096
#define MAX_FUNCTION (256u << 10)
#define MODULE_CHECK_INTERVAL_NS NS_PER_SECOND

/* The first two that are interned. */
enum {
	MODULE_CORE,
	MODULE_BPF
};

struct entry {
	uint64_t runtime_addr;
	const char *name; /* NULL: something that is no function starts here */
	uint32_t size;    /* until the table is sorted, the position in kallsyms */
	uint32_t module;
};

typedef VEC(struct entry) entries;

struct kernel_symbols {
	char *root;
	struct kernel_core core;
	entries listed;
	entries added; /* sorted; none overlap */
	struct arena names;
	struct interner strings; /* modules, and the names that were added */
	char *build_id;
	uint64_t text_start;
	uint64_t modules_hash;
	uint64_t modules_checked_ns;
	bool is_loaded;
	bool has_core; /* its names are kept when the modules change */
	bool has_bpf_sizes;
};

struct kernel_symbols *kernel_symbols_new(const char *root)
{
	struct kernel_symbols *symbols = NEW(struct kernel_symbols);

	symbols->core.root = symbols->root = xstrdup(root);
	interner_add(&symbols->strings, "");
	interner_add(&symbols->strings, "bpf");
	return symbols;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	kernel_core_free(&symbols->core);
	VEC_FREE(&symbols->listed);
	VEC_FREE(&symbols->added);
	arena_free(&symbols->names);
	interner_free(&symbols->strings);
	free(symbols->build_id);
	free(symbols->root);
	free(symbols);
}

static void read_small_file(const struct kernel_symbols *symbols, const char *path, struct buffer *content)
{
	AUTO_FREE char *whole = xasprintf("%s%s", symbols->root, path);

	buffer_read_path(content, whole, MAX_SMALL_FILE_BYTES);
}

/* Hashes only the modules' names and addresses, because their use counts change all the time. */
static uint64_t hash_modules(const struct kernel_symbols *symbols)
{
	CLEANUP(buffer_free) struct buffer list = { 0 };
	struct cursor line;
	uint64_t hash = 0;

	read_small_file(symbols, "/proc/modules", &list);
	for (struct cursor in = cursor_over(list.data, list.len); field_next_line(&in, &line);) {
		for (size_t column = 0; cursor_left(&line); column++) {
			struct cursor word = field_next_word(&line);

			if (!column || field_starts_with(word, "0x"))
				hash = hash_bytes(word.at, cursor_left(&word), hash);
		}
	}
	return hash;
}

/* "ffffffffc0001000 t name\t[module]" */
static void add_line(struct kernel_symbols *symbols, struct cursor line)
{
	struct entry entry = { .size = symbols->listed.len };

	if (!field_parse_hex(field_next_word(&line), &entry.runtime_addr) || !entry.runtime_addr)
		return;
	struct cursor type = field_next_word(&line), name = field_next_word(&line),
		      module = field_next_word(&line);
	uint8_t letter = cursor_u8(&type) | ('a' - 'A');
	bool is_code = (letter == 't' || letter == 'w') && cursor_left(&name);

	if (cursor_left(&module) > 2)
		entry.module = interner_add_bytes(&symbols->strings, module.at + 1, cursor_left(&module) - 2);
	/* Padding before a function, and arm64's marks for code and data. */
	if ((entry.module == MODULE_CORE && symbols->has_core) || field_starts_with(name, "__pfx_") ||
	    field_starts_with(name, "$"))
		return;
	if (field_equals(name, "_text") || (!symbols->text_start && field_equals(name, "_stext")))
		symbols->text_start = entry.runtime_addr;
	if (is_code && !field_equals(name, "_etext") && !field_equals(name, "_einittext"))
		entry.name = arena_copy(&symbols->names, name.at, cursor_left(&name));
	else if (entry.module == MODULE_CORE && symbols->listed.len && !VEC_LAST(&symbols->listed).name)
		return; /* the core comes sorted, so one mark serves a whole run of data */
	VEC_PUSH(&symbols->listed, entry);
}

static void read_kallsyms(struct kernel_symbols *symbols)
{
	AUTO_FREE char *path = xasprintf("%s/proc/kallsyms", symbols->root);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	AUTO_FREE uint8_t *piece = xmalloc(KALLSYMS_READ_BYTES);
	size_t kept = 0;
	ssize_t got;

	while (fd >= 0 && (got = read(fd, piece + kept, KALLSYMS_READ_BYTES - kept)) > 0) {
		struct cursor in = cursor_over(piece, kept + got), line;

		while (field_next_line(&in, &line))
			add_line(symbols, line);
		kept = cursor_left(&in) % KALLSYMS_READ_BYTES;
		memmove(piece, in.at, kept);
	}
}

/* Of several names for one address, the kernel lists the best first. */
static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	if (a->runtime_addr != b->runtime_addr)
		return COMPARE(a->runtime_addr, b->runtime_addr);
	return !a->name != !b->name ? COMPARE(!a->name, !b->name) : COMPARE(a->size, b->size);
}

/* kallsyms has no sizes. A function reaches to the next symbol of its module; the last one, whose end is
 * unknown, is trusted only within its page, which no other module shares. */
static uint32_t infer_size(const struct entry *entry, const struct entry *next)
{
	uint64_t to_page_end = MIN_PAGE - entry->runtime_addr % MIN_PAGE;
	uint64_t gap = next ? next->runtime_addr - entry->runtime_addr : UINT64_MAX;

	if (next && next->module == entry->module && gap <= MAX_FUNCTION &&
	    (entry->module == MODULE_CORE || (next->name && entry->module != MODULE_BPF)))
		return gap;
	return MIN(gap, to_page_end);
}

/* The core comes sorted and is nearly all of the list, so only what the rest overlaps is sorted. */
static void sort_entries(entries *all, size_t first)
{
	uint64_t lowest = UINT64_MAX;

	for (size_t i = first + 1; i < all->len; i++)
		if (all->items[i - 1].runtime_addr > all->items[i].runtime_addr)
			lowest = MIN(lowest, all->items[i].runtime_addr);
	while (first < all->len && all->items[first].runtime_addr < lowest)
		first++;
	if (first < all->len)
		qsort(all->items + first, all->len - first, sizeof(struct entry), compare_entries);
}

/* Sorts the entries from `first` on, and leaves one for each function, with its size. */
static void finish_entries(entries *all, size_t first)
{
	size_t kept = first;

	sort_entries(all, first);
	for (size_t i = first, next; i < all->len; i = next) {
		struct entry entry = all->items[i];

		for (next = i + 1; next < all->len && all->items[next].runtime_addr == entry.runtime_addr;
		     next++)
			if (!entry.name)
				entry = all->items[next];
		entry.size = infer_size(&entry, next < all->len ? &all->items[next] : NULL);
		if (entry.name)
			all->items[kept++] = entry;
	}
	all->len = kept;
}

static void load(struct kernel_symbols *symbols)
{
	size_t core = 0;

	VEC_EACH(entry, &symbols->listed)
		if (entry->module == MODULE_CORE)
			symbols->listed.items[core++] = *entry;
	symbols->listed.len = core;
	symbols->has_core = core;
	symbols->modules_hash = hash_modules(symbols);
	symbols->modules_checked_ns = monotonic_ns();
	read_kallsyms(symbols);
	finish_entries(&symbols->listed, core);
	if (core)
		VEC_SORT(&symbols->listed, compare_addresses);
	symbols->is_loaded = true;
	symbols->has_bpf_sizes = false;
}

void kernel_symbols_set_describer(struct kernel_symbols *symbols, kernel_describer *describe, void *context)
{
	symbols->core.describe = describe;
	symbols->core.context = context;
}

static void load_once(struct kernel_symbols *symbols)
{
	if (!symbols->is_loaded)
		load(symbols);
}

static struct entry *find_entry(const entries *all, uint64_t runtime_addr)
{
	size_t count = COUNT_UP_TO(all, runtime_addr);
	struct entry *entry = count ? &all->items[count - 1] : NULL;

	return entry && runtime_addr - entry->runtime_addr < entry->size ? entry : NULL;
}

static void set_bpf_size(void *context, uint64_t runtime_addr, uint32_t size)
{
	struct entry *entry = find_entry(context, runtime_addr);

	if (entry && entry->runtime_addr == runtime_addr)
		entry->size = size;
}

/* Since the last look, or since kallsyms was read. */
static bool have_modules_changed(struct kernel_symbols *symbols)
{
	uint64_t known = symbols->modules_hash;

	symbols->modules_hash = hash_modules(symbols);
	symbols->modules_checked_ns = monotonic_ns();
	return symbols->modules_hash != known;
}

static bool is_module_check_due(const struct kernel_symbols *symbols)
{
	return monotonic_ns() - symbols->modules_checked_ns > MODULE_CHECK_INTERVAL_NS;
}

static bool find_described(struct kernel_symbols *symbols, uint64_t runtime_addr,
			   struct kernel_symbol *symbol)
{
	if (!kernel_core_lookup(&symbols->core, runtime_addr, symbol))
		return false;
	if (!*symbol->module || !is_module_check_due(symbols) || !have_modules_changed(symbols))
		return true;
	kernel_core_forget(&symbols->core);
	return kernel_core_lookup(&symbols->core, runtime_addr, symbol);
}

static const struct entry *find_listed(struct kernel_symbols *symbols, uint64_t runtime_addr)
{
	const struct entry *entry = find_entry(&symbols->listed, runtime_addr);

	if (entry && entry->module == MODULE_CORE)
		return entry;
	if ((!entry || is_module_check_due(symbols)) && have_modules_changed(symbols))
		load(symbols);
	/* BPF programs share their pages with code that has no symbol, such as seccomp filters. */
	if (!symbols->has_bpf_sizes && !*symbols->root && symbols->listed.len) {
		symbols->has_bpf_sizes = true;
		bpf_sizes_each(set_bpf_size, &symbols->listed);
	}
	return find_entry(&symbols->listed, runtime_addr);
}

bool kernel_symbols_lookup(struct kernel_symbols *symbols, uint64_t runtime_addr,
			   struct kernel_symbol *symbol)
{
	const struct entry *entry = find_entry(&symbols->added, runtime_addr);

	if (!entry && find_described(symbols, runtime_addr, symbol))
		return symbol->name;
	if (!entry) {
		load_once(symbols);
		entry = find_listed(symbols, runtime_addr);
	}
	if (entry)
		*symbol = (struct kernel_symbol){ .name = entry->name,
						  .module = interner_text(&symbols->strings, entry->module),
						  .runtime_addr = entry->runtime_addr,
						  .size = entry->size };
	return entry;
}

void kernel_symbols_add(struct kernel_symbols *symbols, uint64_t runtime_addr, uint32_t size,
			const char *name)
{
	entries *added = &symbols->added;

	if (!size || size > UINT64_MAX - runtime_addr)
		return;
	size_t after = COUNT_UP_TO(added, runtime_addr + size - 1), first = after;

	while (first && added->items[first - 1].runtime_addr + added->items[first - 1].size > runtime_addr)
		first--;
	if (first == after && added->len >= MAX_ADDED)
		return;
	VEC_RESERVE(added, added->len + 1);
	memmove(added->items + first + 1, added->items + after, (added->len - after) * sizeof(struct entry));
	added->len = added->len + 1 - (after - first);
	added->items[first] = (struct entry){ .runtime_addr = runtime_addr,
					      .name = interner_text(&symbols->strings,
								    interner_add(&symbols->strings, name)),
					      .size = size,
					      .module = strncmp(name, "bpf_", 4) ? MODULE_CORE : MODULE_BPF };
}

const char *kernel_symbols_build_id(struct kernel_symbols *symbols)
{
	CLEANUP(buffer_free) struct buffer notes = { 0 };

	if (!symbols->build_id) {
		read_small_file(symbols, "/sys/kernel/notes", &notes);
		symbols->build_id = build_id_in_notes(cursor_over(notes.data, notes.len), 4);
	}
	return symbols->build_id ? symbols->build_id : "";
}

uint64_t kernel_symbols_text_start(struct kernel_symbols *symbols)
{
	if (kernel_core_text_start(&symbols->core))
		return symbols->core.text_start;
	load_once(symbols);
	return symbols->text_start;
}

struct symbol_note kernel_symbols_note(const struct kernel_symbols *symbols)
{
	if (!symbols->is_loaded || symbols->listed.len)
		return (struct symbol_note){ 0 };
	return (struct symbol_note){
		"hides the addresses in /proc/kallsyms",
		"set the sysctl kernel.kptr_restrict to 1 or less, and run ebprof with CAP_SYSLOG", true
	};
}
