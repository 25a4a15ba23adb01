/* Feeds the analysis with bytes and function symbols. Pieces are fixed, so answers do not depend on order. */
#include "unwind/infer/code_cache.h"

#include <pthread.h>

#include "base/hashmap.h"
#include "base/search.h"
#include "object/elf_symbols.h"
#include "object/object.h"

/* A span that is only ever analysed where samples fall has small pieces. */
#define ANALYSED_PIECE_BYTES (256U << 10)
#define SMALL_PIECE_SIZE (8U << 10)
/* Read on either side of a piece, for the functions that reach into it. */
#define MARGIN_SIZE (48U << 10)
#define SMALL_MARGIN_SIZE (6U << 10)
#define MAX_UNREACHED_SIZE (SMALL_PIECE_SIZE / 8)
/* Less than this is start-up stubs, which are not worth reading the symbol tables for. */
#define MIN_SIZE_FOR_SYMBOLS 512

struct code_cache {
	const struct machine *machine;
	struct object *object;
	const struct spans *spans;

	pthread_mutex_t pieces_lock;
	struct hashmap pieces; /* start to struct code_rules */

	pthread_mutex_t entries_lock;
	bool has_entries;
	VEC(uint64_t) entries; /* ascending; never changes once has_entries is set */
};

struct symbol_walk {
	struct code_cache *cache;
	struct lazy_section *names;
};

struct code_cache *code_cache_new(const struct machine *machine, struct object *object,
				  const struct spans *spans)
{
	struct code_cache *cache = NEW(struct code_cache);

	cache->machine = machine;
	cache->object = object;
	cache->spans = spans;
	pthread_mutex_init(&cache->pieces_lock, NULL);
	pthread_mutex_init(&cache->entries_lock, NULL);
	return cache;
}

static void free_piece(struct code_rules *rules)
{
	code_rules_free(rules);
	free(rules);
}

void code_cache_free(struct code_cache *cache)
{
	if (!cache)
		return;
	HASHMAP_EACH(entry, &cache->pieces)
		free_piece(entry->pointer);
	hashmap_free(&cache->pieces);
	VEC_FREE(&cache->entries);
	pthread_mutex_destroy(&cache->pieces_lock);
	pthread_mutex_destroy(&cache->entries_lock);
	free(cache);
}

static void add_entry(void *context, const Elf64_Sym *symbol)
{
	struct symbol_walk *walk = context;

	if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF)
		return;
	const struct span *span = spans_find(walk->cache->spans, symbol->st_value);

	if (!span || span->source != SPAN_CODE)
		return;
	if (ELF64_ST_BIND(symbol->st_info) == STB_LOCAL) {
		const char *name = lazy_section_string(walk->names, symbol->st_name);

		/* The cold part of a function runs in that function's frame. */
		if (!name || strstr(name, ".cold") || strstr(name, ".__part."))
			return;
	}
	VEC_PUSH(&walk->cache->entries, symbol->st_value);
}

static bool load_entries(struct code_cache *cache)
{
	pthread_mutex_lock(&cache->entries_lock);
	if (!cache->has_entries) {
		const char *table = object_section_header(cache->object, ".symtab") ? ".symtab" : ".dynsym";
		struct symbol_walk walk = { cache, object_open_section(cache->object,
								       elf_symbols_strings_name(table)) };

		cache->entries.len = 0;
		elf_symbols_each_entry(cache->object, table, add_entry, &walk);
		lazy_section_free(walk.names);
		VEC_SORT(&cache->entries, compare_addresses);
		cache->has_entries = object_is_readable(cache->object);
	}
	bool has_entries = cache->has_entries;

	pthread_mutex_unlock(&cache->entries_lock);
	return has_entries;
}

static size_t first_entry_from(const struct code_cache *cache, uint64_t elf_addr)
{
	return BINARY_SEARCH(i, 0, cache->entries.len, cache->entries.items[i] < elf_addr);
}

static bool is_huge(struct address_range span)
{
	return span.end - span.start > MAX_CODE_IN_TABLE;
}

struct address_range code_cache_piece(struct address_range span, uint64_t elf_addr)
{
	uint64_t size = is_huge(span) ? SMALL_PIECE_SIZE : ANALYSED_PIECE_BYTES;
	uint64_t start = elf_addr - (elf_addr - span.start) % size;

	return (struct address_range){ start, MIN(start + size, span.end) };
}

static struct code_rules *analyse_with_margin(struct code_cache *cache, struct address_range span,
					      struct address_range piece, uint64_t margin)
{
	struct code_input input = {
		.machine = cache->machine,
		.whole = span,
		.read = { piece.start - MIN(piece.start - span.start, margin),
			  MIN(piece.end + margin, span.end) },
		.wanted = piece,
		.program_entry = object_facts(cache->object)->entry_elf_addr,
	};
	size_t size = input.read.end - input.read.start;
	AUTO_FREE uint8_t *bytes = xmalloc(size);

	if (object_read(cache->object, input.read.start, bytes, size) != size)
		return NULL;
	input.bytes = bytes;
	if (size >= MIN_SIZE_FOR_SYMBOLS) {
		if (!load_entries(cache))
			return NULL;
		size_t first = first_entry_from(cache, input.read.start);

		input.entry_count = first_entry_from(cache, input.read.end) - first;
		input.entries = input.entry_count ? &cache->entries.items[first] : NULL;
	}
	struct code_rules *rules = NEW(struct code_rules);

	code_analyse(&input, rules);
	return rules;
}

/* Much unreached code is likely to be the middle of a function that is longer than the small margin. */
static struct code_rules *analyse(struct code_cache *cache, struct address_range span,
				  struct address_range piece)
{
	struct code_rules *rules =
		is_huge(span) ? analyse_with_margin(cache, span, piece, SMALL_MARGIN_SIZE) : NULL;

	if (rules && rules->unreached_size <= MAX_UNREACHED_SIZE)
		return rules;
	if (rules)
		free_piece(rules);
	return analyse_with_margin(cache, span, piece, MARGIN_SIZE);
}

/* Returns what the cache has for the piece, after giving it `offered` if it had nothing. Takes `offered`. */
static const struct code_rules *exchange(struct code_cache *cache, uint64_t start, struct code_rules *offered)
{
	pthread_mutex_lock(&cache->pieces_lock);
	struct code_rules *kept = hashmap_get_pointer(&cache->pieces, start);

	if (offered && kept)
		free_piece(offered);
	else if (offered)
		hashmap_put_pointer(&cache->pieces, start, kept = offered);
	pthread_mutex_unlock(&cache->pieces_lock);
	return kept;
}

const struct code_rules *code_cache_get(struct code_cache *cache, struct address_range span,
					uint64_t elf_addr)
{
	struct address_range piece = code_cache_piece(span, elf_addr);
	const struct code_rules *rules = exchange(cache, piece.start, NULL);

	return rules ? rules : exchange(cache, piece.start, analyse(cache, span, piece));
}
