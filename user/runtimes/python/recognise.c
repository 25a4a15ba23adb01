#include "runtimes/python/recognise.h"

#include <stdio.h>

#include "object/exports.h"
#include "runtimes/cold_part.h"
#include "runtimes/python/greenlet.h"
#include "runtimes/python/versions.h"

#define DEBUG_COOKIE "xdebugpy"
#define LOOP_NAME "_PyEval_EvalFrameDefault"
#define OLD_LOOP_NAME "PyEval_EvalFrameEx"

/* Until 3.10 no variable holds the version, but each version added functions to the stable API. */
static const struct {
	const char *name;
	uint8_t major;
	uint8_t minor;
} first_seen[] = {
	{ "PyString_FromString", 2, 7 }, { "PyOS_FSPath", 3, 6 },     { "PyImport_GetModule", 3, 7 },
	{ "Py_BytesMain", 3, 8 },        { "PyConfig_Clear", 3, 8 },  { "PyCMethod_New", 3, 9 },
	{ "PyIter_Send", 3, 10 },        { "PyType_GetName", 3, 11 },
};

struct landmarks {
	uint64_t runtime;
	uint64_t version;
	uint64_t loop;
	uint64_t loop_size;
	size_t newest_seen; /* a position in first_seen, plus one */
};

/* Zero if unknown. */
struct release {
	unsigned int major;
	unsigned int minor;
	bool is_early; /* an alpha or a beta, whose structures were still changing */
};

static void note_landmark(void *context, const struct elf_symbol *symbol)
{
	struct landmarks *landmarks = context;

	if (!strcmp(symbol->name, "_PyRuntime")) {
		landmarks->runtime = symbol->elf_addr;
	} else if (!strcmp(symbol->name, "Py_Version")) {
		landmarks->version = symbol->elf_addr;
	} else if (!strcmp(symbol->name, LOOP_NAME) ||
		   (!landmarks->loop && !strcmp(symbol->name, OLD_LOOP_NAME))) {
		landmarks->loop = symbol->elf_addr;
		landmarks->loop_size = symbol->size;
	}
	for (size_t i = landmarks->newest_seen; symbol->name[0] == 'P' && i < ARRAY_LEN(first_seen); i++)
		if (!strcmp(symbol->name, first_seen[i].name))
			landmarks->newest_seen = i + 1;
}

static uint64_t stated_word(struct object *object, uint64_t elf_addr)
{
	uint64_t word = 0;

	object_read(object, elf_addr, &word, sizeof(word));
	return word;
}

static struct release release_of(struct object *object, const struct landmarks *landmarks)
{
	enum {
		RELEASE_CANDIDATE = 0xc
	};

	if (landmarks->version) {
		uint32_t number = stated_word(object, landmarks->version);

		return (struct release){ number >> 24, number >> 16 & 0xff,
					 (number >> 4 & 0xf) < RELEASE_CANDIDATE };
	}
	/* Every later version has the functions of 3.11 too. */
	if (!landmarks->newest_seen || landmarks->newest_seen == ARRAY_LEN(first_seen))
		return (struct release){ 0 };
	return (struct release){ first_seen[landmarks->newest_seen - 1].major,
				 first_seen[landmarks->newest_seen - 1].minor, false };
}

/* NULL if the table has no row for this build. */
static const struct python_version *row_of(struct object *object, uint64_t runtime_elf_addr,
					   struct release release)
{
	const struct python_version *row = python_version(release.minor, false);

	if (release.major != 3 || release.is_early || !runtime_elf_addr || !row ||
	    !object_facts(object)->is_64_bit)
		return NULL;
	if (!row->free_threaded_at)
		return row;

	uint64_t cookie = stated_word(object, runtime_elf_addr);

	if (memcmp(&cookie, DEBUG_COOKIE, sizeof(cookie)) != 0)
		return NULL;
	return python_version(release.minor, stated_word(object, runtime_elf_addr + row->free_threaded_at));
}

/* A debug build, or a later patch release, may differ from the table. False if the walk cannot use the
 * result. */
static bool make_facts(struct object *object, uint64_t runtime_elf_addr, const struct python_version *row,
		       struct python_facts *facts)
{
	struct python_layout layout = row->layout;

#define TAKE_STATED(name)        \
	if (row->stated_at.name) \
		layout.name = stated_word(object, runtime_elf_addr + row->stated_at.name);
	PYTHON_OFFSETS(TAKE_STATED)
#undef TAKE_STATED
	layout.string_wide_data += layout.string_ascii_data - row->layout.string_ascii_data;

	size_t frame_size = MAX(layout.frame_instruction, layout.frame_owner) / 8 * 8 + 8;
	size_t code_size = PYTHON_HAS_FRAME_OBJECTS(&layout) ? layout.code_lines + 8 : layout.code_bytecode;

	*facts = (struct python_facts){ runtime_elf_addr, .frame_size = frame_size, .code_size = code_size,
					.layout = layout };
	memcpy(facts->inline_calls, row->inline_calls, sizeof(facts->inline_calls));
	return MAX(frame_size, code_size) <= PYTHON_BLOCK_WORDS * 8;
}

static void refuse(struct runtime_file *found, struct release release)
{
	char name[64] = "a Python of an unknown version";

	if (release.major)
		snprintf(name, sizeof(name), "%sPython %u.%u", release.is_early ? "an alpha or beta of " : "",
			 release.major, release.minor);
	snprintf(found->problem_text, sizeof(found->problem_text),
		 "is %s, which ebprof cannot read, so only its native frames show", name);
	found->problem = found->problem_text;
	found->fix = "64-bit CPython 3.8 to 3.14 is supported";
}

static bool may_hold_python(struct object *object, const char *file_name)
{
	struct elf_symbol symbol;

	return object_section_header(object, ".PyRuntime") || strstr(file_name, "python") ||
	       exports_find(object, OLD_LOOP_NAME, &symbol);
}

bool python_recognise(struct object *object, const char *file_name, struct runtime_file *found)
{
	struct landmarks landmarks = { 0 };
	struct python_facts facts;

	if (greenlet_recognise(object, file_name, found))
		return true;
	if (!may_hold_python(object, file_name))
		return false;
	elf_symbols_each(object, note_landmark, &landmarks);
	if (!landmarks.loop)
		return false;

	struct release release = release_of(object, &landmarks);
	const struct python_version *row = row_of(object, landmarks.runtime, release);

	found->loop_elf_addr = landmarks.loop;
	found->loop_size = landmarks.loop_size;
	if (!row || !make_facts(object, landmarks.runtime, row, &facts)) {
		refuse(found, release);
		return true;
	}
	/* These versions' frames are matched with the calls of the loop by counting, so none may be
	 * overlooked. */
	if (PYTHON_HAS_FRAME_OBJECTS(&facts.layout)) {
		struct unwinder *unwinder = unwinder_new(object);

		cold_part_find(object, unwinder, found);
		unwinder_free(unwinder);
	}
	found->facts = xmemdup(&facts, sizeof(facts));
	found->calling_operations = row->calling_operations;
	return true;
}
