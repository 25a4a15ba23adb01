/* The rules for HotSpot's frames on x86-64, at instructions that samples seldom hit, over old return
 * addresses. */
#include <stdio.h>

#include "runtimes/hotspot/walk.h"
#include "tests/unit/seeded.h"

#ifdef __x86_64__

enum {
	PAGE = 4096,
	SEGMENT_BITS = 9,
	FRAME_WORDS = 6,
	ORIGINAL_POSITION = 50,
	NO_RULE = -1
};

struct blob {
	_Alignas(1 << SEGMENT_BITS) uint64_t is_used;
	uint32_t size, header_size, frame_words, stub_offset;
	uint64_t name_addr;
	uint32_t deopt_handler, orig_pc_slot;
	char name[8];
	uint8_t code[400];
};

/* Every word of the stack is the return address of a call of `callee`, as old frames may leave it. */
struct jvm {
	_Alignas(PAGE) struct host host;
	uint8_t segment_map[2];
	struct blob caller, callee;
	uint64_t stack[32];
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
		.heaps = { { range.start, (uint64_t)jvm->segment_map } },
		.code_cache = range,
		.block_blob = 8,
		.blob_header_size = 4,
		.blob_frame_size = 8,
		.nmethod_stub_offset = 12,
		.blob_name = 16,
		.nmethod_deopt_handlers = { 24, 24 },
		.nmethod_orig_pc_offset = 28,
		.nmethod_size = 32,
		.segment_bits = SEGMENT_BITS,
		.is_steppable = true,
	};
}

struct frame {
	const char *before; /* the code before pc, and from pc on; neither has a NUL */
	const char *after;
	const char *stub; /* its name; NULL for a compiled method */
	bool is_misaligned;
	bool is_caller;     /* of native code: pc is a return address */
	uint32_t *position; /* if set, pc is the deoptimisation handler, and this gets the entry's position */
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
				     frame.stub ? 8 : 32,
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

	if (frame.position) {
		jvm->callee.stub_offset = jvm->callee.deopt_handler = pc - (uint8_t *)&jvm->callee.size;
		jvm->callee.orig_pc_slot = 8;
		jvm->stack[1] = (uint64_t)&jvm->callee.size + ORIGINAL_POSITION;
	}

