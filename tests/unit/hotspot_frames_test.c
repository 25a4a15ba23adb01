/* The rules for HotSpot's frames on x86-64, at instructions that samples seldom hit, over old return
 * addresses. */
#include <stdio.h>

#include "runtimes/hotspot/walk.h"
#include "tests/unit/seeded.h"

#if HOTSPOT_KNOWS_FRAMES

enum {
	PAGE = 4096,
	SEGMENT_BITS = 9,
	FRAME_WORDS = 6,
	NO_RULE = -1
};

struct blob {
	_Alignas(1 << SEGMENT_BITS) uint64_t is_used;
	uint32_t size, header_size, frame_words, stub_offset;
	uint64_t name_addr;
	char name[8];
	uint8_t code[400];
};

/* Every word of the stack is the return address of a call of `callee`, as old frames may leave it. */
struct jvm {
	_Alignas(PAGE) struct host host;
	uint8_t segment_map[2];
	struct blob caller, callee;
	uint64_t stack[16];
};

static uint64_t no_time(const struct host *host, clockid_t clock)
{
	(void)host;
	(void)clock;
	return 0;
}

static size_t read_jvm(const struct host *host, uint32_t tid, uint64_t runtime_addr, void *bytes, size_t size)
{
	(void)tid;
	if (runtime_addr != (uint64_t)host)
		return 0;
	memcpy(bytes, host, size);
	return size;
}

static struct hotspot_facts facts_of(struct jvm *jvm)
{
	struct hotspot_range range = { (uint64_t)&jvm->caller, (uint64_t)(&jvm->callee + 1) };

	return (struct hotspot_facts){
		.heaps = { { range, (uint64_t)jvm->segment_map } },
		.code_cache = range,
		.block_blob = 8,
		.blob_header_size = 4,
		.blob_frame_size = 8,
		.nmethod_stub_offset = 12,
		.blob_name = 16,
		.nmethod_size = 24,
		.segment_bits = SEGMENT_BITS,
		.is_steppable = true,
	};
}

struct frame {
	const char *before; /* the code before pc, and from pc on; neither has a NUL */
	const char *after;
	const char *stub; /* its name; NULL for a compiled method */
	bool is_misaligned;
	bool is_caller; /* of native code: pc is a return address */
};

/* How far above the stack pointer the caller's frame begins, or NO_RULE. */
static int frame_size(struct frame frame)
{
	AUTO_FREE struct jvm *jvm = memset(aligned_alloc(PAGE, sizeof(*jvm)), 0, sizeof(*jvm));
	AUTO_FREE runtime_host *host = NEW(runtime_host);
	CLEANUP(target_memory_free) struct target_memory memory = { .host = &jvm->host };
	struct stack_memory stack = { .live = &memory };
	uint8_t *pc = jvm->callee.code + 64;
	uint8_t *return_addr = jvm->caller.code + 32;
	int32_t distance = jvm->callee.code - return_addr;

	jvm->host = (struct host){ .clock_ns = no_time, .read_memory = read_jvm };
	jvm->callee = (struct blob){ true,
				     sizeof(struct blob) - 8,
				     frame.stub ? 8 : 24,
				     frame.stub ? 0 : FRAME_WORDS,
				     .stub_offset = 300,
				     .name_addr = (uint64_t)jvm->callee.name };
	snprintf(jvm->callee.name, sizeof(jvm->callee.name), "%s", frame.stub ?: "");
	memcpy(pc - strlen(frame.before), frame.before, strlen(frame.before));
	memcpy(pc, frame.after, strlen(frame.after));
	return_addr[-5] = X86_CALL;
	memcpy(return_addr - 4, &distance, sizeof(distance));
	for (size_t i = 0; i < ARRAY_LEN(jvm->stack); i++)
		jvm->stack[i] = (uint64_t)return_addr;

	*(struct hotspot_facts *)host->runtime.description.facts = facts_of(jvm);
	host->memory = &memory;
	host->stack = &stack;
	host->runtime.time_ns = 1;
	host->state =
		(struct unwind_state){ .pc = (uint64_t)pc, .known = ~0ULL, .interrupted = !frame.is_caller };
	host->state.registers[REGISTER_SP] = (uint64_t)&jvm->stack[frame.is_misaligned];
	host->state.registers[REGISTER_FP] = (uint64_t)&jvm->stack[8];
	if (hotspot_find_rule(host))
		return NO_RULE;
	return host->state.registers[host->runtime.rule.cfa_register] + host->runtime.rule.cfa_offset -
	       host->state.registers[REGISTER_SP];
}

