/* The unwind step as it is built for arm64, on any host. */
#define __TARGET_ARCH_arm64 /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#include "unwind_step_cases.h"

static void the_link_register_serves_the_leaf_alone(void **unused)
{
	struct unwind_rule leaf = { .kind = UNWIND_CFA, .cfa_register = REGISTER_SP };
	struct unwind_state state = sampled_state();
	struct stack_memory memory = { 0 };

	(void)unused;
	state.registers[REGISTER_LINK] = 0x2000;
	assert_int_equal(unwind_step(&state, &leaf, &memory), STOP_NOT_YET);
	assert_int_equal(state.pc, 0x2000);
	leaf.cfa_offset = 16;
	assert_int_equal(unwind_step(&state, &leaf, &memory), STOP_REGISTER_LOST);
}

static void a_signed_return_address_is_stripped(void **unused)
{
	struct stack_memory memory = { .words = { 0, 0x005bffffa0002000 } };
	struct unwind_state state = sampled_state();
	struct unwind_rule rule = frame_of(16);

	(void)unused;
	assert_int_equal(unwind_step(&state, &rule, &memory), STOP_NOT_YET);
	assert_int_equal(state.pc, 0xffffa0002000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		COMMON_STEP_TESTS,
		cmocka_unit_test(the_link_register_serves_the_leaf_alone),
		cmocka_unit_test(a_signed_return_address_is_stripped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
