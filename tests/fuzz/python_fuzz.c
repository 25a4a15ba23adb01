/* Any bytes as a Python's file, its memory, and the description of a code object. Addresses wrap around, so
 * that most reads succeed. */
#include <assert.h>

#include "base/text.h"
#include "runtimes/python/code.h"
#include "runtimes/python/objects.h"
#include "runtimes/python/recognise.h"
#include "runtimes/python/versions.h"
#include "runtimes/walk.h"

extern const struct runtime python_runtime;

struct fuzzed_host {
	struct host host;
	const uint8_t *bytes;
	size_t size;
};

static uint64_t no_time(const struct host *host __attribute__((unused)),
			clockid_t clock __attribute__((unused)))
{
	return 0;
}

static size_t read_input(const struct host *host, uint32_t tid __attribute__((unused)), uint64_t runtime_addr,
			 void *bytes, size_t size)
{
	const struct fuzzed_host *input = (const struct fuzzed_host *)host;
	size_t start = runtime_addr % (input->size + 4096);

	if (start >= input->size)
		return 0;
	memset(bytes, 0, size);
	memcpy(bytes, input->bytes + start, MIN(size, input->size - start));
	return size;
}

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

/* The input starts with the version, and what the native walk has seen. */
static void walk(const struct runtime_instance *instance, struct target_memory *memory)
{
	AUTO_FREE runtime_host *host = NEW(runtime_host);

	host->memory = memory;
	host->runtime.description = instance->description;
	host->runtime.thread_pointer = 4000;
	target_memory_read(memory, 8, &host->runtime.native, sizeof(host->runtime.native));
	host->state.pc = host->runtime.native.leaf_sp;
	host->state.interrupted = host->runtime.native.last_sp & 1;
	assert(python_runtime.find_rule(host) == STOP_NOT_YET);
	python_runtime.add_frames(host);

	struct cursor sent = cursor_over(host->attachments.data, host->attachments.len);
	const struct attachment_record *first = (const void *)cursor_take(&sent, sizeof(*first));

	if (first && first->kind == ATTACHMENT_CODE)
		describe_as_each_kind(instance, cursor_split(&sent, first->size), memory);
	buffer_free(&host->attachments);
}

/* Few inputs have a module called "threading", so these also start from an address of the input's choice. */
static void read_objects(const struct python_layout *layout, struct target_memory *memory)
{
	struct python_reader reader = { layout, memory, 256 };
	uint64_t object = target_memory_word(memory, 40);

	check_and_free_text(python_string(&reader, python_attribute(&reader, object, "ab")));
	python_dict_item_by_hash(&reader, object, 100, 200);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	const struct python_version *version =
		size ? python_version(8 + bytes[0] % 7, bytes[0] / 7 % 2) : NULL;

	read_file(bytes, size, "python3");
	read_file(bytes, size, "_greenlet.so");
	if (!version)
		return 0;

	struct fuzzed_host input = { { .clock_ns = no_time, .read_memory = read_input }, bytes, size };
	struct target_memory memory = { .host = &input.host };
	struct python_facts facts = { .frame_size = 112, .code_size = 232, .layout = version->layout };
	struct runtime_file file = { .facts = &facts };
	struct runtime_instance instance = { .file = &file };

	/* An input is shorter than the largest structures. */
	facts.layout.runtime_trampolines %= 64;
	facts.layout.interpreter_next %= 64;
	facts.layout.interpreter_threads %= 128;
	facts.layout.interpreter_modules %= 256;
	python_runtime.attach(&instance);
	python_runtime.prepare(&instance, &memory, NULL);
	walk(&instance, &memory);
	describe_as_each_kind(&instance, cursor_over(bytes, size), &memory);
	check_and_free_text(python_runtime.pthread_name(&instance, 4000, &memory));
	read_objects(&version->layout, &memory);
	read_line_table(bytes, size, version->layout.minor);
	python_runtime.detach(&instance);
	target_memory_free(&memory);
	return 0;
}
