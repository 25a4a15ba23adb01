/* The rules for builtins whose instructions are known. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "runtimes/v8/builtin_rules.h"
#include "runtimes/v8/layout.h"

#define START 0x1000
#define RSP 7
#define RBP 6
#define LINK_REGISTER 30

#define RULE_AT(name, code, offset) \
	rule_at(EM_X86_64, name, (const uint8_t *)(code), sizeof(code) - 1, offset)
#define ARM64_RULE_AT(code, index) \
	rule_at(EM_AARCH64, "", (const uint8_t *)(code), sizeof(code), sizeof(*(code)) * (index))

static struct unwind_rule rule_at(int machine, const char *name, const uint8_t *code, size_t size,
				  size_t offset)
{
	CLEANUP(rows_free) struct unwind_rows rows = { 0 };
	struct unwind_rule rule = { 0 };

	v8_builtin_rows(machine_find(machine), &(struct embedded_function){ START, size, name }, code, &rows);
	VEC_EACH(row, &rows)
		if (row->elf_addr <= START + offset)
			rule = row->rule;
	return rule;
}

static void assert_return_at(struct unwind_rule rule, int base, int offset)
{
	assert_int_equal(rule.kind, UNWIND_CFA);
	assert_int_equal(rule.cfa_register, base);
	assert_int_equal(rule.return_place, PLACE_AT_CFA);
	assert_int_equal(rule.cfa_offset + rule.return_offset, offset);
}

static void a_frame_exists_only_on_the_path_that_calls(void **state __attribute__((unused)))
{
	/* je 1f; push %rbp; mov %rsp,%rbp; push %rax; call; leave; 1: jmp *%rcx */
	static const char code[] = "\x74\x0b\x55\x48\x89\xe5\x50\xe8\0\1\0\0\xc9\xff\xe1";

	assert_return_at(RULE_AT("", code, 0), RSP, 0);
	assert_return_at(RULE_AT("", code, 3), RSP, 8);
	assert_return_at(RULE_AT("", code, 11), RBP, 8);
	assert_return_at(RULE_AT("", code, 13), RSP, 0);
	assert_int_equal(RULE_AT("", code, 11).runtime, 0);
	assert_int_equal(RULE_AT("Builtins_InterpreterEntryTrampoline", code, 11).cfa_addend,
			 V8_OWNER_INTERPRETER);
}

static void a_return_address_is_followed_through_a_register(void **state __attribute__((unused)))
{
	/* pop %r10; lea (%rsp,%rcx,8),%rsp; push %r10; ret */
	static const char code[] = "\x41\x5a\x48\x8d\x24\xcc\x41\x52\xc3";

	assert_int_equal(RULE_AT("", code, 6).return_place, PLACE_IN_REGISTER);
	assert_int_equal(RULE_AT("", code, 6).return_offset, 10);
	assert_return_at(RULE_AT("", code, 8), RSP, 0);
}

static void a_return_address_is_followed_when_it_is_pushed_again(void **state __attribute__((unused)))
{
	/* push %rdx; push 8(%rsp); mov %rdi,16(%rsp); jmp *%rax */
	static const char code[] = "\x52\xff\x74\x24\x08\x48\x89\x7c\x24\x10\xff\xe0";

	assert_return_at(RULE_AT("", code, 1), RSP, 8);
	assert_return_at(RULE_AT("", code, 10), RSP, 0);
	/* push (%rsp); mov %r8,8(%rsp); jmp *%rax */
	assert_return_at(RULE_AT("", "\xff\x34\x24\x4c\x89\x44\x24\x08\xff\xe0", 8), RSP, 0);
	/* push 8(%rsp), which is an argument; jmp *%rax */
	assert_return_at(RULE_AT("", "\xff\x74\x24\x08\xff\xe0", 4), RSP, 8);
}

static void a_lost_return_address_asks_the_walk(void **state __attribute__((unused)))
{
	/* sub %rcx,%rsp; jmp *%rax */
	struct unwind_rule rule = RULE_AT("", "\x48\x29\xcc\xff\xe0", 3);

	assert_return_at(rule, RBP, 8);
	assert_int_not_equal(rule.runtime, 0);
	assert_int_equal(rule.cfa_addend, V8_OWNER_CALLER);
}

static void a_builtin_may_make_or_end_its_callers_frame(void **state __attribute__((unused)))
{
	/* pop %r15; push %rbp; mov %rsp,%rbp; push %r15; ret */
	assert_return_at(RULE_AT("", "\x41\x5f\x55\x48\x89\xe5\x41\x57\xc3", 0), RSP, 8);
	/* nop; mov %rbp,%rsp; pop %rbp; ret */
	assert_return_at(RULE_AT("", "\x90\x48\x89\xec\x5d\xc3", 0), RBP, 8);
	assert_return_at(RULE_AT("", "\x90\x48\x89\xec\x5d\xc3", 5), RSP, 0);
}

static void a_tail_call_has_its_callers_frame_pointer(void **state __attribute__((unused)))
{
	/* push %rbp; mov %rsp,%rbp; call; mov (%rbp),%rbp; mov %r14,%rax; add $0x48,%rsp; jmp *%rcx */
	static const char code[] =
		"\x55\x48\x89\xe5\xe8\0\1\0\0\x48\x8b\x6d\0\x4c\x89\xf0\x48\x83\xc4\x48\xff\xe1";

	assert_return_at(RULE_AT("", code, 9), RBP, 8);
	assert_return_at(RULE_AT("", code, 13), RSP, 0x48);
	assert_int_equal(RULE_AT("", code, 13).fp_place, PLACE_SAME);
	assert_return_at(RULE_AT("", code, 16), RSP, 0x48);
	assert_return_at(RULE_AT("", code, 20), RSP, 0);
}

