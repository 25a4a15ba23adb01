#include "runtimes/php/file.h"

#include <stdio.h>
#include <string.h>

#include "object/exports.h"
#include "runtimes/cold_part.h"
#include "runtimes/php/versions.h"

#define PIECE_BYTES 65536
#define MAX_SEARCHED_BYTES (64U << 20)
#define MAX_MARK_BYTES 40
#define SUPPORTED "PHP 7.4 to 8.5 are supported, except for debug builds"

/* What the file's constants say of it. No symbol holds these in every version. */
struct build {
	uint32_t api;
	char variant[16]; /* "NTS", "TS", "NTS,debug" */
	char release[16]; /* "8.2.7"; may stay empty */
};

/* `text` ends with a zero byte. Only marks that start in its first `size` bytes count. */
static void search_piece(const char *text, size_t size, struct build *build)
{
	for (const char *at = text; !build->api && (at = memmem(at, text + size - at, "API20", 5)); at++) {
		char digits[9];

		if (sscanf(at, "API%8[0-9],%15[A-Za-z,]", digits, build->variant) == 2)
			build->api = strtoul(digits, NULL, 10);
	}
	for (const char *at = text; !*build->release && (at = memmem(at, text + size - at, " PHP/", 5)); at++)
		sscanf(at, " PHP/%15[0-9.]", build->release);
}

static struct build find_build(struct object *object)
{
	const struct section_header *constants = object_section_header(object, ".rodata");
	AUTO_FREE char *piece = xmalloc(PIECE_BYTES + MAX_MARK_BYTES + 1);
	struct build build = { 0 };

	for (uint64_t at = 0; constants && at < MIN(constants->size, MAX_SEARCHED_BYTES); at += PIECE_BYTES) {
		size_t size =
			object_read(object, constants->elf_addr + at, piece, PIECE_BYTES + MAX_MARK_BYTES);

		piece[size] = 0;
		search_piece(piece, MIN(size, PIECE_BYTES + 5), &build);
		if (build.api && *build.release)
			break;
	}
	return build;
}

static void refuse(struct runtime_file *found, const struct build *build)
{
	const char *variant = strstr(build->variant, "debug") ? "a debug build of "
			      : !strcmp(build->variant, "TS") ? "a thread-safe build of "
							      : "";

	snprintf(found->problem_text, sizeof(found->problem_text),
		 "is %sPHP %s, which ebprof cannot read, so only its native frames show", variant,
		 *build->release ? build->release : "of an unknown version");
	found->problem = found->problem_text;
	found->fix = SUPPORTED;
}

/* Most of the loop has one rule. Elsewhere it returns, or has saved more registers for a moment. */
static struct unwind_rule usual_rule(struct unwinder *unwinder, const struct runtime_file *found)
{
	enum {
		PLACES = 31
	};
	struct unwind_rule usual = { 0 };
	unsigned int lead = 0;

	for (uint64_t i = 1; i <= PLACES; i++) {
		struct unwind_rule rule;

		unwinder_rule(unwinder, found->loop_elf_addr + found->loop_size / (PLACES + 1) * i, &rule);
		if (!lead)
			usual = rule;
		lead += memcmp(&rule, &usual, sizeof(rule)) ? -1 : 1;
	}
	return usual.flags || usual.return_place != PLACE_AT_CFA ? (struct unwind_rule){ 0 } : usual;
}

static bool find_globals(struct object *object, struct php_file *file)
{
	struct php_facts *facts = &file->facts;
	struct elf_symbol globals = exports_lookup(object, facts->is_thread_safe ? "executor_globals_offset"
										 : "executor_globals");

	facts->globals_addr = globals.elf_addr;
	facts->globals_slot_addr = exports_slot_of(object, &globals);
	return globals.elf_addr &&
	       (!facts->is_thread_safe ||
		tls_find(object, exports_lookup(object, "zend_is_executing").elf_addr, &file->thread_block));
}

bool php_recognise(struct object *object, const char *file_name __attribute__((unused)),
		   struct runtime_file *found)
{
	struct elf_symbol loop = exports_lookup(object, "execute_ex");

	if (!loop.size || !exports_lookup(object, "zend_call_function").size)
		return false;

	struct build build = find_build(object);
	const struct php_version *version = php_version(build.api);
	struct php_file file = { .facts.is_thread_safe = !strcmp(build.variant, "TS") };
	struct php_facts *facts = &file.facts;

	found->loop_elf_addr = loop.elf_addr;
	found->loop_size = loop.size;

	struct unwinder *unwinder = unwinder_new(object);

	cold_part_find(object, unwinder, found);
	facts->loop_rule = usual_rule(unwinder, found);
	unwinder_free(unwinder);
	if (!version || (!facts->is_thread_safe && strcmp(build.variant, "NTS") != 0) ||
	    !find_globals(object, &file)) {
		refuse(found, &build);
		return true;
	}
	facts->layout = version->layout;
	facts->frameless_functions_addr = exports_lookup(object, "zend_flf_functions").elf_addr;
	facts->frameless_handlers_addr = exports_lookup(object, "zend_flf_handlers").elf_addr;
	if (!facts->frameless_functions_addr)
		facts->layout.frameless_opcodes = 0;
	found->facts = xmemdup(&file, sizeof(file));
	found->calling_operations = version->calling_operations;
	return true;
}
