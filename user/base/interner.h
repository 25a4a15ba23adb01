/* Dense ids for distinct values, in order of first sight: for strings, and for fixed-size records. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

/* Finds an item's position in an array that lies elsewhere. Zero is empty. */
struct id_index {
	struct id_slot *slots;
	size_t capacity;
};

void id_index_free(struct id_index *index);

/* Returns the position of the item whose first `key_size` bytes equal `key`. If there is none, returns `len`
 * and notes that position, which the caller must then fill. */
uint32_t id_index_claim(struct id_index *index, const void *items, size_t len, size_t item_size,
			const void *key, size_t key_size);

/* Whether id_index_claim() would find an item. */
bool id_index_has(const struct id_index *index, const void *items, size_t item_size, const void *key,
		  size_t key_size);

/*
 * A vector of distinct records: read it as a VEC. Keys are compared as bytes, so they must have no padding.
 */
#define INTERNED(type)                 \
	struct {                       \
		type *items;           \
		size_t len;            \
		size_t capacity;       \
		struct id_index index; \
	}

/* The id of the record that begins with the same `key_size` bytes as `*record`, which is added if new. */
#define INTERN_BY_PREFIX(set, record, key_size)                                                          \
	({                                                                                               \
		const __typeof__(*(set)->items) *record_ = (record);                                     \
		uint32_t id_ = id_index_claim(&(set)->index, (set)->items, (set)->len, sizeof(*record_), \
					      record_, (key_size));                                      \
		if (id_ == (set)->len)                                                                   \
			VEC_PUSH(set, *record_);                                                         \
		id_;                                                                                     \
	})

#define INTERN(set, record) INTERN_BY_PREFIX(set, record, VEC_ITEM_SIZE(set))

#define INTERNED_HAS(set, key, key_size) \
	id_index_has(&(set)->index, (set)->items, VEC_ITEM_SIZE(set), key, key_size)

#define INTERNED_FREE(set)                    \
	do {                                  \
		VEC_FREE(set);                \
		id_index_free(&(set)->index); \
	} while (0)

struct interned_string {
	const char *text; /* NUL-terminated; never moves */
	size_t len;
};

/* Distinct byte strings. Zero is empty. */
struct interner {
	VEC(struct interned_string) strings;
	struct id_index index;
	struct arena arena;
};

uint32_t interner_add_bytes(struct interner *interner, const void *bytes, size_t len);

static inline uint32_t interner_add(struct interner *interner, const char *text)
{
	return interner_add_bytes(interner, text, strlen(text));
}

static inline const char *interner_text(const struct interner *interner, uint32_t id)
{
	return interner->strings.items[id].text;
}

void interner_free(struct interner *interner);