static void a_tail_call_that_may_move_its_return_address_asks_the_walk(void **state __attribute__((unused)))
{
	/* push %rbp; mov %rsp,%rbp; mov (%rbp),%rbp; mov %r8,16(%rsp); add $16,%rsp; jmp *%rcx */
	struct unwind_rule rule =
		RULE_AT("", "\x55\x48\x89\xe5\x48\x8b\x6d\0\x4c\x89\x44\x24\x10\x48\x83\xc4\x10\xff\xe1", 8);

	assert_int_not_equal(rule.runtime, 0);
	assert_int_equal(rule.cfa_addend, V8_OWNER_CALLER);
}

static void a_return_address_is_followed_out_of_its_frame(void **state __attribute__((unused)))
{
	/* push %rbp; mov %rsp,%rbp; mov 8(%rbp),%r10; mov (%rbp),%rbp; lea 8(%r15),%rsp; push %r10; ret */
	static const char code[] =
		"\x55\x48\x89\xe5\x4c\x8b\x55\x08\x48\x8b\x6d\0\x49\x8d\x67\x08\x41\x52\xc3";
	/* stp x29, x30, [sp, #-16]!; mov x29, sp; bl; ldp x29, x30, [x29]; add sp, sp, #16; br x2 */
	static const uint32_t arm64[] = { 0xa9bf7bfd, 0x910003fd, 0x94000100,
					  0xa9407bbd, 0x910043ff, 0xd61f0040 };

	assert_int_equal(RULE_AT("", code, 12).return_place, PLACE_IN_REGISTER);
	assert_int_equal(RULE_AT("", code, 12).return_offset, 10);
	assert_return_at(RULE_AT("", code, 18), RSP, 0);
	assert_int_equal(ARM64_RULE_AT(arm64, 3).return_place, PLACE_AT_CFA);
	for (size_t i = 4; i < ARRAY_LEN(arm64); i++) {
		assert_int_equal(ARM64_RULE_AT(arm64, i).return_place, PLACE_IN_REGISTER);
		assert_int_equal(ARM64_RULE_AT(arm64, i).return_offset, LINK_REGISTER);
		assert_int_equal(ARM64_RULE_AT(arm64, i).fp_place, PLACE_SAME);
	}
}

static void another_frames_pointer_counts_only_at_a_call(void **state __attribute__((unused)))
{
	/* push %rbp; mov %rsp,%rbp; mov 8(%rax),%rbp; nop; call; jmp *%rcx */
	static const char code[] = "\x55\x48\x89\xe5\x48\x8b\x68\x08\x90\xe8\0\1\0\0\xff\xe1";

	assert_int_equal(RULE_AT("", code, 8).kind, UNWIND_JUMP);
	assert_return_at(RULE_AT("", code, 13), RBP, 8);
	assert_int_equal(RULE_AT("", code, 14).kind, UNWIND_JUMP);
}

static void the_cases_of_a_switch_show_whether_they_have_a_frame(void **state __attribute__((unused)))
{
	/* jmp *%rax; inc %eax; leave; ret; inc %eax; ret */
	static const char code[] = "\xff\xe0\xff\xc0\xc9\xc3\xff\xc0\xc3";

	assert_return_at(RULE_AT("", code, 2), RBP, 8);
	assert_return_at(RULE_AT("", code, 6), RSP, 0);
	/* jmp *%rax; inc %eax; mov (%rbp),%rbp; add $16,%rsp; jmp *%rcx */
	assert_return_at(RULE_AT("", "\xff\xe0\xff\xc0\x48\x8b\x6d\0\x48\x83\xc4\x10\xff\xe1", 2), RBP, 8);
}

static void the_byte_before_a_resuming_builtin_has_the_frame(void **state __attribute__((unused)))
{
	struct unwind_rule rule = RULE_AT("Builtins_InterpreterEnterAtBytecode", "\xcc\xff\xe1", 0);

	assert_return_at(rule, RBP, 8);
	assert_int_equal(rule.cfa_addend, V8_OWNER_INTERPRETER);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_frame_exists_only_on_the_path_that_calls),
		cmocka_unit_test(a_return_address_is_followed_through_a_register),
		cmocka_unit_test(a_return_address_is_followed_when_it_is_pushed_again),
		cmocka_unit_test(a_lost_return_address_asks_the_walk),
		cmocka_unit_test(a_builtin_may_make_or_end_its_callers_frame),
		cmocka_unit_test(a_tail_call_has_its_callers_frame_pointer),
		cmocka_unit_test(a_tail_call_that_may_move_its_return_address_asks_the_walk),
		cmocka_unit_test(a_return_address_is_followed_out_of_its_frame),
		cmocka_unit_test(another_frames_pointer_counts_only_at_a_call),
		cmocka_unit_test(the_cases_of_a_switch_show_whether_they_have_a_frame),
		cmocka_unit_test(the_byte_before_a_resuming_builtin_has_the_frame),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
