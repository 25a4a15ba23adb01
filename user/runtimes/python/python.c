/* CPython: finding it in a file, and which of its functions only dispatch. */

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "object/elf_symbols.h"

#include "runtimes/python/code.h"
#include "runtimes/python/versions.h"

#include "runtimes/python/walk.h"

#define DEBUG_COOKIE "xdebugpy"

struct landmarks {
	uint64_t runtime;
	uint64_t version;
	uint64_t loop;
	uint64_t loop_size;
};

static void note_landmark(void *context, const struct elf_symbol *symbol)
{
	struct landmarks *landmarks = context;

	if (!strcmp(symbol->name, "_PyRuntime")) {
		landmarks->runtime = symbol->elf_addr;
	} else if (!strcmp(symbol->name, "Py_Version")) {
		landmarks->version = symbol->elf_addr;
	} else if (!strcmp(symbol->name, "_PyEval_EvalFrameDefault") ||
		   (!landmarks->loop && !strcmp(symbol->name, "PyEval_EvalFrameEx"))) {
		landmarks->loop = symbol->elf_addr;
		landmarks->loop_size = symbol->size;
	}
}

static uint64_t stated_word(struct object *object, uint64_t elf_addr)
{
	uint64_t word = 0;

	object_read(object, elf_addr, &word, sizeof(word));
	return word;
}

/* A debug build, or a later patch release, may differ from the table. False for a free-threaded build. */
static bool take_stated_offsets(struct object *object, uint64_t runtime_elf_addr,
				const struct python_version *version, struct python_layout *layout)
{
	uint64_t cookie = stated_word(object, runtime_elf_addr);

	if (!version->free_threaded_at || memcmp(&cookie, DEBUG_COOKIE, sizeof(cookie)) != 0)
		return true;
#define TAKE_STATED(name)            \
	if (version->stated_at.name) \
		layout->name = stated_word(object, runtime_elf_addr + version->stated_at.name);
	PYTHON_OFFSETS(TAKE_STATED)
#undef TAKE_STATED
	layout->string_wide_data += layout->string_ascii_data - version->layout.string_ascii_data;
	return !stated_word(object, runtime_elf_addr + version->free_threaded_at);
}

static bool fits_the_walk(const struct python_layout *layout)
{
	return layout->frame_owner < PYTHON_FRAME_SIZE && layout->code_bytecode <= PYTHON_BLOCK_WORDS * 8;
}

static bool recognise(struct object *object, const char *file_name, struct runtime_file *found)
{
	struct landmarks landmarks = { 0 };

	if (!object_section_header(object, ".PyRuntime") && !strstr(file_name, "python"))
		return false;
	elf_symbols_each(object, note_landmark, &landmarks);
	if (!landmarks.loop)
		return false;

	uint64_t number = landmarks.version ? stated_word(object, landmarks.version) : 0;
	const struct python_version *version =
		(number >> 24 & 0xff) == 3 ? python_version(number >> 16 & 0xff) : NULL;
	struct python_layout layout = version ? version->layout : (struct python_layout){ 0 };

	if (!version || !landmarks.runtime ||
	    !take_stated_offsets(object, landmarks.runtime, version, &layout) || !fits_the_walk(&layout)) {
		found->problem = "is a Python that ebprof cannot read, so only its native frames show";
		found->fix = "CPython 3.11, 3.12 and 3.13 with the GIL are supported";
		return true;
	}
	found->facts =
		xmemdup(&(struct python_facts){ landmarks.runtime, layout }, sizeof(struct python_facts));
	found->loop_elf_addr = landmarks.loop;
	found->loop_size = landmarks.loop_size;
	found->calling_operations = version->calling_operations;
	return true;
}

static void attach(struct runtime_instance *instance)
{
	struct python_facts facts = *(const struct python_facts *)instance->file->facts;

	facts.runtime_addr += instance->bias;
	memcpy(instance->description.facts, &facts, sizeof(facts));
}

/* A code object may be freed at any time, so the walk sends its text, and nothing is read later. */
static bool describe(const struct runtime_instance *instance __attribute__((unused)),
		     const struct runtime_entry *entry __attribute__((unused)), struct cursor sent,
		     struct target_memory *memory __attribute__((unused)), struct runtime_code *code)
{
	return python_parse_code(sent.at, cursor_left(&sent), code);
}

static bool matches_any(const char *name, const char *const *patterns, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!fnmatch(patterns[i], name, 0))
			return true;
	return false;
}

static enum native_role role_of(const char *name)
{
	static const char *const services[] = { "gc_collect*", "_PyGC_Collect*", "_Py_RunGC*", "take_gil*",
						"drop_gil*" };
	static const char *const dispatch[] = {
		"_PyEval_EvalFrame*",
		"_PyEval_Vector*",
		"PyEval_EvalCode*",
		"PyEval_EvalFrame*",
		"_PyEvalFrame*",
		"_PyEval_Frame*",
		"_PyFrame_*",
		"_PyThreadState_P*Frame*",
		"initialize_locals*",
		"*[Vv]ectorcall*",
		"*VectorCall*",
		"PyObject_Call",
		"PyObject_Call[FMNO]*",
		"_PyObject_Call*",
		"_PyObject_FastCall*",
		"_PyObject_MakeTpCall*",
		"object_vacall*",
		"do_call_core*",
		"cfunction_call*",
		"slot_tp_*",
		"type_call*",
		"gen_send*",
		"gen_iternext*",
		"PyGen_am_send*",
		"PyIter_Send*",
		"run_eval_code_obj*",
		"run_mod*",
	};

	if (matches_any(name, services, ARRAY_LEN(services)))
		return ROLE_SERVICE;
	return matches_any(name, dispatch, ARRAY_LEN(dispatch)) ? ROLE_DISPATCH : ROLE_OTHER;
}

const struct runtime python_runtime = {
	.language = "python",
	.unknown_frame = "[python]",
	.usual_names = { "python*", "libpython*", "*.py" },
	.recognise = recognise,
	.attach = attach,
	.describe = describe,
	.line_at = python_line_at,
	.role_of = role_of,
	.add_frames = python_add_frames,
};