	*(struct hotspot_facts *)host->runtime.description.facts = facts_of(jvm);
	host->memory = &memory;
	host->stack = &stack;
	host->runtime.time_ns = 1;
	host->state =
		(struct unwind_state){ .pc = (uint64_t)pc, .known = ~0ULL, .interrupted = !frame.is_caller };
	host->state.registers[REGISTER_SP] = (uint64_t)&jvm->stack[frame.is_misaligned];
	host->state.registers[REGISTER_FP] = (uint64_t)&jvm->stack[8];
	host->state.registers[HOTSPOT_RAX] = (uint64_t)return_addr;
	host->state.registers[HOTSPOT_R13] = (uint64_t)&jvm->stack[12];
	if (hotspot_find_rule(host))
		return NO_RULE;
	if (frame.position)
		*frame.position = host->runtime.entries[0].position;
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

static void registers_that_are_saved_below_a_frame_are_passed(void **state)
{
	(void)state;
	/* ZGC's barrier in C2's code, and in C1's. */
	assert_int_equal(frame_size((struct frame){ CALL, .after = LOAD LOAD "\x48\x83\xc4\x20" JUMP_BACK,
						    .is_caller = true }),
			 FRAME_WORDS * 8 + 32);
	assert_int_equal(frame_size((struct frame){ LOAD, .after = CALL "\x48\x83\xc4\x10" LOAD JUMP_BACK }),
			 FRAME_WORDS * 8 + 16);
	assert_int_equal(
		frame_size((struct frame){ LOAD, .after = LOAD "\x58" JUMP_BACK, .is_misaligned = true }),
		FRAME_WORDS * 8 + 8);
	/* C1's subtype check. */
	assert_int_equal(frame_size((struct frame){ "\x56\x57", .after = CALL "\x5e\x5f" EPILOGUE }),
			 FRAME_WORDS * 8 + 16);
	assert_int_equal(
		frame_size((struct frame){ CALL, .after = "\x41\x5a\x5f" EPILOGUE, .is_caller = true }),
		FRAME_WORDS * 8 + 16);
	/* No frame is misaligned. */
	assert_int_equal(frame_size((struct frame){ LOAD, .after = "\x58" JUMP_BACK }), NO_RULE);
	/* An operand that looks like a pop. */
	assert_int_equal(frame_size((struct frame){ LOAD, .after = "\xb8\x58\x58\x58\x58" JUMP_BACK }),
			 FRAME_WORDS * 8);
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
}

static void a_deoptimised_frame_has_the_position_of_its_call(void **state)
{
	uint32_t position = 0;

	(void)state;
	assert_int_equal(frame_size((struct frame){ LOAD LOAD, .after = LOAD, .is_caller = true,
						    .position = &position }),
			 FRAME_WORDS * 8);
	assert_int_equal(position, ORIGINAL_POSITION);
}

static void a_stub_is_followed_to_its_return(void **state)
{
	(void)state;
	assert_int_equal(frame_size((struct frame){ LOAD, .after = "\x58\x59\x5a\xc3", .stub = "stub" }), 32);
	/* Out of a loop: je, then a jump back. */
	assert_int_equal(
		frame_size((struct frame){ LOAD, .after = "\x74\x02\xeb\xfc\x58\xc3", .stub = "stub" }), 16);
	/* leave, and a word between the frame and the return address */
	assert_int_equal(
		frame_size((struct frame){ LOAD, .after = "\xc9\x48\x83\xc4\x08\xc3", .stub = "stub" }),
		8 * 8 + 24);
	/* rbp is still the caller's. */
	assert_int_equal(frame_size((struct frame){ "\x55", .after = "\x48\x8b\xec\x48\x83\xe4\xf0\xc9\xc3",
						    .stub = "stub" }),
			 16);
}

static void an_adapter_keeps_its_compiled_caller_at_each_step(void **state)
{
	static const char pop[] = "\x58\x4c\x8b\xec\x48\x83\xec\x20\x48\x89\x04\x24" LOAD "\xff\xe1";

	(void)state;
	assert_int_equal(frame_size((struct frame){ LOAD, pop, "I2C/C2I", .is_misaligned = true }), 8);
	assert_int_equal(frame_size((struct frame){ LOAD, .after = &pop[1], .stub = "I2C/C2I" }), 0);
	for (size_t at = 4; at <= 12; at += 4)
		assert_int_equal(frame_size((struct frame){ LOAD, .after = &pop[at], .stub = "I2C/C2I" }),
				 12 * 8);
}

static void instructions_have_their_lengths(void **state)
{
	static const char *const instructions[] = {
		"\x90",
		"\x41\x57",
		"\x48\x8b\x44\x24\x08",
		"\x8b\x04\x25\x11\x11\x11\x11",
		"\x48\x8d\x05\x11\x11\x11\x11",
		"\x49\xba\x11\x11\x11\x11\x11\x11\x11\x11",
		"\x66\xc7\x40\x10\x11\x11",
		"\x41\xf7\xc2\x11\x11\x11\x11",
		"\x48\xf7\xd8",
		"\xf6\x43\x08\x01",
		"\x69\xc0\x11\x11\x11\x11",
		"\xf0\x48\x0f\xb1\x0a",
		"\x0f\x84\x11\x11\x11\x11",
		"\x66\x66\x66\x0f\x1f\x84\x01\x11\x11\x11\x11",
		"\x48\x0f\xba\xe7\x01",
		"\x66\x0f\x3a\x61\x07\x0d",
		"\x66\x0f\x38\x17\xc0",
		"\x0f\xc8",
		"\xc5\xf8\x77",
		"\xc5\xf9\x70\xc0\x1b",
		"\xc4\xe3\x7d\x39\xc1\x01",
		"\x62\xf1\xfe\x48\x6f\x4c\x0f\x01",
		"\xf2\x48\xaf",
	};
	AUTO_FREE runtime_host *host = NEW(runtime_host);

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(instructions); i++) {
		memcpy((char *)hotspot_state(host)->ahead + i, instructions[i], strlen(instructions[i]));
		hotspot_read_prefixes(host, i);
		hotspot_read_operation(host);
		assert_int_equal(hotspot_state(host)->instruction.end - i, strlen(instructions[i]));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_frame_grows_in_the_prologue_and_shrinks_in_the_epilogue),
		cmocka_unit_test(registers_that_are_saved_below_a_frame_are_passed),
		cmocka_unit_test(a_deoptimised_frame_has_the_position_of_its_call),
		cmocka_unit_test(a_stub_is_followed_to_its_return),
		cmocka_unit_test(an_adapter_keeps_its_compiled_caller_at_each_step),
		cmocka_unit_test(instructions_have_their_lengths),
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
