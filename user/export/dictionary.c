#include "export/dictionary.h"

#include "export/labels.h"
#include "formats/frame_marks.h"
#include "formats/pprof/schema.h"
#include "io/protobuf.h"

/* What an entry takes in either protocol, at most. */
#define STRING_BYTES 4
#define FUNCTION_BYTES 24
#define LINE_BYTES 12
#define LOCATION_BYTES 24
#define MAPPING_BYTES 64
#define MAX_VARINT_BYTES 5

#define MAX_TEXT_BYTES 65535 /* Pyroscope's default limit */
/* One stack of very long names could make a request too large for ever. Past this size, names are cut. */
#define CROWDED_BYTES (1280 << 10)
#define CROWDED_TEXT_BYTES 128

/* A stack that is too deep loses frames in its middle, because its root places it in a flame graph. */
#define KEPT_ROOT_FRAMES 100

static void numbering_set(struct numbering *numbering, uint32_t id, uint32_t number)
{
	numbering->numbers[id] = number;
	VEC_PUSH(&numbering->used, id);
}

static void numbering_clear(struct numbering *numbering)
{
	VEC_EACH(id, &numbering->used)
		numbering->numbers[*id] = 0;
	numbering->used.len = 0;
}

static void numbering_free(struct numbering *numbering)
{
	free(numbering->numbers);
	VEC_FREE(&numbering->used);
}

void dictionary_init(struct dictionary *dictionary, const struct export_window *window)
{
	*dictionary = (struct dictionary){
		.window = window,
		.string_numbers = { .numbers =
					    xcalloc(window->profile->strings.strings.len, sizeof(uint32_t)) },
		.function_numbers = { .numbers = xcalloc(window->profile->functions.len, sizeof(uint32_t)) },
		.location_numbers = { .numbers = xcalloc(window->locations.table.len, sizeof(uint32_t)) },
	};
	interner_add(&dictionary->strings, "");
}

void dictionary_clear(struct dictionary *dictionary)
{
	interner_free(&dictionary->strings);
	interner_add(&dictionary->strings, "");
	INTERNED_FREE(&dictionary->mappings);
	dictionary->functions.len = dictionary->lines.len = dictionary->locations.len = 0;
	dictionary->bytes = dictionary->no_frames = dictionary->omitted_frames = 0;
	numbering_clear(&dictionary->string_numbers);
	numbering_clear(&dictionary->function_numbers);
	numbering_clear(&dictionary->location_numbers);
}

void dictionary_free(struct dictionary *dictionary)
{
	interner_free(&dictionary->strings);
	VEC_FREE(&dictionary->functions);
	VEC_FREE(&dictionary->lines);
	VEC_FREE(&dictionary->locations);
	INTERNED_FREE(&dictionary->mappings);
	numbering_free(&dictionary->string_numbers);
	numbering_free(&dictionary->function_numbers);
	numbering_free(&dictionary->location_numbers);
	VEC_FREE(&dictionary->path);
}

uint32_t dictionary_text(struct dictionary *dictionary, const char *text)
{
	AUTO_FREE char *clean = label_text_from(text, dictionary->bytes < CROWDED_BYTES ? MAX_TEXT_BYTES
											: CROWDED_TEXT_BYTES);
	size_t known = dictionary->strings.strings.len;
	uint32_t index = interner_add(&dictionary->strings, clean);

	if (index == known)
		dictionary->bytes += strlen(clean) + STRING_BYTES;
	return index;
}

uint32_t dictionary_string(struct dictionary *dictionary, string_id string)
{
	struct numbering *numbering = &dictionary->string_numbers;

	if (string && !numbering->numbers[string])
		numbering_set(numbering, string,
			      dictionary_text(dictionary, profile_text(dictionary->window->profile, string)));
	return numbering->numbers[string];
}

static uint32_t add_function(struct dictionary *dictionary, struct dictionary_function function)
{
	VEC_PUSH(&dictionary->functions, function);
	dictionary->bytes += FUNCTION_BYTES;
	return dictionary->functions.len;
}

static uint32_t use_function(struct dictionary *dictionary, function_id id)
{
	const struct profile *profile = dictionary->window->profile;
	const struct profile_function *function = &profile->functions.items[id];

	if (dictionary->function_numbers.numbers[id])
		return dictionary->function_numbers.numbers[id];

	uint32_t name = dictionary_string(dictionary, function->name);
	struct dictionary_function entry = { name, name, dictionary_string(dictionary, function->file),
					     function->start_line };
	const char *suffix = frame_marks_suffix(function->kind, false);

	if (dictionary->marks_kinds && *suffix) {
		AUTO_FREE char *marked = xasprintf("%s%s", profile_text(profile, function->name), suffix);

		entry.marked_name = dictionary_text(dictionary, marked);
	}
	numbering_set(&dictionary->function_numbers, id, add_function(dictionary, entry));
	return dictionary->functions.len;
}

