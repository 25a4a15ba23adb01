/* Damage to the memory of a Python in which one task gathers another, and a third is running. */
#include <assert.h>
#include <stdio.h>

#include "runtimes/python/asyncio_parts.h"
#include "tests/fuzz/python_process.h"
#include "tests/fuzz/target_support.h"

#define MAX_SLOTS 16
#define NODE 168
#define THREAD_LIST 248
#define INTERPRETER_LIST 200
#define INSTANCE_DICT 184

extern const struct runtime python_runtime;

struct image {
	struct python_process process;
	const struct python_await_layout *awaits;
	struct task_layout tasks;
	uint64_t task_type, future_type, coroutine_type;
	uint64_t all[3];
};

static uint64_t put(struct image *image, uint64_t address, uint64_t word)
{
	process_put(&image->process, address, word);
	return word;
}

static uint64_t new_type(struct image *image, const char *name)
{
	uint64_t type = process_allocate(&image->process, 352);

	snprintf((char *)image->process.bytes + type + 320, 32, "%s", name);
	put(image, type + image->awaits->type_name, type + 320);
	put(image, type + image->process.layout->type_dict_offset, INSTANCE_DICT);
	put(image, type + image->process.layout->type_basic_size,
	    image->process.layout->minor < 14 ? image->tasks.size : 192);
	return type;
}

static uint64_t new_object(struct image *image, uint64_t type)
{
	uint64_t object = process_allocate(&image->process, 192);

	put(image, object + image->process.layout->object_type, type);
	return object;
}

/* A list or a tuple, of one item. */
static uint64_t new_sequence(struct image *image, uint64_t item, bool is_list)
{
	uint64_t sequence = process_allocate(&image->process, 72);

	put(image, sequence + image->process.layout->object_size, 1);
	put(image,
	    is_list ? put(image, sequence + image->awaits->list_items, sequence + 64)
		    : sequence + image->awaits->tuple_items,
	    item);
	return sequence;
}

static uint64_t new_task(struct image *image, const char *name, uint64_t future)
{
	const struct python_layout *layout = image->process.layout;
	uint64_t task = new_object(image, image->task_type),
		 coroutine = new_object(image, image->coroutine_type);
	uint64_t frame = coroutine + image->awaits->generator_frame,
		 code = process_allocate(&image->process, 248);

	put(image, code + layout->code_name, process_string(&image->process, name));
	put(image, code + layout->code_file, process_string(&image->process, "/lib/asyncio/tasks.py"));
	put(image, frame + layout->frame_code, code);
	put(image, frame + layout->frame_instruction, code + layout->code_bytecode);
	put(image, task + image->tasks.coroutine, coroutine);
	if (!future)
		return task;

	uint64_t wakeup = new_object(image, new_type(image, "builtin_function_or_method"));

	image->process.bytes[coroutine + image->awaits->generator_state] = UINT8_MAX;
	put(image, frame + image->awaits->frame_top,
	    layout->minor < 14 ? 1 : frame + image->awaits->frame_locals + WORD);
	put(image, task + image->tasks.waiter, future);
	put(image, put(image, future + image->tasks.first_callback, wakeup) + image->awaits->builtin_self,
	    task);
	return task;
}

static void add_tasks(struct image *image, uint64_t thread)
{
	const struct python_layout *layout = image->process.layout;
	uint64_t gathering = new_object(image, image->future_type),
		 cell = process_allocate(&image->process, 40);
	uint64_t callback = new_object(image, new_type(image, "function"));
	uint64_t child = image->all[1] = new_task(image, "sleep", new_object(image, image->future_type));
	uint64_t coroutine;

	image->all[0] = new_task(image, "parent", gathering);
	image->all[2] = new_task(image, "running", 0);
	put(image, gathering + INSTANCE_DICT,
	    process_dict(&image->process, 0, "_children", new_sequence(image, child, true)));
	put(image, cell + image->awaits->cell_value, gathering);
	put(image, callback + image->awaits->function_name,
	    process_string(&image->process, "gather.<locals>._done_callback"));
	put(image, callback + image->awaits->function_closure, new_sequence(image, cell, false));
	put(image, child + image->tasks.other_callbacks,
	    new_sequence(image, new_sequence(image, callback, false), true));
	memcpy(&coroutine, image->process.bytes + image->all[2] + image->tasks.coroutine, WORD);
	put(image,
	    layout->thread_frame
		    ? thread + layout->thread_frame
		    : put(image, thread + layout->thread_c_frame, thread + 216) + layout->c_frame_current,
	    process_frame(&image->process, coroutine + image->awaits->generator_frame));
}

static uint64_t new_weak_set(struct image *image)
{
	uint64_t set = new_object(image, new_type(image, "set")),
		 weak_set = new_object(image, new_type(image, "WeakSet"));
	uint64_t table = put(image, set + image->awaits->set_table, process_allocate(&image->process, 64));

	put(image, set + image->awaits->set_mask, 3);
	for (size_t i = 0; i < ARRAY_LEN(image->all); i++)
		put(image,
		    put(image, table + i * SET_ENTRY_SIZE, process_allocate(&image->process, 40)) +
			    image->awaits->weak_object,
		    image->all[i]);
	put(image, weak_set + INSTANCE_DICT, process_dict(&image->process, 0, "data", set));
	return weak_set;
}

