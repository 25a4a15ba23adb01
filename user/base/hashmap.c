#include "base/hashmap.h"

static void grow(struct hashmap *map)
{
	struct hashmap old = *map;

	map->capacity = old.capacity ? old.capacity * 2 : 16;
	map->entries = xcalloc(map->capacity, sizeof(*map->entries));
	HASHMAP_EACH(entry, &old)
		*hashmap_probe(map, entry->key) = *entry;
	free(old.entries);
}

void hashmap_put(struct hashmap *map, uint64_t key, uint64_t number)
{
	if (!number) {
		hashmap_remove(map, key);
		return;
	}
	if (map->len * 4 >= map->capacity * 3)
		grow(map);

	struct hashmap_entry *entry = hashmap_probe(map, key);

	map->len += !entry->number;
	entry->key = key;
	entry->number = number;
}

void hashmap_put_pointer(struct hashmap *map, uint64_t key, const void *pointer)
{
	hashmap_put(map, key, (uintptr_t)pointer);
}

void hashmap_remove(struct hashmap *map, uint64_t key)
{
	if (!hashmap_get(map, key))
		return;

	size_t mask = map->capacity - 1;
	size_t hole = hashmap_probe(map, key) - map->entries;

	/* Later entries of the run move back, so that no probe meets a gap before its key. */
	for (size_t at = (hole + 1) & mask; map->entries[at].number; at = (at + 1) & mask) {
		size_t home = hash_word(map->entries[at].key) & mask;

		if (((at - home) & mask) >= ((at - hole) & mask)) {
			map->entries[hole] = map->entries[at];
			hole = at;
		}
	}
	map->entries[hole].number = 0;
	map->len--;
}

void hashmap_free(struct hashmap *map)
{
	free(map->entries);
	*map = (struct hashmap){ 0 };
}

struct hashmap_entry *hashmap_next(const struct hashmap *map, struct hashmap_entry *entry)
{
	for (size_t at = entry ? entry - map->entries + 1 : 0; at < map->capacity; at++)
		if (map->entries[at].number)
			return &map->entries[at];
	return NULL;
}
