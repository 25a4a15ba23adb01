/* Weights added up by a key. Zero is empty. */
#pragma once

#include "base/interner.h"

struct tally_entry {
	uint64_t key;
	double weight;
};

/* Read it as a VEC. */
struct tally {
	struct tally_entry *items;
	size_t len;
	size_t capacity;
	struct id_index index;
	double total;
};

/* Returns the key's weight so far. */
double tally_add(struct tally *tally, uint64_t key, double weight);

/* The heaviest first. Nothing may be added afterwards. */
void tally_sort(struct tally *tally);
void tally_free(struct tally *tally);
