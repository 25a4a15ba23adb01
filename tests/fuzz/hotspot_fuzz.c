/* Any bytes as a JVM's library, and as its memory too. Addresses wrap around, so that most reads succeed. */
#include <assert.h>

#include "runtimes/hotspot/names.h"
#include "runtimes/hotspot/walk.h"
#include "runtimes/lookup.h"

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

static void read_tables(const struct fuzzed_host *input, struct target_memory *memory)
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
		file.runtime->detach(&instance);
	}
	free(file.facts);
	if (library)
		object_free(library);
}

/* The input starts with the JVM's facts and the frame's registers. */
static void step_and_name(struct target_memory *memory)
{
	AUTO_FREE runtime_host *host = NEW(runtime_host);
	struct stack_memory stack = { .live = memory };
	struct hotspot_facts *facts = (struct hotspot_facts *)host->runtime.description.facts;

	target_memory_read(memory, 0, facts, sizeof(*facts));

	target_memory_read(memory, sizeof(*facts), &host->state, sizeof(host->state));
	host->memory = memory;
	host->stack = &stack;

	enum walk_stop stop = hotspot_find_rule(host);
	struct runtime_code code;

	assert(stop || host->runtime.rule.kind == UNWIND_CFA ||
	       host->runtime.rule.kind == UNWIND_FRAME_POINTER);
	assert(host->runtime.entry_count <= 1);
	if (host->runtime.entry_count && hotspot_describe(facts, host->runtime.entries, memory, &code)) {
		assert(code.name[0]);
		free(code.name);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct fuzzed_host input = { { .clock_ns = no_time, .read_memory = read_input }, bytes, size };
	struct target_memory memory = { .host = &input.host };

	read_tables(&input, &memory);
	step_and_name(&memory);
	target_memory_free(&memory);
	return 0;
}
