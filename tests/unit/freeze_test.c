/* Telling from a kernel's symbols and code whether it can freeze. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "capture/bpf/freeze.h"

#define NOFAULT "ffffffff81200000 T copy_from_user_nofault\n"
#define GLOBAL_LOOKUP "ffffffff81300000 T find_vmap_area\n"
#define LOCAL_LOOKUP "ffffffff81300000 t find_vmap_area\n"
#define CHECK                                                                                  \
	"ffffffff81400000 t check_heap_object\nffffffff81400180 T __pfx___check_object_size\n" \
	"ffffffff81400190 T __check_object_size\nffffffff81400260 T memfd_fcntl\n"

static struct usercopy_symbols find(const char *text)
{
	FILE *file = fmemopen((void *)text, strlen(text), "r");
	struct usercopy_symbols symbols = freeze_find_symbols(file);

	fclose(file);
	return symbols;
}

static void the_symbols_say_more_than_the_version(void **state)
{
	static const struct {
		struct kernel_version version;
		const char *kallsyms;
		bool is_suspected;
	} cases[] = {
		{ { 5, 14, 0 }, NOFAULT GLOBAL_LOOKUP CHECK, true }, /* the fault was backported */
		{ { 5, 15, 0 }, NOFAULT LOCAL_LOOKUP CHECK, false },
		{ { 6, 2, 0 }, NOFAULT GLOBAL_LOOKUP, false },     /* no hardened usercopy */
		{ { 6, 2, 0 }, NOFAULT LOCAL_LOOKUP CHECK, true }, /* link-time optimisation */
		{ { 6, 2, 0 }, "x\n", true },
		{ { 5, 15, 0 }, "\n", false },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct usercopy_symbols symbols = find(cases[i].kallsyms);

		if (freeze_is_suspected(cases[i].version, &symbols) != cases[i].is_suspected)
			fail_msg("wrong for case %zu", i);
	}
}

static void a_function_ends_at_the_next_symbol(void **state)
{
	struct usercopy_symbols symbols = find(NOFAULT CHECK);

	(void)state;
	assert_int_equal(symbols.function_count, 2);
	assert_int_equal(symbols.functions[0].end - symbols.functions[0].start, 0x180);
	assert_int_equal(symbols.functions[1].end - symbols.functions[1].start, 0xd0);
}

static void only_a_read_of_the_field_counts(void **state)
{
	static const uint8_t mov[] = { 0x90, 0x8b, 0x80, 0x68, 0x0b, 0, 0 };  /* mov 0xb68(%rax),%eax */
	static const uint8_t call[] = { 0x90, 0x90, 0xe8, 0x68, 0x0b, 0, 0 }; /* call .+0xb68 */
	static const uint8_t jump[] = { 0x90, 0x0f, 0x85, 0x68, 0x0b, 0, 0 }; /* jne .+0xb68 */
	static const uint8_t ldr[] = { 0x00, 0x68, 0x4b, 0xb9 };              /* ldr w0, [x0, #0xb68] */
	static const uint8_t str[] = { 0x00, 0x68, 0x0b, 0xb9 };

	(void)state;
	assert_true(x86_64_reads_field(mov, sizeof(mov), 0xb68));
	assert_false(x86_64_reads_field(mov, sizeof(mov), 0xb6c));
	assert_false(x86_64_reads_field(mov, sizeof(mov) - 1, 0xb68));
	assert_false(x86_64_reads_field(call, sizeof(call), 0xb68));
	assert_false(x86_64_reads_field(jump, sizeof(jump), 0xb68));
	assert_true(arm64_reads_field(ldr, sizeof(ldr), 0xb68));
	assert_false(arm64_reads_field(ldr, sizeof(ldr), 0xb6c));
	assert_false(arm64_reads_field(str, sizeof(str), 0xb68));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_symbols_say_more_than_the_version),
		cmocka_unit_test(a_function_ends_at_the_next_symbol),
		cmocka_unit_test(only_a_read_of_the_field_counts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
