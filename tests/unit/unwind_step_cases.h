/* The unwind step on made-up stacks. Each machine's test includes this after choosing the machine. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "include/unwind_rule.h"

#define STACK 0x7000
#define WORD_AT(memory, address) ((memory)->words[((address)-STACK) / 8])

struct stack_memory {
	__u64 words[256];
};

static bool stack_read(struct stack_memory *memory, __u64 address, __u64 *word)
{
	if (address - STACK >= sizeof(memory->words))
		return false;
	*word = WORD_AT(memory, address);
	return true;
}

#include "include/unwind_step.h"

static struct unwind_state sampled_state(void)
{
	return (struct unwind_state){ .pc = 0x1000,
				      .known = ALL_REGISTERS,
				      .interrupted = 1,
				      .restores_all_registers = 1,
				      .registers = { [REGISTER_RESULT] = 1, [REGISTER_SP] = STACK } };
}

static struct unwind_rule frame_of(int size)
{
	return (struct unwind_rule){ .kind = UNWIND_CFA,
				     .cfa_register = REGISTER_SP,
				     .cfa_offset = size,
				     .return_place = PLACE_AT_CFA,
				     .return_offset = -8 };
}

static void a_callee_gives_back_the_register_that_holds_the_cfa(void **unused)
{
	struct stack_memory memory = { .words = { STACK + 64, 0x2000, [9] = 0x3000 } };
	struct unwind_state state = sampled_state();
	struct unwind_rule callee = frame_of(16), caller = frame_of(16);

	(void)unused;
	callee.saved[0] = -2;
	caller.cfa_register = SAVED_REGISTER(0);
	assert_int_equal(unwind_step(&state, &callee, &memory), STOP_NOT_YET);
	assert_int_equal(unwind_lookup_addr(&state), 0x1fff);
	assert_int_equal(unwind_step(&state, &caller, &memory), STOP_NOT_YET);
	assert_int_equal(state.pc, 0x3000);

	state = sampled_state();
	callee.saved[0] = SAVED_LOST;
	assert_int_equal(unwind_step(&state, &callee, &memory), STOP_NOT_YET);
	assert_int_equal(unwind_step(&state, &caller, &memory), STOP_REGISTER_LOST);
}

static void only_the_child_of_a_clone_is_a_root(void **unused)
{
	struct stack_memory memory = { .words = { 0, 0x2000 } };
	struct unwind_state parent = sampled_state(), child = parent;
	struct unwind_rule rule = frame_of(16);

	(void)unused;
	rule.flags = RULE_AFTER_CLONE;
	child.registers[REGISTER_RESULT] = 0;
	assert_int_equal(unwind_step(&parent, &rule, &memory), STOP_NOT_YET);
	assert_int_equal(unwind_step(&child, &rule, &memory), STOP_ROOT);
}

static void a_preempted_caller_is_looked_up_where_it_stopped(void **unused)
{
	struct stack_memory memory = { .words = { 0, 0x2000 } };
	struct unwind_state state = sampled_state();
	struct unwind_rule rule = frame_of(16);

	(void)unused;
	rule.flags = RULE_CALLER_INTERRUPTED;
	assert_int_equal(unwind_step(&state, &rule, &memory), STOP_NOT_YET);
	assert_int_equal(unwind_lookup_addr(&state), 0x2000);
}

static void a_zero_return_address_ends_only_a_fiber(void **unused)
{
	struct stack_memory memory = { 0 };
	struct unwind_state state = sampled_state();
	struct unwind_rule rule = frame_of(16);

	(void)unused;
	state.interrupted = 0;
	state.main_stack_top = 1ULL << 40;
	assert_int_equal(unwind_step(&state, &rule, &memory), STOP_BAD_FRAME);
	rule.never_returns = 1;
	state.main_stack_top = STACK + 4096;
	assert_int_equal(unwind_step(&state, &rule, &memory), STOP_BAD_FRAME);
	state.main_stack_top = 1ULL << 40;
	assert_int_equal(unwind_step(&state, &rule, &memory), STOP_ROOT);
}

#define COMMON_STEP_TESTS                                                           \
	cmocka_unit_test(a_callee_gives_back_the_register_that_holds_the_cfa),      \
		cmocka_unit_test(only_the_child_of_a_clone_is_a_root),              \
		cmocka_unit_test(a_preempted_caller_is_looked_up_where_it_stopped), \
		cmocka_unit_test(a_zero_return_address_ends_only_a_fiber)
