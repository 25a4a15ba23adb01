/* Linkers' names to programmers' names. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/buffer.h"
#include "symbols/demangle.h"

static void check(const char *symbol, bool keeps_parameters, const char *expected)
{
	CLEANUP(interner_free) struct interner strings = { 0 };
	struct demangler demangler = { .strings = &strings, .keeps_parameters = keeps_parameters };

	assert_string_equal(demangle(&demangler, symbol), expected);
}

static void each_scheme_is_demangled(void **state)
{
	(void)state;
	check("_ZNK5shape4areaEi", false, "shape::area");
	check("_ZNK5shape4areaEi", true, "shape::area(int) const");
	check("_Z3maxIiET_S0_S0_", true, "max<int>(int, int)");
	check("_ZNK5shape4areaEi.isra.0.cold", true, "shape::area(int) const");
	check("_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", false, "core::fmt::write");
	check("_ZN3app16Wrapper$LT$T$GT$3run17h0123456789abcdefE", false, "app::Wrapper<T>::run");
	check("_RNvNtCs1234_3app3net4poll", false, "app::net::poll");
	check("_D4shop4Cart5priceMxFiZi", false, "shop.Cart.price");
	check("_D4shop4Cart5priceMxFiZi", true, "shop.Cart.price(int) const");
	check("_D4shop__T3maxTiZQhFiiZi", false, "shop.max!(int).max");
	check("_Z5solvei._omp_fn.1", false, "solve._omp_fn.1");
	check("_Z5solvei._omp_fn.1.cold", true, "solve(int)._omp_fn.1");
	check("_Z5solvei.omp_outlined.2", false, "solve.omp_outlined.2");
	check("solve.part.0._omp_fn.3.lto_priv.0", false, "solve._omp_fn.3");
	check(".omp_outlined..1", false, ".omp_outlined..1");
	check("_Dmain", false, "D main");
	check("_GLOBAL__I__Z5setupv", false, "global constructors keyed to setup()");
}

static void other_names_lose_only_versions_and_clone_suffixes(void **state)
{
	(void)state;
	check("pthread_create@@GLIBC_2.34", false, "pthread_create");
	check("parse.constprop.0", false, "parse");
	check("main.partition", false, "main.partition");
	check("_Znonsense", false, "_Znonsense");
	check("_Decimal_add", false, "_Decimal_add");
	check("_D3not", false, "_D3not");
	check("json__parse", false, "json__parse");
	check("_Reserved", false, "_Reserved");
}

static void a_very_long_name_is_demangled(void **state)
{
	CLEANUP(buffer_free) struct buffer symbol = { 0 }, expected = { 0 };

	(void)state;
	buffer_puts(&symbol, "_ZN");
	for (int i = 0; i < 300; i++) {
		buffer_printf(&symbol, "8space%03d", i);
		buffer_printf(&expected, "space%03d::", i);
	}
	buffer_puts(&symbol, "1fEv");
	buffer_puts(&expected, "f");
	check(symbol.data, false, expected.data);
}

static void a_d_name_that_expands_without_bound_stays_raw(void **state)
{
	CLEANUP(buffer_free) struct buffer symbol = { 0 };

	(void)state;
	/* Each parameter is a map from the type before it to the same type. */
	buffer_puts(&symbol, "_D1a1fFHAiAi");
	for (int i = 0; i < 36; i++)
		buffer_puts(&symbol, "HQgQi");
	buffer_puts(&symbol, "Zv");
	check(symbol.data, true, symbol.data);
	check("_D1a1fFHAiAiHQgQiZv", true, "a.f(int[][int[]], int[][int[]][int[][int[]]])");
}

static void a_name_that_expands_without_bound_stays_raw(void **state)
{
	CLEANUP(buffer_free) struct buffer symbol = { 0 };

	(void)state;
	/* Each parameter is a pair of the one before. */
	buffer_puts(&symbol, "_Z1f1pIiiE");
	for (const char *last = "0123456789ABCDEFGHIJKLMNOPQRSTUV"; *last; last++)
		buffer_printf(&symbol, "S_IS%c_S%c_E", *last, *last);
	check(symbol.data, false, "f");
	check(symbol.data, true, symbol.data);
}

static void the_scheme_tells_the_language(void **state)
{
	(void)state;
	assert_string_equal(mangling_language("_ZN5shape4areaEv.cold"), "c++");
	assert_string_equal(mangling_language("_ZN3app4work17h0123456789abcdefE"), "rust");
	assert_string_equal(mangling_language("_ZN3app4work17h0123456789abcdefE.llvm.42"), "rust");
	assert_string_equal(mangling_language("_RNvCs1234_3app4work"), "rust");
	assert_null(mangling_language("_RAND_bytes"));
	assert_null(mangling_language("_R"));
	assert_null(mangling_language("main"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_scheme_is_demangled),
		cmocka_unit_test(other_names_lose_only_versions_and_clone_suffixes),
		cmocka_unit_test(a_very_long_name_is_demangled),
		cmocka_unit_test(a_d_name_that_expands_without_bound_stays_raw),
		cmocka_unit_test(a_name_that_expands_without_bound_stays_raw),
		cmocka_unit_test(the_scheme_tells_the_language),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
