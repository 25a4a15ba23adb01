#include "base/interner.h"

#include "base/hash.h"

struct id_slot {
	uint32_t hash;
	uint32_t id_plus_one;
};

void id_index_free(struct id_index *index)
{
	free(index->slots);
	*index = (struct id_index){ 0 };
}

static void make_room(struct id_index *index, size_t len)
{
	if (len * 4 < index->capacity * 3)
		return;

	struct id_index old = *index;

	index->capacity = old.capacity ? old.capacity * 2 : 16;
	index->slots = xcalloc(index->capacity, sizeof(*index->slots));
	for (size_t from = 0; from < old.capacity; from++) {
		size_t to = old.slots[from].hash & (index->capacity - 1);

		if (!old.slots[from].id_plus_one)
			continue;
		while (index->slots[to].id_plus_one)
			to = (to + 1) & (index->capacity - 1);
		index->slots[to] = old.slots[from];
	}
	free(old.slots);
}

/* The next slot from `*at` on that is free or has this hash. */
static struct id_slot *next_candidate(const struct id_index *index, uint32_t hash, size_t *at)
{
	for (;;) {
		struct id_slot *slot = &index->slots[(*at)++ & (index->capacity - 1)];

		if (!slot->id_plus_one || slot->hash == hash)
			return slot;
	}
}

uint32_t id_index_claim(struct id_index *index, const void *items, size_t len, size_t item_size,
			const void *key, size_t key_size)
{
	uint32_t hash = hash_bytes(key, key_size, 0);

	make_room(index, len);
	for (size_t at = hash;;) {
		struct id_slot *slot = next_candidate(index, hash, &at);

		if (!slot->id_plus_one) {
			*slot = (struct id_slot){ hash, len + 1 };
			return len;
		}
		if (!memcmp((const char *)items + (slot->id_plus_one - 1) * item_size, key, key_size))
			return slot->id_plus_one - 1;
	}
}

bool id_index_has(const struct id_index *index, const void *items, size_t item_size, const void *key,
		  size_t key_size)
{
	uint32_t hash = hash_bytes(key, key_size, 0);

	for (size_t at = hash; index->capacity;) {
		const struct id_slot *slot = next_candidate(index, hash, &at);

		if (!slot->id_plus_one)
			break;
		if (!memcmp((const char *)items + (slot->id_plus_one - 1) * item_size, key, key_size))
			return true;
	}
	return false;
}

uint32_t interner_add_bytes(struct interner *interner, const void *bytes, size_t len)
{
	uint32_t hash = hash_bytes(bytes, len, 0);

	make_room(&interner->index, interner->strings.len);
	for (size_t at = hash;;) {
		struct id_slot *slot = next_candidate(&interner->index, hash, &at);

		if (!slot->id_plus_one) {
			struct interned_string added = { arena_copy(&interner->arena, bytes, len), len };

			VEC_PUSH(&interner->strings, added);
			*slot = (struct id_slot){ hash, interner->strings.len };
			return slot->id_plus_one - 1;
		}

		const struct interned_string *known = &interner->strings.items[slot->id_plus_one - 1];

		if (known->len == len && (!len || !memcmp(known->text, bytes, len)))
			return slot->id_plus_one - 1;
	}
}

void interner_free(struct interner *interner)
{
	VEC_FREE(&interner->strings);
	id_index_free(&interner->index);
	arena_free(&interner->arena);
}
