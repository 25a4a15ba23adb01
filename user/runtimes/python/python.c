/* CPython in a process: what its entries are called, and which of its functions only dispatch. */

#include <string.h>

#include "profile/classify/gil_labels.h"
#include "profile/classify/wildcards.h"
#include "runtimes/python/asyncio.h"
#include "runtimes/python/code.h"
#include "runtimes/python/recognise.h"
#include "runtimes/python/thread_names.h"
#include "runtimes/python/walk.h"

struct python_state {
	struct python_thread_names thread_names;
	struct asyncio *asyncio; /* NULL without --async */
};

static struct python_state *state_of(const struct runtime_instance *instance)
{
	return instance->state;
}

static const struct python_facts *facts_of(const struct runtime_instance *instance)
{
	return (const struct python_facts *)instance->description.facts;
}

static void attach(struct runtime_instance *instance)
{
	struct python_facts facts = *(const struct python_facts *)instance->file->facts;

	facts.runtime_addr += instance->bias;
	memcpy(instance->description.facts, &facts, sizeof(facts));
	instance->state = NEW(struct python_state);
}

static void detach(struct runtime_instance *instance)
{
	python_thread_names_free(&state_of(instance)->thread_names);
	asyncio_free(state_of(instance)->asyncio);
	free(instance->state);
}

/* Python claims generated code only once it has made trampolines, which may be anywhere. */
static void prepare(struct runtime_instance *instance, struct target_memory *memory,
		    const char *command_line __attribute__((unused)))
{
	struct python_facts facts = *facts_of(instance);

	if (!facts.layout.runtime_trampolines)
		return;

	uint64_t arena = target_memory_word(memory, facts.runtime_addr + facts.layout.runtime_trampolines);
	/* An arena's record begins with the address of its code. */
	uint64_t code = arena ? target_memory_word(memory, arena) : 0;

	/* A hardened build has one more instruction in front. */
	for (uint64_t skipped = 0; code && skipped <= 4 && !instance->is_ready; skipped += 4) {
		facts.trampoline_start = target_memory_word(memory, code + skipped);
		instance->is_ready = facts.trampoline_start == PYTHON_FRAMELESS_TRAMPOLINE ||
				     facts.trampoline_start == PYTHON_FRAMED_TRAMPOLINE ||
				     facts.trampoline_start == PYTHON_ARM64_TRAMPOLINE;
	}
	if (!instance->is_ready)
		return;
	memcpy(instance->description.facts, &facts, sizeof(facts));
	instance->generated_end = UINT64_MAX;
}

static bool keeps_frame_pointer(const struct runtime_instance *instance,
				uint64_t runtime_addr __attribute__((unused)))
{
	return facts_of(instance)->trampoline_start != PYTHON_FRAMELESS_TRAMPOLINE;
}

static char *pthread_name(const struct runtime_instance *instance, uint64_t thread_pointer,
			  struct target_memory *memory)
{
	return python_thread_name(&state_of(instance)->thread_names, facts_of(instance), memory,
				  thread_pointer);
}

static bool describe_label(char *name, struct runtime_code *code)
{
	*code = (struct runtime_code){ .name = name, .is_label = true };
	return true;
}

/* A code object may be freed at any time, so the walk sends its text. Only a thread's name is read later. */
static bool describe(const struct runtime_instance *instance, const struct runtime_entry *entry,
		     struct cursor attachment, struct target_memory *memory, struct runtime_code *code)
{
	struct python_code sent;

	if (entry->code_kind == PYTHON_TRAMPOLINE) {
		*code = (struct runtime_code){ .name = xstrdup("[perf trampoline]"), .is_dispatch = true };
		return true;
	}
	if (entry->code_kind == PYTHON_GIL_WAIT)
		return describe_label(xstrdup(GIL_WAIT_LABEL), code);
	if (entry->code_kind == PYTHON_AWAITED_TASK)
		return describe_label(xstrdup(AWAITED_TASK_LABEL), code);
	if (entry->code_kind == PYTHON_UNKNOWN_AWAITABLE)
		return describe_label(xstrdup(UNKNOWN_AWAITABLE_LABEL), code);
	if (!python_take_attachment(attachment, &sent))
		return false;
	if (entry->code_kind == PYTHON_FUNCTION)
		return python_parse_code(&sent, facts_of(instance)->layout.minor, code);

	bool is_thread = entry->code_kind == PYTHON_GIL_HOLDER;
	AUTO_FREE char *name =
		is_thread ? pthread_name(instance, sent.holder, memory) : runtime_text_decode(&sent.name);

	return describe_label(is_thread ? xasprintf(GIL_HOLDER_LABEL "%s]", name ?: "an unnamed thread")
					: xasprintf(GIL_HOLDER_FUNCTION_LABEL "%s]", name ?: "[python]"),
			      code);
}

static enum native_role role_of(const char *name)
{
	wildcards services = ANY_OF("gc_collect*", "_PyGC_Collect*", "_Py_RunGC*", "take_gil*", "drop_gil*",
				    "PyThread_acquire_lock*", "_PyMutex_LockTimed*");
	wildcards dispatch = ANY_OF(
		"_PyEval_EvalFrame*", "_PyEval_Vector*", "PyEval_EvalCode*", "PyEval_EvalFrame*",
		"_PyEvalFrame*", "_PyEval_Frame*", "_PyFrame_*", "_PyThreadState_P*Frame*",
		"initialize_locals*", "*[Vv]ectorcall*", "*VectorCall*", "PyObject_Call",
		"PyObject_Call[FMNO]*", "_PyObject_Call*", "_PyObject_FastCall*", "_PyObject_MakeTpCall*",
		"object_vacall*", "do_call_core*", "cfunction_call*", "slot_tp_*", "type_call*", "gen_send*",
		"gen_iternext*", "PyGen_am_send*", "PyIter_Send*", "run_eval_code_obj*", "run_mod*",
		"_PyEval_EvalCode*", "function_code_fastcall*", "_PyFunction_FastCall*", "call_function*",
		"PyFrame_New*", "frame_dealloc*", "_TAIL_CALL_*", "py_trampoline_evaluator*");

	if (wildcards_match(services, name))
		return ROLE_SERVICE;
	return wildcards_match(dispatch, name) ? ROLE_DISPATCH : ROLE_OTHER;
}

static struct task_list list_tasks(struct runtime_instance *instance, runtime_host *host)
{
	struct python_state *state = state_of(instance);

	if (!state->asyncio)
		state->asyncio = asyncio_new(facts_of(instance));
	return asyncio_list(state->asyncio, host);
}

static enum task_result read_task(struct runtime_instance *instance, runtime_host *host, size_t slot,
				  struct async_task *task)
{
	return asyncio_read(state_of(instance)->asyncio, host, slot, task);
}

static uint64_t sketch_task(struct runtime_instance *instance, runtime_host *host, size_t slot)
{
	return asyncio_sketch(state_of(instance)->asyncio, host, slot);
}

static const struct task_reader task_reader = { .list = list_tasks,
						.read = read_task,
						.sketch = sketch_task };

const struct runtime python_runtime = {
	.language = "python",
	.unknown_frame = "[python]",
	.usual_names = { "python*", "libpython*", "*.py" },
	.recognise = python_recognise,
	.attach = attach,
	.detach = detach,
	.describe = describe,
	.line_at = python_line_at,
	.pthread_name = pthread_name,
	.role_of = role_of,
	.tasks = &task_reader,
	.add_frames = python_add_frames,
	.find_rule = python_find_rule,
	.prepare = prepare,
	.keeps_frame_pointer = keeps_frame_pointer,
};