static void link_tasks(struct image *image, uint64_t interpreter, uint64_t thread, uint64_t module)
{
	uint64_t stated[] = { 192, [5] = image->tasks.coroutine,
			      NODE, [8] = INTERPRETER_LIST, [12] = THREAD_LIST };
	uint64_t nodes[] = { thread + THREAD_LIST, image->all[0] + NODE, image->all[1] + NODE,
			     image->all[2] + NODE };
	uint64_t state =
		put(image, module + image->awaits->module_state, process_allocate(&image->process, 8));

	memcpy(image->process.bytes + put(image, state, process_allocate(&image->process, sizeof(stated))),
	       stated, sizeof(stated));
	put(image, put(image, interpreter + INTERPRETER_LIST, interpreter + INTERPRETER_LIST) + WORD,
	    interpreter + INTERPRETER_LIST);
	for (size_t i = 0; i < ARRAY_LEN(nodes); i++)
		put(image, put(image, nodes[i], nodes[(i + 1) % ARRAY_LEN(nodes)]) + WORD, nodes[i]);
}

static void build(struct image *image)
{
	struct python_process *process = &image->process;
	const struct python_layout *layout = process->layout;
	uint64_t interpreter = process_allocate(process, 7800), thread = process_allocate(process, 264);
	uint64_t module = process_allocate(process, 56);

	process->runtime = process_allocate(process, 816);
	image->task_type = new_type(image, "_asyncio.Task");
	image->future_type = new_type(image, "_asyncio.Future");
	image->coroutine_type = new_type(image, "coroutine");
	add_tasks(image, thread);

	uint64_t globals = process_dict(process, 0, "Task", image->task_type);

	if (layout->minor < 14)
		process_add_item(process, globals, 0, layout->minor == 11 ? "_all_tasks" : "_scheduled_tasks",
				 new_weak_set(image));
	else
		link_tasks(image, interpreter, thread, module);
	put(image, module + layout->module_dict, globals);
	put(image, process->runtime + layout->runtime_interpreters, interpreter);
	put(image, interpreter + layout->interpreter_threads, thread);
	put(image, interpreter + layout->interpreter_modules, process_dict(process, 0, "_asyncio", module));
}

/* Appends a line for each task: its state, its reason, and how many frames it has. */
static void read_round(struct runtime_instance *instance, runtime_host *host, struct buffer *lines)
{
	struct task_list list = python_runtime.tasks->list(instance, host);

	for (size_t slot = 0; slot < MIN(list.slots, MAX_SLOTS); slot++) {
		struct async_task task = { 0 };

		host->runtime.entry_count = 0;

		enum task_result result = python_runtime.tasks->read(instance, host, slot, &task);

		assert(result != TASK_CHANGED && task.reason < REASON_COUNT && task.state < STATE_COUNT);
		if (result == TASK_READ && task.state == STATE_RUNNING)
			buffer_printf(lines, "running %u;", (unsigned int)host->runtime.entry_count);
		else if (result == TASK_READ)
			buffer_printf(lines, "%s %u;", task_reason_frame(task.reason),
				      (unsigned int)host->runtime.entry_count);
	}
}

/* The reader's pages still show the child under its parent, when the parent has gone on. */
static void check_change(struct image *image, struct runtime_instance *instance, runtime_host *host)
{
	put(image, image->all[0] + image->tasks.waiter, 0);
	for (size_t tries = 0; tries < 2; tries++) {
		struct async_task task = { 0 };

		host->runtime.entry_count = 0;

		enum task_result result = python_runtime.tasks->read(instance, host, 1, &task);

		assert(tries ? result == TASK_READ && host->runtime.entry_count == 1
			     : result == TASK_CHANGED);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	const struct python_version *version =
		size ? python_version(11 + bytes[0] % 4, bytes[0] / 4 % 2) : NULL;

	if (!version)
		return 0;

	struct python_facts facts = { .frame_size = 80, .code_size = 232, .layout = version->layout };
	struct asyncio *offsets = asyncio_new(&facts);
	AUTO_FREE struct image *image = NEW(struct image);
	struct python_process *process = &image->process;

	process->layout = &version->layout;
	image->awaits = &version->awaits;
	image->tasks = offsets->tasks;
	asyncio_free(offsets);
	build(image);
	facts.runtime_addr = process->runtime;
	damage(process->bytes, sizeof(process->bytes), process->starts, process->start_count, bytes + 1,
	       size - 1);

	struct repeating_host input = { { .clock_ns = stopped_clock, .read_memory = read_repeated },
					process->bytes,
					sizeof(process->bytes) };
	struct target_memory memory = { .host = &input.host };
	struct runtime_file file = { .facts = &facts };
	struct runtime_instance instance = { .file = &file };
	AUTO_FREE runtime_host *host = NEW(runtime_host);
	CLEANUP(buffer_free) struct buffer lines = { 0 };

	python_runtime.attach(&instance);
	host->memory = &memory;
	host->runtime.description = instance.description;
	for (int round = 0; round < 6; round++) {
		buffer_truncate(&lines, 0);
		read_round(&instance, host, &lines);
	}
	/* This proves that the fuzzer starts from memory which the reader gets through. */
	assert(size > 4 || !strcmp(buffer_text(&lines), "[sleep] 3;running 1;"));
	if (size <= 4)
		check_change(image, &instance, host);
	python_runtime.detach(&instance);
	buffer_free(&host->attachments);
	target_memory_free(&memory);
	return 0;
}
