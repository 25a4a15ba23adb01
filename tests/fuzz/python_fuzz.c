/* Any bytes as a Python's file, its memory, damage to valid memory, and the description of a code object.
 * Addresses wrap around, so that most reads succeed. */
#include <assert.h>

#include "base/text.h"
#include "capture/batch.h"
#include "runtimes/python/code.h"
#include "runtimes/python/objects.h"
#include "runtimes/python/recognise.h"
#include "runtimes/python/versions.h"
#include "tests/fuzz/python_process.h"
#include "tests/fuzz/target_support.h"

extern const struct runtime python_runtime;

static void check_and_free_text(char *text)
{
	uint32_t point;

	for (const char *at = text; at && *at; at += text_decode(at, &point))
		assert(text_decode(at, &point));
	free(text);
}

static void check_and_free_code(struct runtime_code *code)
{
	assert(code->name[0]);
	for (uint32_t position = 0; code->lines && position < 4096; position = position * 2 + 1)
		python_line_at(code, position);
	free(code->name);
	free(code->file);
	free(code->lines);
}

static void read_file(const uint8_t *bytes, size_t size, const char *name)
{
	struct object *object = NULL;
	struct runtime_file file = { 0 };

	error_free(object_open_image(bytes, size, &object));
	if (!object)
		return;
	if (python_recognise(object, name, &file))
		assert(!file.problem != !file.facts);
	free(file.facts);
	object_free(object);
}

static void read_line_table(const uint8_t *bytes, size_t size, unsigned int minor)
{
	struct python_code sent = { .name = { .size = MIN(size, RUNTIME_TEXT_SIZE), .width = 1U << size % 3 },
				    .lines_size = MIN(size, PYTHON_LINES_SIZE) };
	struct runtime_code code;

	memcpy(sent.name.words, bytes, sent.name.size);
	memcpy(sent.lines, bytes, sent.lines_size);
	if (python_parse_code(&sent, minor, &code)) {
		check_and_free_text(xstrdup(code.name));
		check_and_free_code(&code);
	}
}

static void describe_as_each_kind(const struct runtime_instance *instance, struct cursor sent,
				  struct target_memory *memory)
{
	for (int kind = PYTHON_FUNCTION; kind <= PYTHON_GIL_HOLDER_FUNCTION; kind++) {
		struct runtime_code code;

		if (python_runtime.describe(instance, &(struct runtime_entry){ .code_kind = kind }, sent,
					    memory, &code))
			check_and_free_code(&code);
	}
}

/* Appends the name of each entry to `names`. */
static void describe_entries(const struct runtime_instance *instance, runtime_host *host,
			     struct buffer *names)
{
	struct cursor all = cursor_over(host->attachments.data, host->attachments.len);

	for (size_t i = 0; i < MIN(host->runtime.entry_count, 8); i++) {
		const struct runtime_entry *entry = &host->runtime.entries[i];
		const struct attachment_record *sent;
		struct cursor rest = all;
		struct runtime_code code;

		while ((sent = attachment_next(&rest, ATTACHMENT_CODE)) && sent->address != entry->id)
			continue;
		if (entry->type != ENTRY_HEAP ||
		    !python_runtime.describe(instance, entry,
					     sent ? cursor_over(sent + 1, sent->size) : cursor_over(NULL, 0),
					     host->memory, &code))
			continue;
		buffer_printf(names, "%s;", code.name);
		check_and_free_code(&code);
	}
}

/* Returns the names of the first frames, for the caller to free. */
static char *walk(const struct python_facts *facts, struct target_memory *memory, struct native_walk native,
		  uint64_t pc)
{
	AUTO_FREE runtime_host *host = NEW(runtime_host);
	struct runtime_file file = { .facts = (void *)facts };
	struct runtime_instance instance = { .file = &file };
	struct buffer names = { 0 };

	python_runtime.attach(&instance);
	python_runtime.prepare(&instance, memory, NULL);
	host->memory = memory;
	host->runtime.description = instance.description;
	host->runtime.thread_pointer = WAITER_PTHREAD;
	host->runtime.native = native;
	host->state.pc = pc;
	host->state.interrupted = pc & 1;
	assert(python_runtime.find_rule(host) == STOP_NOT_YET);
	python_runtime.add_frames(host);
	describe_entries(&instance, host, &names);
	check_and_free_text(python_runtime.pthread_name(&instance, 4000, memory));
	python_runtime.detach(&instance);
	buffer_free(&host->attachments);
	return buffer_take(&names);
}

/* Few inputs have a module called "threading", so these also start from an address of the input's choice. */
static void read_objects(const struct python_layout *layout, struct target_memory *memory)
{
	struct python_reader reader = { layout, memory, 256, NULL };
	uint64_t object = target_memory_word(memory, 40);

	check_and_free_text(python_string(&reader, python_attribute(&reader, object, "ab")));
	python_dict_item_by_hash(&reader, object, 100, 200);
}

static struct python_facts facts_for(const struct python_layout *layout, uint64_t runtime_addr)
{
	return (struct python_facts){ runtime_addr, .frame_size = 112, .code_size = 232, .layout = *layout };
}

/* The input starts with the version, and what the native walk has seen. */
static void read_as_memory(const struct python_layout *layout, const uint8_t *bytes, size_t size)
{
	struct repeating_host input = { { .clock_ns = stopped_clock, .read_memory = read_repeated },
					bytes,
					size };
	struct target_memory memory = { .host = &input.host };
	struct python_facts facts = facts_for(layout, 0);
	struct runtime_file file = { .facts = &facts };
	struct runtime_instance instance = { .file = &file };
	struct native_walk native = { 0 };

	/* An input is shorter than the largest structures. */
	facts.layout.runtime_trampolines %= 64;
	facts.layout.interpreter_next %= 64;
	facts.layout.interpreter_threads %= 128;
	facts.layout.interpreter_modules %= 256;
	target_memory_read(&memory, 8, &native, sizeof(native));
	check_and_free_text(walk(&facts, &memory, native, native.last_sp));
	python_runtime.attach(&instance);
	describe_as_each_kind(&instance, cursor_over(bytes, size), &memory);
	python_runtime.detach(&instance);
	read_objects(layout, &memory);
	target_memory_free(&memory);
}

static void read_as_damage(const struct python_layout *layout, const uint8_t *bytes, size_t size)
{
	AUTO_FREE struct python_process *process = NEW(struct python_process);
	struct repeating_host input = { { .clock_ns = stopped_clock, .read_memory = read_repeated },
					process->bytes,
					sizeof(process->bytes) };
	struct target_memory memory = { .host = &input.host };

	process->layout = layout;
	process_build(process);
	damage(process->bytes, sizeof(process->bytes), process->starts, process->start_count, bytes, size);

	struct python_facts facts = facts_for(layout, process->runtime);
	char *names = walk(&facts, &memory, process->native, process->trampoline + 6 + size % 2);

	/* This proves that the fuzzer starts from memory which every reader gets through. */
	assert(size >= 4 || !strcmp(names, "[holder in work];[held by holder];[waiting for the GIL];work;"));
	check_and_free_text(names);
	target_memory_free(&memory);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	const struct python_version *version =
		size ? python_version(8 + bytes[0] % 7, bytes[0] / 7 % 2) : NULL;

	read_file(bytes, size, "python3");
	read_file(bytes, size, "_greenlet.so");
	if (!version)
		return 0;
	read_as_memory(&version->layout, bytes, size);
	read_as_damage(&version->layout, bytes + 1, size - 1);
	read_line_table(bytes, size, version->layout.minor);
	return 0;
}