static uint32_t use_mapping(struct dictionary *dictionary, module_id id, mapping_id range, uint64_t address)
{
	const struct profile *profile = dictionary->window->profile;
	const struct profile_module *module = &profile->modules.items[id];

	if (!id)
		return 0;

	struct dictionary_mapping entry = { id, range, profile->mappings.items[range],
					    dictionary_string(dictionary, module->path ?: module->name),
					    dictionary_string(dictionary, module->build_id) };
	size_t known = dictionary->mappings.len;
	uint32_t index =
		INTERN_BY_PREFIX(&dictionary->mappings, &entry, offsetof(struct dictionary_mapping, range));
	uint64_t *end = &dictionary->mappings.items[index].range.end;

	if (!range)
		*end = MAX(*end, address + 1);
	dictionary->bytes += index == known ? MAPPING_BYTES : 0;
	return index + 1;
}

/* The location's lines are the last of `lines`. */
static uint32_t add_location(struct dictionary *dictionary, struct dictionary_location location)
{
	location.first_line = dictionary->lines.len - location.line_count;
	VEC_PUSH(&dictionary->locations, location);
	dictionary->bytes += LOCATION_BYTES + location.line_count * LINE_BYTES;
	return dictionary->locations.len;
}

static void number_location(struct dictionary *dictionary, uint32_t id)
{
	const struct profile *profile = dictionary->window->profile;
	const struct location *at = &dictionary->window->locations.table.items[id];
	const struct profile_frame *frame;
	struct dictionary_location location = { 0 };

	for (;; at = &dictionary->window->locations.table.items[at->outer - 1]) {
		frame = &profile->frames.items[at->frame];
		VEC_PUSH(&dictionary->lines,
			 (struct dictionary_line){ use_function(dictionary, frame->function), frame->line });
		location.line_count++;
		if (!at->outer)
			break;
	}
	location.function = &profile->functions.items[frame->function];
	location.address = frame->address == NO_ADDRESS ? 0 : frame->address;
	location.mapping =
		use_mapping(dictionary, location.function->module, frame->mapping, location.address);
	numbering_set(&dictionary->location_numbers, id, add_location(dictionary, location));
}

static uint32_t use_marker(struct dictionary *dictionary, uint32_t *location, const char *text)
{
	if (!*location) {
		uint32_t name = dictionary_text(dictionary, text);
		struct dictionary_function function = { .name = name, .marked_name = name };

		VEC_PUSH(&dictionary->lines,
			 (struct dictionary_line){ add_function(dictionary, function), 0 });
		*location = add_location(dictionary, (struct dictionary_location){ .line_count = 1 });
	}
	return *location;
}

/* This loop runs for every frame of every stack, so it writes the varints itself. */
static void put_locations(struct dictionary *dictionary, const uint32_t *ids, size_t count,
			  struct buffer *list)
{
	const uint32_t *numbers = dictionary->location_numbers.numbers;
	uint8_t *at = buffer_extend(list, count * MAX_VARINT_BYTES);

	for (size_t i = 0; i < count; i++) {
		if (!numbers[ids[i]])
			number_location(dictionary, ids[i]);

		uint32_t number = numbers[ids[i]];

		for (; number >= 0x80; number >>= 7)
			*at++ = (uint8_t)(number | 0x80);
		*at++ = (uint8_t)number;
	}
	buffer_truncate(list, (char *)at - list->data);
}

void dictionary_put_stack(struct dictionary *dictionary, stack_id stack, struct buffer *list)
{
	const struct location_site *sites = dictionary->window->locations.sites;
	size_t depth = 0;

	for (; stack; stack = sites[stack].caller) {
		VEC_RESERVE(&dictionary->path, depth + 1);
		dictionary->path.items[depth++] = sites[stack].location;
	}

	const uint32_t *path = dictionary->path.items;

	if (!depth) {
		protobuf_put_varint(list, use_marker(dictionary, &dictionary->no_frames, NO_FRAMES_NAME));
	} else if (!dictionary->max_depth || depth <= dictionary->max_depth) {
		put_locations(dictionary, path, depth, list);
	} else {
		put_locations(dictionary, path, dictionary->max_depth - KEPT_ROOT_FRAMES - 1, list);
		protobuf_put_varint(list,
				    use_marker(dictionary, &dictionary->omitted_frames, OMITTED_FRAMES_NAME));
		put_locations(dictionary, path + depth - KEPT_ROOT_FRAMES, KEPT_ROOT_FRAMES, list);
	}
}

void dictionary_put_strings(const struct dictionary *dictionary, unsigned int field, struct buffer *message)
{
	VEC_EACH(string, &dictionary->strings.strings)
		protobuf_put_bytes(message, field, string->text, string->len);
}

void dictionary_put_lines(const struct dictionary *dictionary, const struct dictionary_location *location,
			  unsigned int field, struct buffer *message)
{
	CLEANUP(buffer_free) struct buffer part = { 0 };

	for (size_t i = 0; i < location->line_count; i++) {
		const struct dictionary_line *line = &dictionary->lines.items[location->first_line + i];

		protobuf_put_number(&part, LINE_FUNCTION, line->function);
		protobuf_put_number(&part, LINE_NUMBER, line->line);
		protobuf_put_message(message, field, &part);
	}
}
