#include "symbols/jit/code.h"

#include "base/search.h"

#define STRETCH_BITS 13
#define MAX_CODE (256u << 20)
#define MAX_LINKS (2u << 20)
#define MAX_STRING_BYTES (128u << 20)
#define MAX_STRING 4096
#define MAX_RENEWAL_STEPS 512
/* Withdrawn entries still name earlier samples. This many are kept, or as many as there are current ones. */
#define MIN_KEPT_WITHDRAWN 16384

/* What the interner spends on a string besides its bytes. */
#define STRING_OVERHEAD 32

struct jit_link {
	uint32_t code;
	uint32_t older; /* from 1 */
};

uint32_t jit_codes_keep_string(struct jit_codes *codes, const void *bytes, size_t size)
{
	size_t known = codes->strings.strings.len;

	codes->is_full |= codes->string_bytes > MAX_STRING_BYTES;
	size = codes->is_full ? 0 : MIN(size, MAX_STRING);
	uint32_t id = interner_add_bytes(&codes->strings, bytes, size);

	if (id == known)
		codes->string_bytes += size + STRING_OVERHEAD;
	return id;
}

bool jit_codes_add(struct jit_codes *codes, struct jit_code code)
{
	codes->is_full |= codes->links.len > MAX_LINKS;
	if (codes->is_full || !code.size || code.size > MAX_CODE ||
	    code.size > UINT64_MAX - code.runtime_addr)
		return false;
	uint64_t last = (code.runtime_addr + code.size - 1) >> STRETCH_BITS;

	for (uint64_t stretch = code.runtime_addr >> STRETCH_BITS; stretch <= last; stretch++) {
		VEC_PUSH(&codes->links,
			 (struct jit_link){ codes->all.len, hashmap_get(&codes->newest_links, stretch) });
		hashmap_put(&codes->newest_links, stretch, codes->links.len);
	}
	VEC_PUSH(&codes->all, code);
	return true;
}

static void forget_withdrawn(struct jit_codes *codes, uint64_t seen_ns)
{
	struct jit_codes kept = { .forgotten_ns = seen_ns };

	VEC_EACH(code, &codes->all) {
		if (code->is_withdrawn || codes->is_full)
			continue;

		const char *name = interner_text(&codes->strings, code->name);

		code->name = jit_codes_keep_string(&kept, name, strlen(name));
		code->line_count = 0;
		jit_codes_add(&kept, *code);
	}
	jit_codes_free(codes);
	*codes = kept;
}

static uint64_t key_of(const struct jit_code *code)
{
	return hash_word(code->runtime_addr) ^ pack_pair(code->size, code->name);
}

void jit_codes_withdraw(struct jit_codes *codes, uint64_t seen_ns)
{
	size_t withdrawn = 0;

	VEC_EACH(code, &codes->all)
		withdrawn += code->is_withdrawn;
	if (codes->is_full || (withdrawn > MIN_KEPT_WITHDRAWN && withdrawn >= codes->all.len - withdrawn))
		forget_withdrawn(codes, seen_ns);
	hashmap_free(&codes->renewable);
	for (size_t i = 0; i < codes->all.len; i++) {
		struct jit_code *code = &codes->all.items[i];

		if (code->until_ns != UINT64_MAX)
			continue;
		code->is_withdrawn = true;
		code->until_ns = seen_ns;
		hashmap_put(&codes->renewable, key_of(code), i + 1);
	}
}

/* Looks only at the entry's start, and says yes if the search is long. */
static bool is_covered_later(const struct jit_codes *codes, uint64_t position)
{
	uint64_t runtime_addr = codes->all.items[position - 1].runtime_addr;
	uint32_t next = hashmap_get(&codes->newest_links, runtime_addr >> STRETCH_BITS);

	for (int steps = 0; next && steps < MAX_RENEWAL_STEPS; steps++) {
		const struct jit_link *link = &codes->links.items[next - 1];
		const struct jit_code *code = &codes->all.items[link->code];

		if (runtime_addr - code->runtime_addr < code->size)
			return link->code != position - 1;
		next = link->older;
	}
	return true;
}

bool jit_codes_renew(struct jit_codes *codes, const struct jit_code *code)
{
	uint64_t position = hashmap_get(&codes->renewable, key_of(code));
	struct jit_code *old = position ? &codes->all.items[position - 1] : NULL;

	if (!old || !old->is_withdrawn || old->runtime_addr != code->runtime_addr || old->size != code->size)
		return false;
	/*
	 * Order decides among entries that overlap, so this one must not fall behind one that came before it.
	 */
	if (is_covered_later(codes, position))
		return false;
	old->is_withdrawn = false;
	old->until_ns = UINT64_MAX;
	return true;
}

const struct jit_code *jit_codes_next(const struct jit_codes *codes, uint64_t runtime_addr,
				      uint32_t *position)
{
	uint32_t next = *position ? codes->links.items[*position - 1].older
				  : hashmap_get(&codes->newest_links, runtime_addr >> STRETCH_BITS);

	for (; next; next = codes->links.items[next - 1].older) {
		const struct jit_code *code = &codes->all.items[codes->links.items[next - 1].code];

		if (runtime_addr - code->runtime_addr < code->size) {
			*position = next;
			return code;
		}
	}
	return NULL;
}

const struct jit_line *jit_codes_line(const struct jit_codes *codes, const struct jit_code *code,
				      uint64_t offset)
{
	if (!code->line_count)
		return NULL;
	const struct jit_line *lines = codes->lines.items + code->first_line;
	size_t count = BINARY_SEARCH(i, 0, code->line_count, lines[i].offset <= offset);

	return count ? &lines[count - 1] : NULL;
}

void jit_codes_free(struct jit_codes *codes)
{
	VEC_FREE(&codes->all);
	VEC_FREE(&codes->lines);
	VEC_FREE(&codes->links);
	interner_free(&codes->strings);
	hashmap_free(&codes->newest_links);
	hashmap_free(&codes->renewable);
}
