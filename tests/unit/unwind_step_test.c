/* The unwind step as it is built for this host. */
#include "unwind_step_cases.h"

#ifdef __x86_64__

static void a_goroutine_is_entered_only_if_its_record_fits(void **unused)
{
	const __u64 g0 = STACK + 256, m = STACK + 512, goroutine = STACK + 1024, its_sp = STACK + 1536;
	struct unwind_state state = sampled_state(), stale;
	struct unwind_rule rule = frame_of(0);
	struct stack_memory memory = { 0 };

	(void)unused;
	rule.flags = RULE_CFA_IN_GOROUTINE | RULE_SWITCHES_STACK;
	rule.cfa_register = 14;
	state.registers[14] = g0;
	WORD_AT(&memory, g0 + GO_G_M) = m;
	WORD_AT(&memory, m + GO_M_CURG) = goroutine;
	WORD_AT(&memory, goroutine + GO_G_SCHED_SP) = its_sp;
	WORD_AT(&memory, goroutine + GO_G_SCHED_BP) = state.registers[REGISTER_FP] = its_sp + 32;
	WORD_AT(&memory, its_sp) = 0x2000;
	stale = state;
	stale.registers[REGISTER_FP] += 64;
	assert_int_equal(unwind_step(&state, &rule, &memory), STOP_NOT_YET);
	assert_int_equal(state.pc, 0x2000);
	assert_int_equal(unwind_step(&stale, &rule, &memory), STOP_BAD_FRAME);
}

static void generated_code_keeps_its_caller_at_every_instruction(void **unused)
{
	/* push %rbp; mov %rsp,%rbp; nop; mov %rbp,%rsp; pop %rbp; nop; ret */
	static const char code[64] = "\0\0\0\0\0\0\0\0\x55\x48\x8b\xec\x90\x48\x8b\xe5\x5d\x90\xc3";
	static const struct {
		int offset, sp, fp;
	} moments[] = { { 0, 8, 64 }, { 1, 0, 64 }, { 4, 0, 0 },  { 5, 0, 0 },
			{ 8, 0, 0 },  { 9, 8, 64 }, { 10, 8, 64 } };
	struct stack_memory memory = { .words = { STACK + 64, 0x2000, [9] = 0x3000 } };

	(void)unused;
	for (size_t i = 0; i < ARRAY_LEN(moments); i++) {
		struct unwind_rule rule = { .kind = UNWIND_FRAME_POINTER };
		struct unwind_state state = sampled_state();

		memcpy(state.code, code + moments[i].offset, sizeof(state.code));
		state.has_code = 1;
		state.registers[REGISTER_SP] = STACK + moments[i].sp;
		state.registers[REGISTER_FP] = STACK + moments[i].fp;
		assert_int_equal(unwind_step(&state, &rule, &memory), STOP_NOT_YET);
		assert_int_equal(state.pc, 0x2000);
		assert_int_equal(state.registers[REGISTER_FP], STACK + 64);
	}
}

#endif

int main(void)
{
	const struct CMUnitTest tests[] = {
		COMMON_STEP_TESTS,
#ifdef __x86_64__
		cmocka_unit_test(a_goroutine_is_entered_only_if_its_record_fits),
		cmocka_unit_test(generated_code_keeps_its_caller_at_every_instruction),
#endif
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
