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
	static const struct {
		unsigned int address_bits;
		__u64 signed_address, address;
	} cases[] = {
		{ 39, 0x005b3cffa0002000, 0x7fa0002000 },    { 42, 0x005b3fffa0002000, 0x3ffa0002000 },
		{ 47, 0x005bffffa0002000, 0x7fffa0002000 },  { 48, 0x005bffffa0002000, 0xffffa0002000 },
		{ 52, 0x005bffffa0002000, 0xbffffa0002000 },
	};

	(void)unused;
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		struct stack_memory memory = { .words = { 0, cases[i].signed_address } };
		struct unwind_state state = sampled_state();
		struct unwind_rule rule = frame_of(16);

		state.signature_bits = 64 - cases[i].address_bits;
		assert_int_equal(unwind_step(&state, &rule, &memory), STOP_NOT_YET);
		assert_int_equal(state.pc, cases[i].address);
	}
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
