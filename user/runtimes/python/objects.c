#include "runtimes/python/objects.h"

#include <string.h>

#define WORD sizeof(uint64_t)

/* In a type's flags. */
#define INLINE_VALUES (1U << 2)
#define MANAGED_DICT (1U << 4)

/* The entries of a dict, in the order of their insertion. Each ends with a key and a value. */
struct entries {
	uint64_t first;
	uint64_t count;
	uint64_t size; /* three words if it begins with a hash, else two */
};

static uint64_t word_at(struct python_reader *reader, uint64_t address)
{
	return witness_number(reader->witness, reader->memory, address, WORD);
}

static uint64_t length_of(struct python_reader *reader, uint64_t string)
{
	return target_memory_word(reader->memory, string + reader->layout->string_length);
}

static bool read_text(struct python_reader *reader, uint64_t string, struct runtime_text *text)
{
	const struct python_layout *layout = reader->layout;
	uint64_t state = target_memory_number(reader->memory, string + layout->string_state, 4) >>
			 layout->string_width_bit;
	uint64_t data =
		string + (state & PYTHON_STRING_ASCII ? layout->string_ascii_data : layout->string_wide_data);

	text->width = state & PYTHON_STRING_WIDTH;
	text->size = MIN(length_of(reader, string) * text->width, RUNTIME_TEXT_SIZE);
	return (state & PYTHON_STRING_COMPACT) && text->size &&
	       target_memory_read(reader->memory, data, text->words, text->size);
}

char *python_string(struct python_reader *reader, uint64_t string)
{
	struct runtime_text text;

	return string && read_text(reader, string, &text) ? runtime_text_decode(&text) : NULL;
}

bool python_string_equals(struct python_reader *reader, uint64_t string, const char *wanted)
{
	struct runtime_text text;

	return string && length_of(reader, string) == strlen(wanted) && read_text(reader, string, &text) &&
	       text.size == strlen(wanted) && !memcmp(text.words, wanted, text.size);
}

static struct entries entries_of(struct python_reader *reader, uint64_t keys)
{
	const struct python_layout *layout = reader->layout;
	struct entries entries = { keys + layout->keys_indices,
				   MIN(word_at(reader, keys + layout->keys_count), reader->entries_left),
				   3 * WORD };

	reader->entries_left -= entries.count;
	if (layout->keys_kind) {
		entries.first += 1ULL
				 << target_memory_number(reader->memory, keys + layout->keys_size, 1) % 64;
		if (target_memory_number(reader->memory, keys + layout->keys_kind, 1))
			entries.size = 2 * WORD;
	} else {
		uint64_t indices = word_at(reader, keys + layout->keys_size);

		entries.first += indices * (indices <= UINT8_MAX ? 1 : indices <= UINT16_MAX ? 2 : 4);
	}
	return entries;
}

/* Instances of one class share their keys. Then `values` has each one's values; else it is 0. */
static uint64_t find_item(struct python_reader *reader, uint64_t keys, uint64_t values, const char *key)
{
	struct entries entries = entries_of(reader, keys);

	for (uint64_t i = 0; i < entries.count; i++) {
		uint64_t end = entries.first + (i + 1) * entries.size;

		if (python_string_equals(reader, word_at(reader, end - 2 * WORD), key))
			return word_at(reader, values ? values + reader->layout->values_items + i * WORD
						      : end - WORD);
	}
	return 0;
}

uint64_t python_dict_item(struct python_reader *reader, uint64_t dict, const char *key)
{
	return dict ? find_item(reader, word_at(reader, dict + reader->layout->dict_keys),
				word_at(reader, dict + reader->layout->dict_values), key)
		    : 0;
}

uint64_t python_dict_item_by_hash(struct python_reader *reader, uint64_t dict, uint64_t least, uint64_t most)
{
	struct entries entries = entries_of(reader, word_at(reader, dict + reader->layout->dict_keys));

	for (uint64_t i = 0; entries.size == 3 * WORD && i < entries.count; i++) {
		uint64_t entry = entries.first + i * entries.size;
		uint64_t hash = word_at(reader, entry);

		/* A deleted entry may keep its hash. */
		if (hash >= least && hash <= most && word_at(reader, entry + 2 * WORD))
			return word_at(reader, entry + 2 * WORD);
	}
	return 0;
}

/* From 3.11 an instance has no dict until one is asked for, only the values. 0 if it has a dict. */
static uint64_t bare_values(struct python_reader *reader, uint64_t instance, uint64_t type)
{
	const struct python_layout *layout = reader->layout;
	uint64_t dict = word_at(reader, instance - layout->before_dict);

	if (layout->before_values)
		return word_at(reader, instance - layout->before_values);
	if (!layout->values_valid)
		return dict % 2 ? dict + 1 : 0;

	uint64_t values = instance + word_at(reader, type + layout->type_basic_size);

	return !dict && (word_at(reader, type + layout->type_flags) & INLINE_VALUES) &&
			       target_memory_number(reader->memory, values + layout->values_valid, 1)
		       ? values
		       : 0;
}

uint64_t python_attribute(struct python_reader *reader, uint64_t instance, const char *name)
{
	const struct python_layout *layout = reader->layout;
	uint64_t type = word_at(reader, instance + layout->object_type);

	if (!layout->before_dict || !(word_at(reader, type + layout->type_flags) & MANAGED_DICT)) {
		int64_t offset = (int64_t)word_at(reader, type + layout->type_dict_offset);

		return offset > 0 ? python_dict_item(reader, word_at(reader, instance + offset), name) : 0;
	}

	uint64_t values = bare_values(reader, instance, type);

	return values ? find_item(reader, word_at(reader, type + layout->type_shared_keys), values, name)
		      : python_dict_item(reader, word_at(reader, instance - layout->before_dict), name);
}
