/* The registers as Linux saves them, with and without FRED: see arch/x86/entry/entry_fred.c. */
#include <errno.h>

#include "include/entry_x86_64.h"
#include "seeded.h"

#define USER_SS 0x2b
#define LONG_MODE (1ULL << 57)
#define SOFTWARE_EVENT (1ULL << 17)
#define FUTEX 202
#define SYSCALL_BYTES 2ULL

static __u64 fred_ss(__u64 type, __u64 vector)
{
	return USER_SS | vector << 32 | type << 48 | LONG_MODE;
}

static struct entry_registers in_futex(bool has_fred)
{
	struct saved_registers saved = { .orig_ax = FUTEX, .ax = -ENOSYS, .ip = 0x401002, .sp = 0x7ffe0000 };

	saved.cx = has_fred ? 0x1234 : saved.ip;
	saved.ss = has_fred ? fred_ss(7, 1) | SOFTWARE_EVENT | SYSCALL_BYTES << 60 : USER_SS;
	return (struct entry_registers){ saved };
}

static void a_system_call_is_known_from_its_start_to_its_result(void **unused)
{
	(void)unused;
	for (int has_fred = 0; has_fred <= 1; has_fred++) {
		struct entry_registers entry = in_futex(has_fred);

		assert_true(in_system_call(&entry));
		entry.saved.ax = 0;
		assert_true(in_system_call(&entry));
	}
}

static void an_interrupt_or_a_fault_is_none(void **unused)
{
	const __u64 entries[] = { USER_SS, fred_ss(0, 236), fred_ss(3, 14) };

	(void)unused;
	for (size_t i = 0; i < sizeof(entries) / sizeof(*entries); i++) {
		/* Just after a system call has returned, rcx still equals rip. */
		struct entry_registers entry = in_futex(false);

		entry.saved.orig_ax = -1;
		entry.saved.ss = entries[i];
		assert_false(in_system_call(&entry));
	}
}

static void a_restart_has_moved_back_to_the_instruction(void **unused)
{
	(void)unused;
	for (int has_fred = 0; has_fred <= 1; has_fred++) {
		struct entry_registers entry = in_futex(has_fred);

		entry.saved.ip -= SYSCALL_BYTES;
		entry.saved.ax = FUTEX;
		assert_false(in_system_call(&entry));
		entry.saved.ax = 219;
		assert_false(in_system_call(&entry));
	}
}

static void a_signal_handler_starts_at_its_first_instruction(void **unused)
{
	(void)unused;
	for (int has_fred = 0; has_fred <= 1; has_fred++) {
		struct entry_registers entry = in_futex(has_fred);

		entry.saved.ip = 0x405000;
		entry.saved.ax = 0;
		entry.saved.sp = 0x7ffdf008;
		entry.saved.dx = 0x7ffdf010;
		entry.saved.si = 0x7ffdf140;
		assert_false(in_system_call(&entry));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_system_call_is_known_from_its_start_to_its_result),
		cmocka_unit_test(an_interrupt_or_a_fault_is_none),
		cmocka_unit_test(a_restart_has_moved_back_to_the_instruction),
		cmocka_unit_test(a_signal_handler_starts_at_its_first_instruction),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
