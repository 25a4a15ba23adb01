/* Reads Python objects from a running target. They may change meanwhile, so any answer may be 0 or NULL. */
#pragma once

#include "host/target_memory.h"
#include "runtimes/python/layout.h"
#include "runtimes/witness.h"

struct python_reader {
	const struct python_layout *layout;
	struct target_memory *memory;
	uint64_t entries_left; /* how many entries of dicts may still be looked at */
	witness_list *witness; /* gets the words that lead to an item or an attribute; or NULL */
};

/* A str as UTF-8, cut after RUNTIME_TEXT_SIZE bytes. The caller frees it. */
char *python_string(struct python_reader *reader, uint64_t string);

/* For an ASCII text. */
bool python_string_equals(struct python_reader *reader, uint64_t string, const char *wanted);

/* dict[key], for an ASCII key. */
uint64_t python_dict_item(struct python_reader *reader, uint64_t dict, const char *key);

/* The value of the first key whose hash is from `least` to `most`. A positive int is its own hash. */
uint64_t python_dict_item_by_hash(struct python_reader *reader, uint64_t dict, uint64_t least, uint64_t most);

/* An attribute that an instance of a Python class has itself. */
uint64_t python_attribute(struct python_reader *reader, uint64_t instance, const char *name);
