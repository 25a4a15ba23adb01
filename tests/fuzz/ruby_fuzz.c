/* Any bytes as a Ruby's file, and as its memory. Addresses wrap around, so that most reads succeed. */
#include <assert.h>

#include "runtimes/ruby/names.h"
#include "runtimes/ruby/process.h"
#include "runtimes/ruby/versions.h"
#include "runtimes/walk.h"
#include "tests/fuzz/image.h"

/* The input's first words choose the version and the sample. Its next words serve as Ruby's variables. */
enum input_word {
	VERSION,
	IS_INTERRUPTED,
	STACK_POINTER,
	FRAME_POINTER,
	CURRENT_CONTEXT,
	KNOWN_CLASS,
	CURRENT_VM,
	COLLECTOR,
	SYMBOLS,
	INPUT_WORDS = SYMBOLS + 3,
};

extern const struct runtime ruby_runtime;

static void describe(const struct runtime_instance *instance, unsigned int kind, struct cursor sent)
{
	struct runtime_code code;

	if (!ruby_runtime.describe(instance, &(struct runtime_entry){ .code_kind = kind }, sent, NULL, &code))
		return;
	assert(code.name[0]);
	free_names(&code, &(runtime_call_list){ 0 });
}

static void walk(const struct runtime_instance *instance, struct target_memory *memory, const uint64_t *words)
{
	AUTO_FREE runtime_host *host = NEW(runtime_host);
	struct stack_memory stack = { 0 };

	stack_memory_reset(&stack, memory);
	host->memory = memory;
	host->stack = &stack;
	host->runtime.description = instance->description;
	host->state.interrupted = words[IS_INTERRUPTED] & 8;
	host->state.registers[7] = words[STACK_POINTER];
	host->state.registers[6] = words[FRAME_POINTER];
	assert(ruby_runtime.find_rule(host) == STOP_NOT_YET);
	ruby_runtime.add_frames(host);

	struct cursor sent = cursor_over(host->attachments.data, host->attachments.len);

	for (const struct attachment_record *record;
	     (record = (const void *)cursor_take(&sent, sizeof(*record)));) {
		struct cursor content = cursor_split(&sent, record->size);

		if (record->kind == ATTACHMENT_CODE)
			describe(instance, record->address % 4, content);
	}
	buffer_free(&host->attachments);
	stack_memory_free(&stack);
}

/* Few inputs pass the search for these, so the walk gets them anyway. */
static void assume_facts(const struct ruby_file *file, struct ruby_facts *facts)
{
	*facts = (struct ruby_facts){
		.layout = file->layout,
		.symbols = file->symbol_tables[0],
		.current_context = file->current_context,
		.own_context.offset = file->own_context.addend,
		.shapes = 64,
		.path_serial = 4,
		.attached_serial = 8,
	};
}

static void read_process(const uint8_t *bytes, size_t size)
{
	static const unsigned int versions[][2] = {
		{ 2, 7 }, { 3, 1 }, { 3, 2 }, { 3, 3 }, { 3, 4 }, { 4, 0 }
	};
	uint64_t words[INPUT_WORDS];

	memcpy(words, bytes, sizeof(words));

	const unsigned int *version = versions[words[VERSION] % ARRAY_LEN(versions)];
	struct repeating_host input = { { .clock_ns = stopped_clock, .read_memory = read_repeated },
					bytes,
					size };
	struct target_memory memory = { .host = &input.host };
	struct ruby_file facts = {
		.layout = *ruby_version_layout(version[0], version[1]),
		.current_context = version[0] == 2 ? CURRENT_CONTEXT * 8 : 0,
		.own_context.addend = CURRENT_CONTEXT * 8,
		.known_class = KNOWN_CLASS * 8,
		.current_vm = CURRENT_VM * 8,
		.symbol_tables = { SYMBOLS * 8 },
		.symbol_table_count = 1,
		.during_gc = { .elf_addr = COLLECTOR * 8, .count = 2 },
	};
	struct runtime_file file = { .facts = &facts };
	struct runtime_instance instance = { .file = &file,
					     .description = { .code_start = 256, .code_end = 1024 } };

	ruby_runtime.attach(&instance);
	ruby_runtime.prepare(&instance, &memory, NULL);
	if (!instance.is_ready)
		assume_facts(&facts, (struct ruby_facts *)instance.description.facts);
	walk(&instance, &memory, words);
	describe(&instance, size % 16, cursor_over(bytes, size));
	ruby_runtime.detach(&instance);
	target_memory_free(&memory);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	recognise_bytes(&ruby_runtime, bytes, size);
	if (size >= INPUT_WORDS * sizeof(uint64_t))
		read_process(bytes, size);
	return 0;
}
