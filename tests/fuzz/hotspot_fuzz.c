/* Any bytes as a JVM's library, and as its memory too. Addresses wrap around, so that most reads succeed. */
#include <assert.h>

#include "runtimes/hotspot/names.h"
#include "runtimes/hotspot/scopes.h"
#include "runtimes/hotspot/threads.h"
#include "runtimes/hotspot/walk.h"
#include "runtimes/lookup.h"
#include "tests/fuzz/target_support.h"

enum {
	LAYOUT_AT = 512,
	ENTRY_AT = 640,
	THREADS_AT = 704
};

static void read_tables(const struct repeating_host *input, struct target_memory *memory)
{
	struct object *library = NULL;
	struct runtime_file file = { 0 };

	error_free(object_open_image(input->bytes, input->size, &library));
	if (library)
		runtime_recognise(library, "libjvm.so", &file);
	if (file.runtime && file.runtime->prepare) {
		struct runtime_instance instance = { .file = &file };

		file.runtime->attach(&instance);
		file.runtime->prepare(&instance, memory, NULL);
		assert(!instance.is_ready || instance.generated_end);
		if (instance.is_ready && file.runtime->thread_name)
			free(file.runtime->thread_name(&instance, 1, "main", memory));
		file.runtime->detach(&instance);
	}
	free(file.facts);
	if (library)
		object_free(library);
}

static void name_entry(const struct jvm_reader *reader, const struct runtime_entry *entry)
{
	struct runtime_code code;
	runtime_call_list inlined = { 0 };

	if (!hotspot_describe(reader, entry, &code))
		return;
	assert(code.name[0]);
	hotspot_expand(reader, entry, &code, &inlined);
	assert(inlined.len < MAX_SCOPES);
	VEC_EACH(call, &inlined)
		assert(call->name || inlined.len == 1);
	free_names(&code, &inlined);
}

/* Few inputs get a walk or the tables as far as these readers, so the input also has their arguments. */
static void read_without_a_walk(const struct jvm_reader *reader)
{
	const struct hotspot_facts *facts = reader->facts;
	struct runtime_entry entry;
	struct java_threads threads;

	jvm_read(reader, ENTRY_AT, &entry, sizeof(entry));
	entry.code_kind = HOTSPOT_COMPILED;
	entry.check = hotspot_compiled_check(jvm_word(reader, entry.id + facts->nmethod_method),
					     jvm_word(reader, entry.id + facts->nmethod_compile_id));
	name_entry(reader, &entry);

	jvm_read(reader, THREADS_AT, &threads, sizeof(threads));
	threads.by_tid = (struct hashmap){ 0 };
	threads.is_readable = true;
	threads.is_linked = entry.position & 1;
	threads.has_handles = entry.position & 2;
	threads.heap.has_field_stream = entry.position & 4;
	threads.heap.has_compressed_references = entry.position & 8;
	threads.heap.has_shifted_references = entry.position & 16;
	threads.heap.has_stale_references = entry.position & 32;
	free(java_thread_name(reader, &threads, entry.native_frame, "main"));
	free(java_string(reader, &threads.heap, entry.id));
	java_threads_free(&threads);
}

/* The input starts with the JVM's facts and the frame's registers. */
static void step_and_name(struct target_memory *memory)
{
	AUTO_FREE runtime_host *host = NEW(runtime_host);
	struct stack_memory stack = { .live = memory };
	struct hotspot_facts *facts = (struct hotspot_facts *)host->runtime.description.facts;
	struct jvm_layout layout;

	target_memory_read(memory, 0, facts, sizeof(*facts));
	target_memory_read(memory, LAYOUT_AT, &layout, sizeof(layout));
	layout.numbers_avoid_zero = layout.version & 1;
	layout.is_source_index_in_pool = layout.version & 2;
	layout.has_lines = true;
	layout.has_scopes = layout.pc_desc_size;

	target_memory_read(memory, sizeof(*facts), &host->state, sizeof(host->state));
	host->memory = memory;
	host->stack = &stack;

	enum walk_stop stop = hotspot_find_rule(host);

	assert(stop || host->runtime.rule.kind == UNWIND_CFA ||
	       host->runtime.rule.kind == UNWIND_FRAME_POINTER);
	assert(host->runtime.entry_count <= 1);
	if (host->runtime.entry_count)
		name_entry(&(struct jvm_reader){ facts, &layout, .memory = memory }, host->runtime.entries);
	read_without_a_walk(&(struct jvm_reader){ facts, &layout, .memory = memory });
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct repeating_host input = { { .clock_ns = stopped_clock, .read_memory = read_repeated },
					bytes,
					size };
	struct target_memory memory = { .host = &input.host };

	read_tables(&input, &memory);
	step_and_name(&memory);
	target_memory_free(&memory);
	return 0;
}
