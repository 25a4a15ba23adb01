/*
 * A hash map from a 64-bit key to a non-zero number or pointer. A zeroed map is empty, and an absent key has
 * the value 0.
 */
#pragma once

#include "base/alloc.h"
#include "base/hash.h"

struct hashmap_entry {
	uint64_t key;
	union {
		uint64_t number;
		void *pointer;
	};
};

struct hashmap {
	struct hashmap_entry *entries;
	size_t capacity;
	size_t len;
};

/* The entry that holds `key`, or the free one where it would go. The map must have a capacity. */
static inline struct hashmap_entry *hashmap_probe(const struct hashmap *map, uint64_t key)
{
	size_t at = hash_word(key) & (map->capacity - 1);

	while (map->entries[at].number && map->entries[at].key != key)
		at = (at + 1) & (map->capacity - 1);
	return &map->entries[at];
}

static inline uint64_t hashmap_get(const struct hashmap *map, uint64_t key)
{
	return map->len ? hashmap_probe(map, key)->number : 0;
}

static inline void *hashmap_get_pointer(const struct hashmap *map, uint64_t key)
{
	return map->len ? hashmap_probe(map, key)->pointer : NULL;
}

/* Sets or replaces the value. Putting 0 removes the key. */
void hashmap_put(struct hashmap *map, uint64_t key, uint64_t number);
void hashmap_put_pointer(struct hashmap *map, uint64_t key, const void *pointer);
void hashmap_remove(struct hashmap *map, uint64_t key);

/* Empties the map and releases its memory. It may be used again. */
void hashmap_free(struct hashmap *map);

/* The first entry in use after `entry` (NULL: from the start), or NULL. */
struct hashmap_entry *hashmap_next(const struct hashmap *map, struct hashmap_entry *entry);

/* The body must not add or remove keys. */
#define HASHMAP_EACH(entry, map) \
	for (struct hashmap_entry *entry = hashmap_next(map, NULL); entry; entry = hashmap_next(map, entry))