#define CALL "\xe8\x11\x11\x11\x11"
#define LOAD "\x48\x8b\x06"
#define JUMP_BACK "\xe9\x11\x11\xff\xff"
#define EPILOGUE "\x48\x83\xc4\x20\x5d"

static void a_frame_grows_in_the_prologue_and_shrinks_in_the_epilogue(void **state)
{
	(void)state;
	assert_int_equal(
		frame_size((struct frame){ "", .after = "\x55" LOAD EPILOGUE, .is_misaligned = true }), 8);
	assert_int_equal(frame_size((struct frame){ "\x55", .after = "\x48\x83\xec\x20" EPILOGUE }), 16);
	assert_int_equal(frame_size((struct frame){ "\x48\x83\xec\x20", .after = LOAD EPILOGUE }),
			 FRAME_WORDS * 8);
	assert_int_equal(frame_size((struct frame){ CALL, .after = LOAD EPILOGUE, .is_caller = true }),
			 FRAME_WORDS * 8);
	assert_int_equal(frame_size((struct frame){ "\x48\x83\xc4\x20", .after = "\x5d\xc3" }), 16);
	assert_int_equal(frame_size((struct frame){ EPILOGUE, .after = "\xc3", .is_misaligned = true }), 8);
}

static void saved_registers_below_a_frame_stop_the_walk(void **state)
{
	(void)state;
	/* ZGC's barrier in C2's code, and in C1's. */
	assert_int_equal(frame_size((struct frame){ CALL, .after = LOAD LOAD "\x48\x83\xc4\x20" JUMP_BACK,
						    .is_caller = true }),
			 NO_RULE);
	assert_int_equal(frame_size((struct frame){ LOAD, .after = CALL "\x48\x83\xc4\x10" LOAD JUMP_BACK }),
			 NO_RULE);
	assert_int_equal(
		frame_size((struct frame){ LOAD, .after = LOAD "\x58" JUMP_BACK, .is_misaligned = true }),
		NO_RULE);
	/* C1's subtype check. */
	assert_int_equal(frame_size((struct frame){ "\x56\x57", .after = CALL "\x5e\x5f" EPILOGUE }),
			 NO_RULE);
	assert_int_equal(
		frame_size((struct frame){ CALL, .after = "\x41\x5a\x5f" EPILOGUE, .is_caller = true }),
		NO_RULE);
	/* A slow path that has not begun. */
	assert_int_equal(
		frame_size((struct frame){ LOAD, .after = LOAD "\x48\x83\xec\x20" CALL "\x48\x83\xc4\x20" }),
		FRAME_WORDS * 8);
	/* A loop just before a barrier's slow path is no part of it. */
	assert_int_equal(
		frame_size((struct frame){ LOAD, .after = LOAD JUMP_BACK CALL "\x48\x83\xc4\x20" JUMP_BACK }),
		FRAME_WORDS * 8);
}

static void a_return_address_that_follows_no_call_is_of_replaced_code(void **state)
{
	(void)state;
	assert_int_equal(frame_size((struct frame){ LOAD LOAD, .after = LOAD EPILOGUE, .is_caller = true }),
			 NO_RULE);
}

static void a_stub_without_a_frame_is_not_left_by_an_old_frame_pointer(void **state)
{
	(void)state;
	assert_int_equal(
		frame_size((struct frame){ LOAD, .after = LOAD, .stub = "vtable", .is_misaligned = true }),
		8);
	assert_int_equal(frame_size((struct frame){ LOAD, .after = LOAD, .stub = "vtable" }), 8 * 8 + 16);
	assert_int_equal(
		frame_size((struct frame){ LOAD, .after = LOAD, .stub = "I2C/C2I", .is_misaligned = true }),
		NO_RULE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_frame_grows_in_the_prologue_and_shrinks_in_the_epilogue),
		cmocka_unit_test(saved_registers_below_a_frame_stop_the_walk),
		cmocka_unit_test(a_return_address_that_follows_no_call_is_of_replaced_code),
		cmocka_unit_test(a_stub_without_a_frame_is_not_left_by_an_old_frame_pointer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

int main(void)
{
	puts("ok 1 hotspot_frames # skip this case is for x86_64");
	return 0;
}

#endif
