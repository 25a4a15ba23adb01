#include "runtimes/beam/modules.h"

#include "base/hash.h"
#include "runtimes/beam/instructions.h"
#include "runtimes/beam/names.h"
#include "runtimes/beam/ranges.h"

#define MAX_MODULE_BYTES (32U << 20)
#define MAX_TOTAL_BYTES (64U << 20)
#define MAX_TOUCHED_MODULES 16384
#define MAX_FILES 255
#define MIN_TEXT_ROOM 4096
#define MAX_ARM64_STUB_BYTES 20

/* A function's header, an ErtsCodeInfo. */
enum {
	INFO_MODULE = 16,
	INFO_FUNCTION = 24,
	INFO_ARITY = 32,
	INFO_SIZE = 40,
};

enum {
	LINES_FILES = 0,
	LINES_LOCATION_SIZE = 8,
	LINES_LOCATIONS = 16,
	LOCATION_LINE_BITS = 24,
};

/* Starts a search, by the walk's own code, in the process as it is now. */
static bool open_ranges(struct beam_modules *modules, struct target_memory *memory)
{
	if (!modules->walk) {
		modules->walk = NEW(runtime_host);
		memcpy(modules->walk->runtime.description.facts, &modules->layout->walk,
		       sizeof(struct beam_facts));
	}
	target_memory_expire(memory, 0, SIZE_MAX);
	modules->walk->memory = memory;
	modules->walk->runtime.time_ns++;
	return beam_open_ranges(modules->walk);
}

void beam_modules_touch_all(struct beam_modules *modules, struct target_memory *memory)
{
	if (!open_ranges(modules, memory))
		return;

	const __u64 *ranges = beam_state(modules->walk)->ranges;

	for (uint64_t i = 0; i < MIN(ranges[1], MAX_TOUCHED_MODULES); i++)
		beam_hash_module(modules->walk, target_memory_word(memory, ranges[0] + i * 16));
}

static bool is_loaded(struct beam_modules *modules, struct target_memory *memory, uint64_t start,
		      uint32_t hash)
{
	return open_ranges(modules, memory) && beam_find_module(modules->walk, start) &&
	       beam_state(modules->walk)->module.start == start && hash &&
	       beam_state(modules->walk)->module.hash == hash;
}

static uint64_t word_at(const struct beam_module *module, uint64_t runtime_addr)
{
	return beam_image_number(&module->image, runtime_addr, sizeof(uint64_t));
}

static uint64_t line_table(const struct beam_module *module)
{
	return word_at(module, module->image.start + BEAM_HEADER_LINE_TABLE);
}

struct copying {
	struct beam_modules *modules;
	struct target_memory *memory;
	struct beam_module *module;
	/* for names and paths, which lie outside the module and so are not bounded by its size */
	size_t text_room;
};

static char *atom_at(const struct copying *copying, uint64_t runtime_addr)
{
	uint64_t atom = word_at(copying->module, runtime_addr);

	if (atom % (1 << BEAM_ATOM_SHIFT) != BEAM_ATOM_TAG)
		return NULL;
	return beam_atom_text(&copying->modules->layout->atoms, copying->memory, atom >> BEAM_ATOM_SHIFT);
}

static char *name_at(const struct copying *copying, uint64_t info)
{
	AUTO_FREE char *module = atom_at(copying, info + INFO_MODULE);
	AUTO_FREE char *function = atom_at(copying, info + INFO_FUNCTION);

	if (!module || !function)
		return NULL;
	return beam_function_name(module, function, (uint8_t)word_at(copying->module, info + INFO_ARITY));
}

/* Takes `text`, and returns it if the module's names have room for it; else NULL. */
static char *keep_text(struct copying *copying, char *text)
{
	size_t size = text ? strlen(text) + 1 : 0;

	if (size > copying->text_room) {
		copying->text_room = 0;
		free(text);
		return NULL;
	}
	copying->text_room -= size;
	copying->modules->size += size;
	return text;
}

/* All names are read now, because the process may have ended when a sample first needs one. */
static void read_functions(struct copying *copying)
{
	struct beam_module *module = copying->module;
	uint64_t start = module->image.start;
	uint64_t count = word_at(module, start);

	for (uint64_t i = 0, next = 0; i <= count; i++) {
		uint64_t offset =
			word_at(module, start + copying->modules->layout->header_functions + i * 8) - start;

		if (offset < next || offset > module->image.size)
			break;

		char *name = i < count && copying->text_room ? name_at(copying, start + offset) : NULL;

		VEC_PUSH(&module->functions,
			 (struct beam_function){ offset, .name = keep_text(copying, name) });
		copying->modules->size += sizeof(struct beam_function);
		next = offset + INFO_SIZE;
	}
}

/* The names are terms among the module's literals, and their list ends where the locations begin. */
static void read_files(struct copying *copying)
{
	struct beam_module *module = copying->module;
	uint64_t end = word_at(module, line_table(module) + LINES_LOCATIONS);

	for (uint64_t at = word_at(module, line_table(module) + LINES_FILES);
	     at < end && copying->text_room && module->files.len < MAX_FILES; at += 8)
		VEC_PUSH(&module->files,
			 keep_text(copying, beam_string_text(copying->memory, word_at(module, at))));
}

