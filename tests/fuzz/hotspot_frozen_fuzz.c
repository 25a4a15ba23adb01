/* A virtual thread's frozen frames, damaged. Only BPF reads them, so this host claims to read in time as it
 * does. */
#include <assert.h>

#include "runtimes/walk.h"
#undef HOST_READS_LATE
#define HOST_READS_LATE false

#include "runtimes/hotspot/walk.h"
#include "tests/fuzz/target_support.h"

enum {
	BASE = 0x10000,
	PAGE_BYTES = 4096,
	SEGMENT_BITS = 6,
	FRAME_WORDS = 4,
	MAX_STEPS = 64,
};

struct chunk {
	uint64_t mark, continuation, parent, sp, bottom;
	uint64_t words[24];
};

/* One page of the JVM, at BASE. The facts come from the target too. */
struct jvm {
	struct {
		uint64_t used;
		uint32_t size, header_size, frame_words, unused[11];
	} method;
	uint8_t interpreter[16], barrier[16], carrier[16];
	uint8_t segment_map[8];
	uint64_t variables[HOTSPOT_VARIABLE_COUNT];
	uint64_t any_metadata; /* points to itself */
	uint64_t stack[16];
	struct {
		uint64_t mark, tail;
	} continuation;
	struct chunk chunks[2];
	struct hotspot_facts facts;
};

struct fuzzed_host {
	struct host host;
	struct jvm jvm;
};

#define OFFSET(field) offsetof(struct jvm, field)
#define AT(field) (BASE + OFFSET(field))

static size_t read_jvm(const struct host *host, uint32_t tid __attribute__((unused)), uint64_t runtime_addr,
		       void *bytes, size_t size)
{
	if (runtime_addr != BASE)
		return 0;
	memset(bytes, 0, size);
	memcpy(bytes, &((const struct fuzzed_host *)host)->jvm, sizeof(struct jvm));
	return PAGE_BYTES;
}

/* A compiled frame at word 2, called by an interpreted one whose frame pointer is at word 12, called by
 * another compiled one at word 16. */
static struct chunk make_chunk(uint64_t parent)
{
	return (struct chunk){ .continuation = AT(continuation),
			       .parent = parent,
			       .sp = 2,
			       .bottom = 20,
			       .words = { [1] = AT(method.unused[8]),
					  [4] = 12 - 4,
					  [5] = AT(interpreter[1]),
					  [9] = AT(any_metadata),
					  [11] = 16 - 12,
					  [13] = AT(method.unused[8]) } };
}

static struct jvm make_jvm(void)
{
	struct jvm jvm = {
		.method = { true, sizeof(jvm.method) - 8, 32, .frame_words = FRAME_WORDS },
		.variables = { [HOTSPOT_ENTRY_RETURN] = AT(carrier),
			       [HOTSPOT_CONTINUATION_TAIL] = sizeof(jvm.continuation.mark),
			       [HOTSPOT_CHUNK_CONTINUATION] = offsetof(struct chunk, continuation),
			       [HOTSPOT_CHUNK_PARENT] = offsetof(struct chunk, parent),
			       [HOTSPOT_CHUNK_SP] = offsetof(struct chunk, sp),
			       [HOTSPOT_CHUNK_BOTTOM] = offsetof(struct chunk, bottom),
			       [HOTSPOT_CHUNK_STACK] = offsetof(struct chunk, words) },
		.any_metadata = AT(any_metadata),
		.stack = { [1] = AT(barrier), [3] = AT(continuation) },
		.continuation.tail = AT(chunks[0]),
		.chunks = { make_chunk(AT(chunks[1])), make_chunk(0) },
		.facts = { .heaps = { { BASE, AT(segment_map) } },
			   .code_cache = { BASE, AT(segment_map) },
			   .interpreter = { AT(interpreter), AT(barrier) },
			   .continuations = { .library = BASE, .return_barrier = OFFSET(barrier) },
			   .block_blob = 8,
			   .blob_header_size = 4,
			   .blob_frame_size = 8,
			   .nmethod_size = 32,
			   .bytecode_slot = 48,
			   .segment_bits = SEGMENT_BITS,
			   .is_steppable = true },
	};

	for (size_t i = 0; i < HOTSPOT_VARIABLE_COUNT; i++)
		jvm.facts.continuations.variables[i] = OFFSET(variables) + i * sizeof(uint64_t);
	return jvm;
}

/* From a frame that returns to the barrier. Returns the number of frozen frames if it reaches the carrier, or
 * else 0. */
static size_t walk(const struct fuzzed_host *input)
{
	CLEANUP(target_memory_free) struct target_memory memory = { .host = &input->host };
	AUTO_FREE runtime_host *host = NEW(runtime_host);
	struct stack_memory stack = { .live = &memory };

	memcpy(host->runtime.description.facts, &input->jvm.facts, sizeof(input->jvm.facts));
	host->memory = &memory;
	host->stack = &stack;
	host->runtime.time_ns = 1;
	host->state = (struct unwind_state){ .pc = AT(method.unused[4]), .known = ~0ULL };
	host->state.registers[REGISTER_SP] = AT(stack);

	struct unwind_rule *rule = hotspot_set_rule(host, REGISTER_SP, 16, true);
	bool is_proven = hotspot_pass_barrier(host) && rule->return_place == PLACE_IN_REGISTER;

	for (; is_proven && host->runtime.native_frame < MAX_STEPS; host->runtime.native_frame++) {
		is_proven = !finish_step(&host->state, *rule, &stack);
		assert(!is_proven || hotspot_holds(&input->jvm.facts.code_cache, host->state.pc));
		if (!is_proven || !hotspot_is_frozen(host))
			break;
		is_proven = !hotspot_find_rule(host) && rule->return_place == PLACE_IN_REGISTER;
	}
	buffer_free(&host->attachments);
	return is_proven && host->state.pc == AT(carrier) ? host->runtime.native_frame : 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const size_t starts[] = { 0,
					 OFFSET(variables),
					 OFFSET(stack),
					 OFFSET(continuation),
					 OFFSET(chunks[0].words),
					 OFFSET(chunks[1]),
					 OFFSET(facts.continuations) };
	struct fuzzed_host input = { { .clock_ns = stopped_clock, .read_memory = read_jvm }, make_jvm() };

	if (!size)
		assert(walk(&input) == 6);
	damage(&input.jvm, sizeof(input.jvm), starts, ARRAY_LEN(starts), bytes, size);
	walk(&input);
	return 0;
}
