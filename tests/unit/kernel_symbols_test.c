/* Kernel names, from a made-up /proc. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "fake_root.h"
#include "symbols/kernel/kernel.h"

#define CORE                                      \
	"0000000000001000 A a_per_cpu_variable\n" \
	"ffffffff81000000 T first\n"              \
	"ffffffff81000000 T _text\n"              \
	"ffffffff810000f0 T __pfx_vfs_read\n"     \
	"ffffffff81000100 T vfs_read\n"           \
	"ffffffff81003000 t last\n"               \
	"ffffffff81003100 T _etext\n"             \
	"ffffffff81004000 D some_data\n"

static const char *name_at(struct kernel_symbols *symbols, uint64_t runtime_addr)
{
	struct kernel_symbol symbol;

	return kernel_symbols_lookup(symbols, runtime_addr, &symbol) ? symbol.name : "none";
}

static void no_name_reaches_across_a_gap(void **state)
{
	CLEANUP(fake_root_free) char *root = fake_root_new();
	struct kernel_symbols *symbols = kernel_symbols_new(root);
	struct kernel_symbol symbol;

	(void)state;
	fake_root_write(root, "/proc/kallsyms",
			CORE "ffffffffc0002000 t xfs_last\t[xfs]\n"
			     "ffffffffc0000000 t xfs_first\t[xfs]\n"
			     "ffffffffc0020000 d xfs_data\t[xfs]\n"
			     "ffffffffc0100040 t bpf_prog_6deef7357e7b4530_filter\t[bpf]\n"
			     "ffffffffc0108000 t bpf_prog_0000000000000001_other\t[bpf]\n");
	assert_int_equal(kernel_symbols_text_start(symbols), 0xffffffff81000000);
	assert_string_equal(name_at(symbols, 0xffffffff81000000), "first");
	assert_string_equal(name_at(symbols, 0xffffffff81002fff), "vfs_read");
	assert_string_equal(name_at(symbols, 0xffffffff810030ff), "last");
	assert_string_equal(name_at(symbols, 0xffffffff81003100), "none");
	assert_string_equal(name_at(symbols, 0xffffffff81004001), "none");
	assert_string_equal(name_at(symbols, 0x1000), "none");
	assert_string_equal(name_at(symbols, 0xffffffffc0001fff), "xfs_first");
	assert_string_equal(name_at(symbols, 0xffffffffc0010000), "none");
	assert_string_equal(name_at(symbols, 0xffffffffc0100100), "bpf_prog_6deef7357e7b4530_filter");
	assert_string_equal(name_at(symbols, 0xffffffffc0104000), "none");
	assert_true(kernel_symbols_lookup(symbols, 0xffffffffc0002010, &symbol));
	assert_string_equal(symbol.module, "xfs");
	assert_int_equal(symbol.runtime_addr, 0xffffffffc0002000);
	assert_null(kernel_symbols_note(symbols).problem);
	kernel_symbols_free(symbols);
}

static void code_that_comes_later_is_named(void **state)
{
	CLEANUP(fake_root_free) char *root = fake_root_new();
	struct kernel_symbols *symbols = kernel_symbols_new(root);

	(void)state;
	fake_root_write(root, "/proc/kallsyms", CORE);
	const char *early = name_at(symbols, 0xffffffff81000100);

	assert_string_equal(name_at(symbols, 0xffffffffc0000010), "none");
	fake_root_write(root, "/proc/kallsyms", CORE "ffffffffc0000000 t tun_poll\t[tun]\n");
	fake_root_write(root, "/proc/modules", "tun 61440 0 - Live 0xffffffffc0000000\n");
	assert_string_equal(name_at(symbols, 0xffffffffc0000010), "tun_poll");
	assert_ptr_equal(name_at(symbols, 0xffffffff81000100), early);

	kernel_symbols_add(symbols, 0xffffffffc0200000, 0x100, "bpf_prog_old");
	kernel_symbols_add(symbols, 0xffffffffc0200100, 0x100, "bpf_prog_neighbour");
	assert_string_equal(name_at(symbols, 0xffffffffc02000ff), "bpf_prog_old");
	kernel_symbols_add(symbols, 0xffffffffc0200040, 0x40, "bpf_prog_new");
	assert_string_equal(name_at(symbols, 0xffffffffc0200040), "bpf_prog_new");
	assert_string_equal(name_at(symbols, 0xffffffffc02000ff), "none");
	assert_string_equal(name_at(symbols, 0xffffffffc0200100), "bpf_prog_neighbour");
	kernel_symbols_free(symbols);
}

static void hidden_addresses_are_reported(void **state)
{
	CLEANUP(fake_root_free) char *root = fake_root_new();
	struct kernel_symbols *symbols = kernel_symbols_new(root);

	(void)state;
	fake_root_write(root, "/proc/kallsyms", "0000000000000000 T _text\n0000000000000000 T vfs_read\n");
	assert_string_equal(name_at(symbols, 0xffffffff81000100), "none");
	assert_non_null(strstr(kernel_symbols_note(symbols).fix, "kptr_restrict"));
	assert_string_equal(kernel_symbols_build_id(symbols), "");
	kernel_symbols_free(symbols);
}

static const char *describe(void *text, uint64_t runtime_addr)
{
	(void)runtime_addr;
	return *(const char **)text;
}

static void what_the_kernel_describes_is_final(void **state)
{
	CLEANUP(fake_root_free) char *root = fake_root_new();
	struct kernel_symbols *symbols = kernel_symbols_new(root);
	const char *text = "xfs_last+0x10/0x80 [xfs]";
	struct kernel_symbol symbol;

	(void)state;
	fake_root_write(root, "/proc/kallsyms", CORE "ffffffffc0000000 t listed\t[tun]\n");
	kernel_symbols_set_describer(symbols, describe, &text);
	assert_true(kernel_symbols_lookup(symbols, 0xffffffffc0002010, &symbol));
	assert_string_equal(symbol.name, "xfs_last");
	assert_string_equal(symbol.module, "xfs");
	assert_int_equal(symbol.runtime_addr, 0xffffffffc0002000);
	assert_int_equal(symbol.size, 0x80);

	text = "0xffffffffc0000010";
	assert_string_equal(name_at(symbols, 0xffffffffc0000010), "none");
	text = "bpf_trampoline_6442+0x10/0x100";
	assert_true(kernel_symbols_lookup(symbols, 0xffffffffc0000010, &symbol));
	assert_string_equal(symbol.module, "bpf");
	text = "__pfx_vfs_read+0x1/0x10";
	assert_string_equal(name_at(symbols, 0xffffffff810000f1), "none");

	/* A kernel without bpf_snprintf. */
	text = NULL;
	assert_string_equal(name_at(symbols, 0xffffffffc0000010), "listed");
	kernel_symbols_free(symbols);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_name_reaches_across_a_gap),
		cmocka_unit_test(code_that_comes_later_is_named),
		cmocka_unit_test(hidden_addresses_are_reported),
		cmocka_unit_test(what_the_kernel_describes_is_final),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
