/* Which code is the program's own, and what the summary makes of that. */
#include "profile/classify/own_code.h"
#include "tests/unit/sketch.h"

#define PYTHON "@/usr/bin/python3.11"
#define PANDAS "@/opt/env/lib/python3.11/site-packages/pandas/core/frame.py"

static enum code_owner owner_of(const char *frame, const char *own)
{
	AUTO_PROFILE profile = sketch_profile(1);
	CLEANUP(view_free) struct view view = { 0 };
	stack_id stack = sketch_stack(profile, frame);

	if (own)
		assert_null(view_add_pattern(&view.own, own));

	AUTO_FREE uint8_t *owners = own_code_owners(profile, &view);

	return owners[profile_leaf(profile, stack) - profile->functions.items];
}

static void test_owners_follow_from_module_package_and_path(void **state)
{
	static const struct {
		const char *frame;
		enum code_owner owner;
	} cases[] = {
		{ "ExecScan@/usr/lib/postgresql/15/bin/postgres", OWNER_PROGRAM },
		{ "solve@/opt/shop/lib/libsolver.so", OWNER_PROGRAM },
		{ "deflate@/usr/lib/x86_64-linux-gnu/libz.so.1", OWNER_LIBRARY },
		{ "c:strlen", OWNER_PLATFORM },
		{ "PyObject_Str" PYTHON, OWNER_PLATFORM },
		{ "p:load@/srv/shop/etl.py", OWNER_PROGRAM },
		{ "p:DataFrame.apply" PANDAS, OWNER_LIBRARY },
		{ "p:loads@/usr/lib/python3.11/json/__init__.py", OWNER_PLATFORM },
		{ "p:handle@/srv/node_modules/express/lib/router.js", OWNER_LIBRARY },
		{ "p:java.util.HashMap.get", OWNER_PLATFORM },
		{ "p:org.apache.catalina.Valve.invoke", OWNER_LIBRARY },
		{ "p:com.example.Cart.total", OWNER_PROGRAM },
		{ "net/http.(*conn).serve", OWNER_PLATFORM },
		{ "cmp.Less[go.shape.int]", OWNER_PLATFORM },
		{ "testing.(*B).runN", OWNER_PLATFORM },
		{ "archive/zip.(*Writer).Close", OWNER_PLATFORM },
		{ "network/peers.dial", OWNER_PROGRAM },
		{ "archive/store.Put", OWNER_PROGRAM },
		{ "<alloc::vec::Vec<T> as shop::Total>::total", OWNER_PLATFORM },
		{ "<shop::Invoice as core::future::Future>::poll", OWNER_PROGRAM },
		{ "k:vfs_read", OWNER_KERNEL },
		{ "[incomplete]", OWNER_NONE },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		if (owner_of(cases[i].frame, NULL) != cases[i].owner)
			fail_msg("%s has the owner %d", cases[i].frame, owner_of(cases[i].frame, NULL));
}

static void test_a_pattern_overrules_the_rules_in_both_directions(void **state)
{
	(void)state;
	assert_int_equal(owner_of("p:DataFrame.apply" PANDAS, "/pandas/"), OWNER_PROGRAM);
	assert_int_equal(owner_of("deflate@/usr/lib/libz.so.1", "libz"), OWNER_PROGRAM);
	assert_int_equal(owner_of("p:org.apache.Valve.invoke", "^org.apache"), OWNER_PROGRAM);
	assert_int_equal(owner_of("p:load@/srv/etl.py", "/pandas/"), OWNER_LIBRARY);
}

static void test_paths_keep_own_frames_and_library_time_goes_to_them(void **state)
{
	AUTO_PROFILE profile = sketch_profile(1);
	thread_id thread = sketch_thread(profile, "python3", 1, 1, 0);
	CLEANUP(buffer_free) struct buffer stack = { 0 };

	(void)state;
	buffer_puts(&stack, "Py_BytesMain" PYTHON ";pymain_run_file" PYTHON
			    ";p:<module>@etl.py;p:add_revenue@etl.py");
	for (int i = 0; i < 30; i++)
		buffer_printf(&stack, ";p:DataFrame.apply_step_%d" PANDAS, i);
	sketch_samples(profile, thread, buffer_text(&stack), 1000);

	AUTO_FREE char *text = sketch_write(profile, "summary", 80);

	assert_line(text, "^100.0%  python3 > ... > <module> > add_revenue > DataFrame.apply_step_0");
	assert_line(text, "^100.0% +1.00 s  add_revenue, 100% in DataFrame.apply_step_0$");
	assert_null(strstr(text, "pymain"));
}

static void test_a_program_that_runs_its_own_code_has_no_second_table(void **state)
{
	AUTO_PROFILE profile = sketch_profile(1);
	thread_id thread = sketch_thread(profile, "app", 1, 1, 0);

	(void)state;
	sketch_samples(profile, thread, "main;parse", 800);
	sketch_samples(profile, thread, "main;parse;c:strlen", 200);

	AUTO_FREE char *text = sketch_write(profile, "summary", 80);

	assert_null(strstr(text, "Own code"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_owners_follow_from_module_package_and_path),
		cmocka_unit_test(test_a_pattern_overrules_the_rules_in_both_directions),
		cmocka_unit_test(test_paths_keep_own_frames_and_library_time_goes_to_them),
		cmocka_unit_test(test_a_program_that_runs_its_own_code_has_no_second_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