static void copy_module(struct copying *copying)
{
	struct beam_modules *modules = copying->modules;
	struct beam_image *image = &copying->module->image;
	uint64_t md5 = target_memory_word(copying->memory, image->start + modules->layout->walk.header_md5);
	uint64_t size = md5 - image->start;

	copying->text_room = 2 * size + MIN_TEXT_ROOM;
	if (size > MAX_MODULE_BYTES ||
	    !memory_budget_claim(modules->budget, MEMORY_SYMBOLS, size + copying->text_room))
		return;
	image->bytes = xmalloc(size + 1);
	modules->size += size;
	if (!target_memory_read(copying->memory, image->start, image->bytes, size))
		return;
	image->size = size;
	read_functions(copying);
	read_files(copying);
}

static void free_module(struct beam_module *module)
{
	VEC_EACH(function, &module->functions) {
		free(function->name);
		VEC_FREE(&function->frame_sizes);
	}
	VEC_EACH(file, &module->files)
		free(*file);
	VEC_FREE(&module->functions);
	VEC_FREE(&module->files);
	free(module->image.bytes);
	free(module);
}

struct beam_module *beam_modules_find(struct beam_modules *modules, const struct runtime_entry *entry,
				      struct target_memory *memory)
{
	uint64_t start = entry->id - entry->native_frame;
	uint64_t key = hash_word(hash_word(start) ^ entry->check) | 1;
	struct beam_module *module = hashmap_get_pointer(&modules->by_identity, key);

	if (!module) {
		/*
		 * One sample may have thousands of modules, and there is room again only for the next sample.
		 */
		if (modules->size > MAX_TOTAL_BYTES || !is_loaded(modules, memory, start, entry->check))
			return NULL;
		module = NEW(struct beam_module);
		module->image.start = start;
		module->hash = entry->check;
		modules->size += sizeof(*module);
		copy_module(&(struct copying){ modules, memory, .module = module });
		if (!is_loaded(modules, memory, start, entry->check)) {
			free_module(module);
			return NULL;
		}
		hashmap_put_pointer(&modules->by_identity, key, module);
	}
	return module->functions.len ? module : NULL;
}

static void forget_all(struct beam_modules *modules)
{
	HASHMAP_EACH(entry, &modules->by_identity)
		free_module(entry->pointer);
	hashmap_free(&modules->by_identity);
	modules->size = 0;
}

void beam_modules_prune(struct beam_modules *modules)
{
	if (modules->size > MAX_TOTAL_BYTES)
		forget_all(modules);
}

void beam_modules_free(struct beam_modules *modules)
{
	forget_all(modules);
	free(modules->walk);
}

bool beam_place_find(struct beam_module *module, uint32_t offset, struct beam_place *place)
{
	size_t after =
		BINARY_SEARCH(i, 0, module->functions.len, module->functions.items[i].offset <= offset);

	*place = (struct beam_place){ module, after - 1, offset };
	return after && after < module->functions.len &&
	       offset >= module->functions.items[after - 1].offset + INFO_SIZE;
}

/* For each function, the table points at a run of ascending addresses. Each address has a location. */
struct beam_location beam_place_location(struct beam_place place)
{
	const struct beam_module *module = place.module;
	uint64_t table = line_table(module);
	uint64_t runs = table + BEAM_LINE_TABLE_FUNCTIONS;
	uint64_t run = word_at(module, runs + place.function * 8);
	size_t length = (word_at(module, runs + place.function * 8 + 8) - run) / 8;
	size_t after = BINARY_SEARCH(i, 0, length,
				     word_at(module, run + i * 8) <= module->image.start + place.offset);
	uint32_t size = word_at(module, table + LINES_LOCATION_SIZE);
	uint64_t index = (run - word_at(module, runs)) / 8 + after - 1;
	uint32_t location =
		after ? beam_image_number(&module->image,
					  word_at(module, table + LINES_LOCATIONS) + index * size, size)
		      : 0;

	return (struct beam_location){ location >> LOCATION_LINE_BITS,
				       location % (1U << LOCATION_LINE_BITS) };
}

/* The emulator counts a module's stubs as part of its last function. On arm64, any function may hold some. */
bool beam_place_is_stub(struct beam_place place)
{
	const struct beam_image *image = &place.module->image;
	struct instruction jump;

	for (uint64_t at = 0; BEAM_IS_ARM64 && at < MAX_ARM64_STUB_BYTES; at += 4) {
		uint32_t code = beam_image_number(image, image->start + place.offset + at, sizeof(code));

		/* movz, movk, or ldr of a constant, into x14; and then br x14 */
		if ((code & 0xdf80001f) != 0xd280000e && (code & 0xff00001f) != 0x5800000e)
			return code == 0xd61f01c0;
	}
	return !BEAM_IS_ARM64 && place.function + 2 == place.module->functions.len &&
	       beam_decode(image->bytes + place.offset, image->size - place.offset, &jump) &&
	       (jump.flow == FLOW_LINKAGE_JUMP ||
		(jump.flow == FLOW_JUMP && (uint64_t)(place.offset + jump.target) >= image->size));
}

const struct beam_frame_size *beam_place_frame_size(struct beam_place place)
{
	struct beam_function *function = &place.module->functions.items[place.function];
	beam_frame_size_list *sizes = &function->frame_sizes;

	if (!function->is_analysed &&
	    !beam_frame_sizes_find(&place.module->image, function->offset + INFO_SIZE, function[1].offset,
				   sizes))
		VEC_FREE(sizes);
	function->is_analysed = true;

	size_t after = BINARY_SEARCH(i, 0, sizes->len, sizes->items[i].offset <= place.offset);

	return after ? &sizes->items[after - 1] : NULL;
}
